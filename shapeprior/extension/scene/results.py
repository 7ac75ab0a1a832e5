"""A result in the scene: a segmentation, with its surfaces and the places to check."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import slicer

from shapeprior.errors import InputError
from shapeprior.extension.scene import Node
from shapeprior.extension.scene.segments import get_tag, measure, segments_of, write_segment
from shapeprior.extension.scene.surfaces import add_model, remove_nodes, set_mesh
from shapeprior.extension.scene.volumes import ScanFrame, is_a
from shapeprior.extension.worker.exchange import SegmentArrays
from shapeprior.geometry.affines import transform_points
from shapeprior.io.terminology import terminology
from shapeprior.model.card import Card

RESULT_ATTRIBUTE = ("ShapePrior.Result", "1")

_ORGAN, _FRAME, _SCAN_NAME = "ShapePrior.Organ", "ShapePrior.Frame", "ShapePrior.Scan"
_FINGERPRINT, _QUALITY, _PARTIAL = "ShapePrior.Fingerprint", "ShapePrior.Quality", "ShapePrior.Partial"
_SCAN, _SURFACE, _DISAGREEMENTS = "ShapePriorScan", "ShapePriorSurface", "ShapePriorDisagreements"
_SEGMENT_IDS = {None: "organ", "left": "left", "right": "right"}


@dataclass(frozen=True)
class SegmentVolume:
    scan: str
    segment_id: str
    name: str
    volume_ml: float
    quality: float | None  # the estimated Dice, which says nothing about an edited segment
    edited: bool
    partial: bool

    @property
    def note(self) -> str:
        return ", ".join(["edited"] * self.edited + ["partial"] * self.partial)


def add_result(
    scan: ScanFrame, card: Card, segments: Sequence[SegmentArrays], disagreements: Sequence[dict[str, Any]]
) -> Node:
    """Update the scan's latest result, or add another if the user has edited that one."""
    scan.check_unmoved()
    result = _latest_result(scan, card.name)
    if result is None or is_edited(result) or result.GetTransformNodeID() != scan.result_transform_id:
        if result is not None:
            set_visible(result, False)
        result = _add_segmentation(scan, card.name)
    sides = {outline.side for outline in segments}
    # A run for one side leaves the other side's segment, but none that it may overlap.
    for side in {"left", "right"} if None in sides else {None}:
        _remove_segment(result, _SEGMENT_IDS[side])
    for outline in segments:
        _write_outline(result, scan, card, outline)
    _write_disagreements(result, scan, disagreements)
    set_visible(result, True)
    return result


def all_results() -> list[Node]:
    return [node for node in slicer.util.getNodesByClass("vtkMRMLSegmentationNode") if is_result(node)]


def is_result(node: Node) -> bool:
    return is_a(node, "vtkMRMLSegmentationNode") and node.GetAttribute(RESULT_ATTRIBUTE[0]) is not None


def results_of(volume: Node) -> list[Node]:
    """The volume's results, for any frame and organ, oldest first."""
    return [result for result in all_results() if result.GetNodeReference(_SCAN) is volume]


def scan_of(result: Node) -> Node:
    volume = result.GetNodeReference(_SCAN)
    if volume is None:
        raise InputError(f"The scan of {result.GetName()} is no longer in the scene.")
    return volume


def frame_of(result: Node) -> int:
    return int(result.GetAttribute(_FRAME))


def surfaces_of(result: Node) -> list[Node]:
    surfaces = (result.GetNodeReference(_SURFACE + segment_id) for segment_id in _SEGMENT_IDS.values())
    return [surface for surface in surfaces if surface is not None]


def disagreements_of(result: Node) -> Node:
    """The point list of places where image and prior disagree, largest first. None if it was deleted."""
    return result.GetNodeReference(_DISAGREEMENTS)


def measurements(result: Node) -> list[SegmentVolume]:
    if not is_result(result):
        raise InputError("The result must be a segmentation node that ShapePrior made.")
    rows = []
    for segment_id, segment in segments_of(result).items():
        content = measure(result, segment)
        edited = not content.fingerprint or content.fingerprint != get_tag(segment, _FINGERPRINT)
        quality = None if edited else float(get_tag(segment, _QUALITY))
        partial = get_tag(segment, _PARTIAL) == "1"
        rows.append(
            SegmentVolume(
                result.GetAttribute(_SCAN_NAME),
                segment_id,
                segment.GetName(),
                content.volume_ml,
                quality,
                edited,
                partial,
            )
        )
    return rows


def set_visible(result: Node, visible: bool) -> None:
    result.SetDisplayVisibility(visible)
    drawn_by_slicer = result.GetSegmentation().ContainsRepresentation(
        slicer.vtkSegmentationConverter.GetClosedSurfaceRepresentationName()
    )
    for surface in surfaces_of(result):
        surface.SetDisplayVisibility(visible and not drawn_by_slicer)


def show_edits_in_3d(result: Node) -> None:
    """Swap the fitted surfaces, which stay as they were fitted, for Slicer's own, which follow edits."""
    result.CreateClosedSurfaceRepresentation()
    set_visible(result, bool(result.GetDisplayVisibility()))


def is_edited(result: Node) -> bool:
    return any(row.edited for row in measurements(result))


def _latest_result(scan: ScanFrame, organ: str) -> Node | None:
    newest_first = reversed(results_of(scan.node))
    return next(
        (one for one in newest_first if frame_of(one) == scan.frame and one.GetAttribute(_ORGAN) == organ), None
    )


def _add_segmentation(scan: ScanFrame, organ: str) -> Node:
    result = slicer.mrmlScene.CreateNodeByClass("vtkMRMLSegmentationNode")
    result.UnRegister(None)
    result.SetName(slicer.mrmlScene.GenerateUniqueName(f"{scan.name} {organ}"))
    # Set before the node is added, since selectors filter on it then.
    for name, value in (RESULT_ATTRIBUTE, (_ORGAN, organ), (_FRAME, str(scan.frame)), (_SCAN_NAME, scan.name)):
        result.SetAttribute(name, value)
    slicer.mrmlScene.AddNode(result)
    result.CreateDefaultDisplayNodes()
    result.SetNodeReferenceID(_SCAN, scan.node.GetID())
    _put_beside(scan, result)
    result.SetReferenceImageGeometryParameterFromVolumeNode(scan.node)
    grid = slicer.vtkOrientedImageData()
    grid.SetImageToWorldMatrix(slicer.util.vtkMatrixFromArray(scan.result_ijk_to_ras))
    grid.SetDimensions(scan.voxels.size)
    converter = slicer.vtkSegmentationConverter
    result.GetSegmentation().SetConversionParameter(
        converter.GetReferenceImageGeometryParameterName(), converter.SerializeImageGeometry(grid)
    )
    return result


def _put_beside(scan: ScanFrame, node: Node) -> None:
    """Under the scan's transform, and under its study, where DICOM export looks."""
    node.SetAndObserveTransformNodeID(scan.result_transform_id)
    hierarchy = slicer.vtkMRMLSubjectHierarchyNode.GetSubjectHierarchyNode(slicer.mrmlScene)
    scan_item = hierarchy.GetItemByDataNode(scan.node)
    if scan_item:
        study = hierarchy.GetItemParent(scan_item)
        hierarchy.SetItemParent(hierarchy.GetItemByDataNode(node) or hierarchy.CreateItem(study, node), study)


def _write_outline(result: Node, scan: ScanFrame, card: Card, outline: SegmentArrays) -> None:
    content, segment_id = result.GetSegmentation(), _SEGMENT_IDS[outline.side]
    name = card.organ_name(outline.side)
    segment = content.GetSegment(segment_id)
    if segment is None:
        segment = content.GetSegment(content.AddEmptySegment(segment_id, name, list(card.colour)))
        segment.SetTag(segment.GetTerminologyEntryTagName(), terminology(card.name, card.sct_code, outline.side))
    write_segment(result, segment_id, outline.mask, outline.corner, scan.result_ijk_to_ras)
    segment.SetTag(_QUALITY, repr(outline.quality))
    segment.SetTag(_PARTIAL, "1" if outline.partial else "0")
    segment.SetTag(_FINGERPRINT, measure(result, segment).fingerprint)

    surface = result.GetNodeReference(_SURFACE + segment_id)
    if surface is None:
        surface = add_model(f"{scan.name} {name} surface", card.colour)
        result.SetNodeReferenceID(_SURFACE + segment_id, surface.GetID())
        _put_beside(scan, surface)
    set_mesh(surface, outline.surface, scan.lps_to_result)


def _remove_segment(result: Node, segment_id: str) -> None:
    if result.GetSegmentation().GetSegment(segment_id) is not None:
        result.RemoveSegment(segment_id)
    remove_nodes(result.GetNodeReference(_SURFACE + segment_id))


def _write_disagreements(result: Node, scan: ScanFrame, disagreements: Sequence[dict[str, Any]]) -> None:
    points = disagreements_of(result)
    if points is None:
        points = _add_hidden_point_list(f"{result.GetName()} places to check")
        points.SetAndObserveTransformNodeID(scan.result_transform_id)
        result.SetNodeReferenceID(_DISAGREEMENTS, points.GetID())
    points.SetDisplayVisibility(False)
    points.RemoveAllControlPoints()
    for place in disagreements:
        position = transform_points(scan.lps_to_result, np.array(place["position"]))
        points.AddControlPoint(*position, f"{place['volume_ml']:.2g} ml: the image says {place['image_says']}")


def _add_hidden_point_list(name: str) -> Node:
    points = slicer.mrmlScene.CreateNodeByClass("vtkMRMLMarkupsFiducialNode")
    points.UnRegister(None)
    points.SetName(name)
    points.SetHideFromEditors(True)  # Slicer's lists only heed this when the node is added
    # Slicer makes each new list the one that takes the user's clicks.
    markups = slicer.modules.markups.logic()
    active = slicer.mrmlScene.GetNodeByID(markups.GetActiveListID())
    slicer.mrmlScene.AddNode(points)
    markups.SetActiveList(active)
    points.CreateDefaultDisplayNodes()
    points.SetLocked(True)
    return points
