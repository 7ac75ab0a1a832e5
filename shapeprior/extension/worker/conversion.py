"""Between the plain arrays that travel and the images and surfaces that the package takes."""

import numpy as np
import SimpleITK as sitk
from vtkmodules.vtkCommonDataModel import vtkPolyData

from shapeprior.extension.worker.exchange import MeshArrays, SegmentArrays, VoxelArrays
from shapeprior.geometry.grids import set_index_to_lps
from shapeprior.geometry.masks import crop_mask
from shapeprior.geometry.surfaces import make_surface, points_of, triangles_of
from shapeprior.inference.result import Result


def to_scan(voxels: VoxelArrays) -> sitk.Image:
    return _to_image(voxels, sitk.sitkLinear, sitk.sitkFloat32, outside=np.nan)  # NaN is "not scanned"


def to_label(content: VoxelArrays | MeshArrays) -> sitk.Image | vtkPolyData:
    if isinstance(content, MeshArrays):
        return make_surface(content.points, content.triangles)
    return _to_image(content, sitk.sitkNearestNeighbor, sitk.sitkUnknown, outside=0)


def to_mesh(surface: vtkPolyData) -> MeshArrays:
    return MeshArrays(points_of(surface), triangles_of(surface))


def to_segment(result: Result) -> SegmentArrays:
    box = crop_mask(result.mask)
    corner = result.mask.TransformPhysicalPointToIndex(box.GetOrigin())
    checks = result.diagnostics
    return SegmentArrays(
        sitk.GetArrayFromImage(box), corner, to_mesh(result.surface), result.side, checks.quality, checks.partial
    )


def _to_image(voxels: VoxelArrays, interpolator: int, pixel_type: int, outside: float) -> sitk.Image:
    """A warped image is resampled from index to index with these settings, and only then given its place."""
    image = sitk.GetImageFromArray(voxels.array)
    if voxels.warp is not None:
        counts = voxels.warp.shape[2::-1]
        step = (np.array(voxels.size) - 1) / (np.array(counts) - 1)
        lattice = np.indices(counts).T * step
        field = sitk.GetImageFromArray(voxels.warp - lattice, isVector=True)
        field.SetSpacing(step.tolist())
        image = sitk.Resample(
            image,
            size=list(voxels.size),
            transform=sitk.DisplacementFieldTransform(field),
            interpolator=interpolator,
            defaultPixelValue=outside,
            outputPixelType=pixel_type,
        )
    set_index_to_lps(image, voxels.ijk_to_lps)
    return image
