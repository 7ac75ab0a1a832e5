"""Pointing Slicer's views at things."""

from collections.abc import Sequence

import numpy as np
import slicer

from shapeprior.extension.scene import Node, frames, results, segments


def show_result(result: Node, *, edited: bool = False) -> None:
    show_scan(results.scan_of(result))
    results.set_visible(result, True)
    if edited:
        results.show_edits_in_3d(result)
    surfaces = results.surfaces_of(result)
    if surfaces:
        # With both sides, the middle between them would show neither.
        jump_to(world_box(surfaces[:1]).mean(axis=0))
        look_at(surfaces)


def shown_scans() -> list[Node]:
    views = slicer.util.getNodesByClass("vtkMRMLSliceCompositeNode")
    volumes = (slicer.mrmlScene.GetNodeByID(view.GetBackgroundVolumeID() or "") for view in views)
    return [volume for volume in volumes if volume is not None]


def show_scan(volume: Node) -> None:
    if volume not in shown_scans():
        slicer.util.setSliceViewerLayers(background=volume, fit=True)


def show_disagreement(result: Node, number: int) -> None:
    points = results.disagreements_of(result)
    if points is None or not 0 <= number < points.GetNumberOfControlPoints():
        raise IndexError(f"{result.GetName()} has no disagreement number {number}.")
    show_scan(results.scan_of(result))
    for other in range(points.GetNumberOfControlPoints()):
        points.SetNthControlPointVisibility(other, other == number)
    points.SetDisplayVisibility(True)
    jump_to(slicer.util.arrayFromMarkupsControlPoints(points, world=True)[number])


def jump_to(world_ras: np.ndarray) -> None:
    slicer.modules.markups.logic().JumpSlicesToLocation(*world_ras, True)


def look_at(models: Sequence[Node]) -> None:
    """Fill the 3D views with the models, from the direction that each view already has."""
    low, high = world_box(models)
    centre, radius = (low + high) / 2, np.linalg.norm(high - low) / 2
    for node in slicer.util.getNodesByClass("vtkMRMLCameraNode"):
        camera = node.GetCamera()
        direction = np.array(camera.GetDirectionOfProjection())
        distance = 1.1 * radius / np.sin(np.radians(camera.GetViewAngle() / 2))
        camera.SetPosition(*(centre - distance * direction))
        camera.SetFocalPoint(*centre)
        camera.SetParallelScale(1.1 * radius)
        node.ResetClippingRange()


def open_in_segment_editor(result: Node) -> None:
    volume = results.scan_of(result)
    frames.show_frame(volume, results.frame_of(result))
    show_scan(volume)
    result.SetDisplayVisibility(True)
    results.show_edits_in_3d(result)
    slicer.util.selectModule("SegmentEditor")
    editor = slicer.util.getModuleWidget("SegmentEditor").editor
    editor.setSegmentationNode(result)
    editor.setSourceVolumeNode(volume)
    editor.setCurrentSegmentID(next(iter(segments.segments_of(result)), ""))


def world_box(nodes: Sequence[Node]) -> np.ndarray:
    """The low and the high corner of the box around them all."""
    bounds = np.zeros((len(nodes), 6))
    for node, row in zip(nodes, bounds, strict=True):
        node.GetRASBounds(row)
    return np.array([bounds[:, ::2].min(axis=0), bounds[:, 1::2].max(axis=0)])
