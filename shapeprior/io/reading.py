"""Reading a scan, whatever its format."""

import pkgutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from shapeprior.errors import InputError, Parameter
from shapeprior.io.damage import damaged, reading
from shapeprior.io.formats import (
    FORMAT_OF,
    IMAGE_FORMATS,
    MESH_EXTENSIONS,
    TIFF_EXTENSIONS,
    extension,
    is_dicom,
    visible,
)
from shapeprior.io.frames import Frames, flat_error, split_frames
from shapeprior.io.gaps import gaps_in, refuse_gaps


def read_image(
    source: str | Path | sitk.Image,
    *,
    series: int | None = None,
    spacing: Sequence[float] | None = None,
    bridge_gaps: bool = False,
) -> sitk.Image:
    """Read and check a scan.

    Parameters
    ----------
    source : path or SimpleITK.Image
        A file, a folder of DICOM or TIFF slices, or an image in memory, which is not changed.
    series : int, optional
        The DICOM series by its number, or the frame of a 4D file counting from 1.
    spacing : three floats, optional
        The voxel size in mm. It replaces the file's own, and is needed where the file gives none.
    bridge_gaps : bool
        Interpolate missing DICOM slices instead of refusing them. The caller must then pass the organ to
        `gaps.refuse_gaps` once it is found.

    Returns
    -------
    SimpleITK.Image
        3D and scalar, in LPS mm.
    """
    name = describe(source)
    frames = read_frames(source, series=series)
    count = len(frames.images)
    if count > 1 and not 1 <= (series or 0) <= count:
        raise InputError(
            f"{name} holds {count} volumes. Choose one with ", Parameter("series"), f", from 1 to {count}."
        )
    image = frames.images[series - 1 if series and count > 1 else 0]
    if min(image.GetSize()) == 1:
        raise flat_error(name)
    if spacing is not None:
        if len(spacing) != 3 or not all(0 < step < np.inf for step in spacing):
            raise InputError(
                Parameter("spacing"), f" needs three positive numbers in mm, not {' '.join(map(str, spacing))}."
            )
        image = sitk.Image(image)
        image.SetSpacing([float(step) for step in spacing])
    elif not frames.has_spacing:
        raise InputError(
            f"{name} does not give its voxel size. To segment it, give three numbers in mm with ",
            Parameter("spacing"),
            "; to train on it, save it as NRRD or NIfTI with its voxel size.",
        )
    if not bridge_gaps and not isinstance(source, sitk.Image):
        refuse_gaps(gaps_in(image), image, name=name)
    return image


def read_frames(source: str | Path | sitk.Image, *, series: int | None = None) -> Frames:
    if isinstance(source, sitk.Image):
        return Frames(split_frames(source, describe(source)))
    if not isinstance(source, str | Path):
        raise InputError(f"An image must be a path or a SimpleITK.Image, not {type(source).__name__}.")
    with reading(Path(source)), np.errstate(all="ignore"):  # a damaged header's numbers may overflow
        return _read_path(Path(source), series)


def describe(source: object, otherwise: str = "The image") -> str:
    """What a message calls an input."""
    return str(source) if isinstance(source, str | Path) else otherwise


def _read_path(path: Path, series: int | None) -> Frames:
    if path.is_dir() and len(slices := [file for file in visible(path) if extension(file) in TIFF_EXTENSIONS]) > 1:
        from shapeprior.io.tiff import read_tiff_slices

        return read_tiff_slices(path, slices)
    if not path.is_dir() and not path.stat().st_size:
        raise damaged(path, "it is empty")
    if path.is_dir() or is_dicom(path):
        from shapeprior.io.dicom import read_dicom

        return read_dicom(path, series)
    if extension(path) in MESH_EXTENSIONS:
        raise InputError(f"{path} is a mesh, and an image is needed.")
    if extension(path) not in FORMAT_OF:
        known = ", ".join(row.name for row in IMAGE_FORMATS)
        raise InputError(f"{path} is not in a known image format. Use {known} or a DICOM folder.")
    return pkgutil.resolve_name(FORMAT_OF[extension(path)].reader)(path)
