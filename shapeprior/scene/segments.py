"""Writing one segment, and measuring what has become of it since."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import slicer
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonCore import reference

from shapeprior.scene.coordinates import Node, matrix_from, moved, to_world_matrix
from shapeprior.scene.volumes import array_of, shift


@dataclass(frozen=True)
class Content:
    volume_ml: float
    fingerprint: str  # it survives saving the scene, and returns when an edit is undone


def add_segmentation(volume: Node, mask: np.ndarray, name: str, segment_name: str) -> Node:
    """A segmentation of the volume with one segment, from a mask on the volume's grid."""
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode", name)
    node.CreateDefaultDisplayNodes()
    node.SetAndObserveTransformNodeID(volume.GetTransformNodeID())
    node.SetReferenceImageGeometryParameterFromVolumeNode(volume)
    segment_id = node.GetSegmentation().AddEmptySegment("", segment_name, [0.95, 0.85, 0.3])
    write_segment(node, segment_id, mask, (0, 0, 0), matrix_from(volume.GetIJKToRASMatrix))
    return node


def write_segment(
    segmentation: Node, segment_id: str, mask: np.ndarray, corner: Sequence[int], ijk_to_ras: np.ndarray
) -> None:
    """Replaces the segment's voxels. `ijk_to_ras` leads to the segmentation's own coordinates."""
    labelmap = slicer.vtkOrientedImageData()
    labelmap.SetImageToWorldMatrix(slicer.util.vtkMatrixFromArray(ijk_to_ras))
    labelmap.SetExtent([end for low, n in zip(corner, mask.shape[::-1], strict=True) for end in (low, low + n - 1)])
    labelmap.GetPointData().SetScalars(numpy_to_vtk(mask.astype(np.uint8).ravel(), deep=True))
    if not slicer.vtkSlicerSegmentationsModuleLogic.SetBinaryLabelmapToSegment(labelmap, segmentation, segment_id):
        raise RuntimeError(f"Slicer could not write a segment of {segmentation.GetName()}.")


def measure(segmentation: Node, segment: Node) -> Content:
    labelmap = segment.GetRepresentation(slicer.vtkSegmentationConverter.GetBinaryLabelmapRepresentationName())
    if labelmap is None or labelmap.IsEmpty():
        return Content(0.0, "")
    ijk_to_ras = matrix_from(labelmap.GetImageToWorldMatrix) @ shift(labelmap.GetExtent()[::2])
    whole = array_of(labelmap)[..., 0] == segment.GetLabelValue()
    in_plane = whole.any(axis=0)
    if not in_plane.any():
        return Content(0.0, "")
    lines = (in_plane.any(axis=0), in_plane.any(axis=1), whole.any(axis=(1, 2)))
    ends = np.array([np.flatnonzero(line)[[0, -1]] for line in lines])
    mask = whole[tuple(slice(low, high + 1) for low, high in ends[::-1])]

    parent = to_world_matrix(segmentation)
    voxel_mm3 = abs(np.linalg.det(ijk_to_ras if parent is None else parent @ ijk_to_ras))
    grid = reference_grid(segmentation)
    ras_to_grid = np.eye(4) if grid is None else matrix_from(grid.GetWorldToImageMatrix)
    place = np.round(2 * moved(ras_to_grid @ ijk_to_ras, ends.mean(axis=1))).astype(int)
    # Slicer reverses the slices of a left-handed grid when it loads one.
    right_handed = mask[::-1] if np.linalg.det(ijk_to_ras) < 0 else mask
    fingerprint = (*place, *mask.shape, zlib.crc32(np.packbits(right_handed).tobytes()))
    return Content(float(np.count_nonzero(mask) * voxel_mm3 / 1000), "_".join(map(str, fingerprint)))


def reference_grid(segmentation: Node) -> Node | None:
    """An image without voxels that has the grid of the scan on which the segmentation was drawn, if that is known."""
    converter, grid = slicer.vtkSegmentationConverter, slicer.vtkOrientedImageData()
    text = segmentation.GetSegmentation().GetConversionParameter(converter.GetReferenceImageGeometryParameterName())
    return grid if text and converter.DeserializeImageGeometry(text, grid, False) else None


def get_tag(segment: Node, name: str) -> str:
    value = reference("")
    segment.GetTag(name, value)
    return value.get()
