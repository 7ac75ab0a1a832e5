"""What the reader of every image format returns, before a scan or a label is made of it."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from shapeprior.errors import InputError
from shapeprior.geometry.grids import index_to_lps, set_index_to_lps

_MM_PER_UNIT = {
    "": 1.0, "unknown": 1.0, "mm": 1.0, "millimeter": 1.0, "millimetre": 1.0,
    "cm": 10.0, "centimeter": 10.0, "centimetre": 10.0, "m": 1e3, "meter": 1e3, "metre": 1e3,
    "um": 1e-3, "µm": 1e-3, "μm": 1e-3, "micron": 1e-3, "micrometer": 1e-3, "micrometre": 1e-3,
    "nm": 1e-6, "nanometer": 1e-6, "nanometre": 1e-6,
}  # fmt: skip
_FLATTEST_VOXEL = 1e-3  # its volume over that of a box with the same edges


@dataclass(frozen=True)
class Frames:
    """One or more 3D images on one grid: a scan, the frames of a series or the layers of a segmentation."""

    images: list[sitk.Image]
    has_spacing: bool = True
    segment_fields: dict[str, str] = field(default_factory=dict)  # the header of a Slicer segmentation


def images_from_array(voxels: np.ndarray, index_to_lps: np.ndarray, name: Path | str) -> list[sitk.Image]:
    """The 3D images in an array indexed [..., z, y, x]."""
    if voxels.ndim < 3:
        raise flat_error(name)
    if voxels.dtype.kind not in "iuf" or voxels.itemsize > 8:
        raise InputError(f"{name} holds colours or complex numbers, and one real number per voxel is needed.")
    if not voxels.size:
        raise InputError(f"{name} has no voxels.")
    check_matrix(index_to_lps, name)
    voxels = voxels.astype(voxels.dtype.newbyteorder("="), copy=False)
    images = [sitk.GetImageFromArray(frame) for frame in voxels.reshape(-1, *voxels.shape[-3:])]
    for image in images:
        set_index_to_lps(image, index_to_lps)
    return images


def split_frames(image: sitk.Image, name: Path | str) -> list[sitk.Image]:
    """The 3D scalar images in one that may have a fourth axis or several values per voxel."""
    if image.GetDimension() < 3:
        raise flat_error(name)
    kind = image.GetPixelIDTypeAsString()
    if kind.startswith(("complex", "label")):
        raise InputError(f"{name} holds {kind} values; one real number per voxel is needed.")
    if image.GetDimension() == 3 and not kind.startswith("vector") and image.GetNumberOfPixels():
        check_matrix(index_to_lps(image), name)
        return [image]
    voxels = sitk.GetArrayFromImage(image)
    return images_from_array(
        np.moveaxis(voxels, -1, 0) if voxels.ndim > image.GetDimension() else voxels, index_to_lps(image), name
    )


def check_matrix(index_to_lps: np.ndarray, name: Path | str) -> None:
    axes = index_to_lps[:3, :3]
    if not (
        np.isfinite(index_to_lps).all()
        and abs(np.linalg.det(axes)) > _FLATTEST_VOXEL * np.linalg.norm(axes, axis=0).prod() > 0
    ):
        raise InputError(f"{name} has no valid voxel size and orientation in its header.")


def flat_error(name: Path | str) -> InputError:
    return InputError(f"{name} is a single slice, and a 3D image is needed. If it is one of many, give their folder.")


def millimetres_per(unit: str, name: Path | str) -> float:
    if scale := _MM_PER_UNIT.get(unit.lower().removesuffix("s")):
        return scale
    raise InputError(f'{name} measures lengths in "{unit}", which is not a known unit. Use mm.')
