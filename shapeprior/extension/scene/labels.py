"""Reading an organ out of a segmentation, a label map or a model."""

from collections.abc import Sequence

import numpy as np
import slicer
from vtkmodules.vtkCommonCore import vtkStringArray

from shapeprior.errors import InputError
from shapeprior.extension.scene import Node, surfaces
from shapeprior.extension.scene.coordinates import matrix_from, world_voxels
from shapeprior.extension.scene.segments import reference_grid, segments_of
from shapeprior.extension.scene.volumes import array_of, is_a, shift, volume_voxels
from shapeprior.extension.worker.exchange import MeshArrays, VoxelArrays
from shapeprior.geometry.affines import box_corners, transform_points
from shapeprior.io.terminology import Label

LABEL_NODE_TYPES = ("vtkMRMLSegmentationNode", "vtkMRMLLabelMapVolumeNode", "vtkMRMLModelNode")


def read_label(node: Node, label: Label = None) -> tuple[VoxelArrays | MeshArrays, Label]:
    """The node's content, and what remains of `label` for the worker to pick out of it."""
    if not is_a(node, *LABEL_NODE_TYPES):
        raise InputError("A label must be a segmentation, a label map or a model node.")
    if node.IsA("vtkMRMLSegmentationNode"):
        return segment_voxels(node, _chosen_segments(node, label)), None
    if node.IsA("vtkMRMLModelNode"):
        return surfaces.model_mesh(node), None
    return volume_voxels(node), label


def segment_voxels(segmentation: Node, segment_ids: Sequence[str]) -> VoxelArrays:
    """The union of the segments, over the whole scan that they were drawn on if the segmentation knows it."""
    content = segmentation.GetSegmentation()
    ids = vtkStringArray()
    for segment_id in segment_ids:
        ids.InsertNextValue(segment_id)
    merged = slicer.vtkOrientedImageData()
    segmentation.CreateBinaryLabelmapRepresentation()
    segmentation.GenerateMergedLabelmapForAllSegments(merged, content.EXTENT_UNION_OF_EFFECTIVE_SEGMENTS, None, ids)
    box = np.zeros(0, bool) if merged.IsEmpty() else array_of(merged)[..., 0] != 0
    if not box.any():
        names = " and ".join(content.GetSegment(segment_id).GetName() for segment_id in segment_ids)
        raise InputError(f"The segment {names} of {segmentation.GetName()} is empty.")
    box_to_ras = matrix_from(merged.GetImageToWorldMatrix) @ shift(merged.GetExtent()[::2])
    margins = _margins(reference_grid(segmentation), box_to_ras, box.shape[::-1])
    return world_voxels(segmentation, np.pad(box.view(np.uint8), margins[::-1]), box_to_ras @ shift(-margins[:, 0]))


def _margins(reference: Node | None, box_to_ras: np.ndarray, size: Sequence[int]) -> np.ndarray:
    """The voxels below and above the box, on each axis, so that an organ only meets the edge where its scan does."""
    if reference is None:
        return np.ones((3, 2), int)
    corners = box_corners(reference.GetExtent()[::2], reference.GetExtent()[1::2])
    indices = np.round(
        transform_points(np.linalg.inv(box_to_ras) @ matrix_from(reference.GetImageToWorldMatrix), corners)
    )
    return np.maximum(np.column_stack([-indices.min(axis=0), indices.max(axis=0) + 1 - size]), 0).astype(int)


def _chosen_segments(segmentation: Node, label: Label) -> list[str]:
    segments = segments_of(segmentation)
    if not segments:
        raise InputError(f"{segmentation.GetName()} has no segments.")
    names = ", ".join(segment.GetName() for segment in segments.values())
    if label is None:
        if len(segments) > 1:
            raise InputError(f"{segmentation.GetName()} has several segments: {names}. Name the organ's.")
        return list(segments)
    chosen = []
    for wanted in [label] if isinstance(label, int | str) else label:
        found = [key for key, segment in segments.items() if segment.GetName().casefold() == str(wanted).casefold()]
        found = found or [key for key, segment in segments.items() if wanted in (key, segment.GetLabelValue())]
        if len(found) != 1:
            count = "several segments" if found else "no segment"
            raise InputError(f"{segmentation.GetName()} has {count} called {wanted}. Its segments are: {names}.")
        chosen += found
    return chosen
