"""Writing one segment, and measuring what has become of it since."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import slicer
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonCore import reference

from shapeprior.extension.scene import Node, coordinates
from shapeprior.extension.scene.volumes import array_of, shift
from shapeprior.geometry.affines import transform_points
from shapeprior.geometry.voxels import bounding_box


@dataclass(frozen=True)
class SegmentContent:
    volume_ml: float
    fingerprint: str  # saved with the scene, so its form is fixed; it returns when an edit is undone


def segments_of(segmentation: Node) -> dict[str, Node]:
    content = segmentation.GetSegmentation()
    return {content.GetNthSegmentID(n): content.GetNthSegment(n) for n in range(content.GetNumberOfSegments())}


def write_segment(
    segmentation: Node, segment_id: str, mask: np.ndarray, corner: Sequence[int], ijk_to_ras: np.ndarray
) -> None:
    """Replace the segment's voxels. `ijk_to_ras` leads to the segmentation's own coordinates."""
    labelmap = slicer.vtkOrientedImageData()
    labelmap.SetImageToWorldMatrix(slicer.util.vtkMatrixFromArray(ijk_to_ras))
    labelmap.SetExtent([end for low, n in zip(corner, mask.shape[::-1], strict=True) for end in (low, low + n - 1)])
    labelmap.GetPointData().SetScalars(numpy_to_vtk(mask.astype(np.uint8).ravel(), deep=True))
    if not slicer.vtkSlicerSegmentationsModuleLogic.SetBinaryLabelmapToSegment(labelmap, segmentation, segment_id):
        raise RuntimeError(f"Slicer could not write a segment of {segmentation.GetName()}.")


def measure(segmentation: Node, segment: Node) -> SegmentContent:
    labelmap = segment.GetRepresentation(slicer.vtkSegmentationConverter.GetBinaryLabelmapRepresentationName())
    if labelmap is None or labelmap.IsEmpty():
        return SegmentContent(0.0, "")
    ijk_to_ras = coordinates.matrix_from(labelmap.GetImageToWorldMatrix) @ shift(labelmap.GetExtent()[::2])
    whole = array_of(labelmap)[..., 0] == segment.GetLabelValue()
    box = bounding_box(whole)
    mask = whole[box]
    if not mask.any():
        return SegmentContent(0.0, "")
    middle = np.array([(side.start + side.stop - 1) / 2 for side in box[::-1]])

    parent = coordinates.to_world_matrix(segmentation)
    voxel_mm3 = abs(np.linalg.det(ijk_to_ras if parent is None else parent @ ijk_to_ras))
    grid = reference_grid(segmentation)
    ras_to_grid = np.eye(4) if grid is None else coordinates.matrix_from(grid.GetWorldToImageMatrix)
    place = np.round(2 * transform_points(ras_to_grid @ ijk_to_ras, middle)).astype(int)
    # Slicer reverses the slices of a left-handed grid when it loads one.
    right_handed = mask[::-1] if np.linalg.det(ijk_to_ras) < 0 else mask
    fingerprint = (*place, *mask.shape, zlib.crc32(np.packbits(right_handed).tobytes()))
    return SegmentContent(float(np.count_nonzero(mask) * voxel_mm3 / 1000), "_".join(map(str, fingerprint)))


def reference_grid(segmentation: Node) -> Node | None:
    """An image without voxels that has the grid of the scan on which the segmentation was drawn, if that is known."""
    converter, grid = slicer.vtkSegmentationConverter, slicer.vtkOrientedImageData()
    text = segmentation.GetSegmentation().GetConversionParameter(converter.GetReferenceImageGeometryParameterName())
    return grid if text and converter.DeserializeImageGeometry(text, grid, False) else None


def get_tag(segment: Node, name: str) -> str:
    value = reference("")
    segment.GetTag(name, value)
    return value.get()
