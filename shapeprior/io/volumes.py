"""What every reader of voxels returns, before a scan or a label is made of it."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from shapeprior.errors import InputError
from shapeprior.geometry.grids import index_to_lps, set_index_to_lps
from shapeprior.io.integrity import check_size

MM_PER_UNIT = {
    "": 1.0, "unknown": 1.0, "mm": 1.0, "millimeter": 1.0, "millimetre": 1.0,
    "cm": 10.0, "centimeter": 10.0, "centimetre": 10.0, "m": 1e3, "meter": 1e3, "metre": 1e3,
    "um": 1e-3, "µm": 1e-3, "μm": 1e-3, "micron": 1e-3, "micrometer": 1e-3, "micrometre": 1e-3,
    "nm": 1e-6, "nanometer": 1e-6, "nanometre": 1e-6,
}  # fmt: skip


@dataclass(frozen=True)
class Volumes:
    """One or more 3D volumes on one grid: a scan, the frames of a series or the layers of a segmentation."""

    frames: list[sitk.Image]
    has_spacing: bool = True
    fields: dict[str, str] = field(default_factory=dict)  # a Slicer segmentation's description of its segments


def millimetres_per(unit: str, name: Path | str) -> float:
    try:
        return MM_PER_UNIT[unit.lower().removesuffix("s")]
    except KeyError:
        raise InputError(f'{name} measures lengths in "{unit}", which is not a known unit. Use mm.') from None


def split_frames(image: sitk.Image, name: Path | str) -> list[sitk.Image]:
    """The 3D scalar images in one with a fourth axis or several values per voxel."""
    if image.GetDimension() < 3:
        raise flat_error(name)
    if image.GetDimension() == 3 and not is_vector(image):
        return [image]
    voxels = sitk.GetArrayViewFromImage(image)
    if image.GetNumberOfComponentsPerPixel() > 1:
        voxels = np.moveaxis(voxels, -1, 0)
    return frames_from_array(voxels.reshape(-1, *image.GetSize()[2::-1]), index_to_lps(image), name)


def is_vector(image: sitk.Image) -> bool:
    return image.GetPixelIDTypeAsString().startswith("vector")


def frames_from_array(voxels: np.ndarray, index_to_lps: np.ndarray, name: Path | str) -> list[sitk.Image]:
    """Images from an array indexed [frame, z, y, x]."""
    check_matrix(index_to_lps, name)
    frames = [sitk.GetImageFromArray(frame.astype(frame.dtype.newbyteorder("="), copy=False)) for frame in voxels]
    for frame in frames:
        set_index_to_lps(frame, index_to_lps)
    return frames


def check_matrix(index_to_lps: np.ndarray, name: Path | str) -> None:
    axes = index_to_lps[:3, :3]
    if not (np.isfinite(index_to_lps).all() and abs(np.linalg.det(axes)) > 1e-3 * np.linalg.norm(axes, axis=0).prod()):
        raise InputError(f"{name} has no valid voxel size and orientation in its header.")


def flat_error(name: Path | str) -> InputError:
    return InputError(f"{name} is a single slice, and a 3D image is needed. If it is one of many, give their folder.")


def open_with_itk(name: str, image_io: str, path: Path) -> sitk.ImageFileReader:
    """A reader that has read the header of `path`, found under `name`, and whose size is within the limit."""
    reader = sitk.ImageFileReader()
    reader.SetImageIO(image_io)
    reader.SetFileName(name)
    reader.ReadImageInformation()
    components = reader.GetNumberOfComponents()
    check_size(path, reader.GetSize() + ((components,) if components > 1 else ()))
    return reader
