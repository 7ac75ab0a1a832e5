"""Between the plain arrays that travel and the images and surfaces that the package takes."""

import numpy as np
import SimpleITK as sitk
from vtkmodules.vtkCommonDataModel import vtkPolyData

from shapeprior.geometry.grids import set_index_to_lps
from shapeprior.geometry.masks import crop_mask
from shapeprior.geometry.surfaces import make_surface, points_of, triangles_of
from shapeprior.inference.result import Result
from shapeprior.scene.plain import Mesh, Outline, Voxels


def to_scan(voxels: Voxels) -> sitk.Image:
    if voxels.warp is None:
        return _placed(sitk.GetImageFromArray(voxels.array), voxels.ijk_to_lps)
    return _straightened(voxels, sitk.sitkLinear, sitk.sitkFloat32, outside=np.nan)  # NaN is "not scanned"


def to_label(content: Voxels | Mesh) -> sitk.Image | vtkPolyData:
    if isinstance(content, Mesh):
        return make_surface(content.points, content.triangles)
    if content.warp is None:
        return to_scan(content)
    return _straightened(content, sitk.sitkNearestNeighbor, sitk.sitkUnknown, outside=0)


def to_mesh(surface: vtkPolyData) -> Mesh:
    return Mesh(points_of(surface), triangles_of(surface))


def to_outline(result: Result) -> Outline:
    box = crop_mask(result.mask)
    corner = result.mask.TransformPhysicalPointToIndex(box.GetOrigin())
    quality, partial = float(result.diagnostics.quality), bool(result.diagnostics.partial)
    return Outline(sitk.GetArrayFromImage(box), corner, to_mesh(result.surface), result.side, quality, partial)


def _placed(image: sitk.Image, ijk_to_lps: np.ndarray) -> sitk.Image:
    set_index_to_lps(image, ijk_to_lps)
    return image


def _straightened(voxels: Voxels, interpolator: int, pixel_type: int, outside: float) -> sitk.Image:
    """Resamples from index to index, and only then gives the result its place."""
    assert voxels.warp is not None
    counts = voxels.warp.shape[2::-1]
    step = (np.array(voxels.size) - 1) / (np.array(counts) - 1)
    lattice = np.indices(counts).T * step
    field = sitk.GetImageFromArray(voxels.warp - lattice, isVector=True)
    field.SetSpacing(step.tolist())
    image = sitk.Resample(
        sitk.GetImageFromArray(voxels.array),
        size=list(voxels.size),
        transform=sitk.DisplacementFieldTransform(field),
        interpolator=interpolator,
        defaultPixelValue=outside,
        outputPixelType=pixel_type,
    )
    return _placed(image, voxels.ijk_to_lps)
