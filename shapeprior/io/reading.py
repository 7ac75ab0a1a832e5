"""Reading a scan, whatever its format."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from shapeprior.errors import InputError
from shapeprior.geometry.grids import index_to_lps
from shapeprior.io.formats import MESH_EXTENSIONS, TIFF_EXTENSIONS, extension, is_dicom, visible
from shapeprior.io.gaps import gaps_in, refuse_gaps
from shapeprior.io.integrity import damaged, reading
from shapeprior.io.nifti import read_nifti
from shapeprior.io.text_headers import read_metaimage, read_nrrd
from shapeprior.io.tiff import read_tiff, read_tiff_slices
from shapeprior.io.volumes import Volumes, check_matrix, flat_error, split_frames

_READERS = {
    **dict.fromkeys((".nii.gz", ".nii", ".hdr", ".hdr.gz", ".img", ".img.gz", ".mgz", ".mgh"), read_nifti),
    **dict.fromkeys((".nrrd", ".nhdr", ".seg.nrrd", ".seg.nhdr"), read_nrrd),
    **dict.fromkeys((".mha", ".mhd"), read_metaimage),
    **dict.fromkeys(TIFF_EXTENSIONS, read_tiff),
}


def read_image(
    source: str | Path | sitk.Image,
    *,
    series: int | None = None,
    spacing: Sequence[float] | None = None,
    bridge_gaps: bool = False,
) -> sitk.Image:
    """A 3D scalar image in LPS millimetres, from a file, a folder of slices or an image in memory.

    `series` picks a DICOM series, or a frame of a 4D file counting from 1. `spacing` replaces the voxel size.
    Missing DICOM slices are refused. With `bridge_gaps` they are interpolated instead, and the caller must pass the
    organ to `gaps.refuse_gaps` once it is found.
    """
    name = describe(source)
    volumes = read_volumes(source, series=series)
    count = len(volumes.frames)
    if count > 1 and not 1 <= (series or 0) <= count:
        raise InputError(f"{name} holds {count} volumes. Choose one with --series, from 1 to {count}.")
    image = volumes.frames[series - 1 if series and count > 1 else 0]
    if min(image.GetSize()) == 1:
        raise flat_error(name)
    if spacing is not None:
        if len(spacing) != 3 or not all(0 < step < np.inf for step in spacing):
            raise InputError(f"--spacing needs three positive numbers in mm, not {' '.join(map(str, spacing))}.")
        image = sitk.Image(image)
        image.SetSpacing([float(step) for step in spacing])
    elif not volumes.has_spacing:
        raise InputError(
            f"{name} does not give its voxel size. To segment it, add --spacing X Y Z in mm; "
            "to train on it, save it as NRRD or NIfTI with its voxel size."
        )
    if not bridge_gaps and not isinstance(source, sitk.Image):
        refuse_gaps(gaps_in(image), image, name=name)
    return image


def read_volumes(source: str | Path | sitk.Image, *, series: int | None = None) -> Volumes:
    """Every frame or layer of an image."""
    name = describe(source)
    if isinstance(source, sitk.Image):
        volumes = Volumes(split_frames(source, name))
    elif isinstance(source, str | Path):
        volumes = _read_path(Path(source), series)
    else:
        raise InputError(f"An image must be a path or a SimpleITK.Image, not {type(source).__name__}.")
    first = volumes.frames[0]
    if first.GetPixelIDTypeAsString().startswith(("complex", "label")):
        raise InputError(f"{name} holds {first.GetPixelIDTypeAsString()} values; one real number per voxel is needed.")
    if not first.GetNumberOfPixels():
        raise InputError(f"{name} has no voxels.")
    check_matrix(index_to_lps(first), name)
    return volumes


def describe(source: object, otherwise: str = "The image") -> str:
    """What a message calls an input."""
    return str(source) if isinstance(source, str | Path) else otherwise


def _read_path(path: Path, series: int | None) -> Volumes:
    with reading(path, "an image"):
        is_folder = path.is_dir()
        if not is_folder and not path.stat().st_size:
            raise damaged(path, "it is empty")
        slices = [file for file in visible(path) if extension(file) in TIFF_EXTENSIONS] if is_folder else []
        dicom = (is_folder and len(slices) < 2) or (not is_folder and is_dicom(path))
    if dicom:
        from shapeprior.io.dicom import read_dicom  # pydicom is slow to import

        return Volumes([read_dicom(path, series)])
    if is_folder:
        return read_tiff_slices(path, slices)
    if extension(path) in MESH_EXTENSIONS:
        raise InputError(f"{path} is a mesh, and an image is needed.")
    if extension(path) not in _READERS:
        raise InputError(
            f"{path} is not in a known image format. Use NIfTI, NRRD, MetaImage, Analyze, MGZ, TIFF or a DICOM folder."
        )
    return _READERS[extension(path)](path)
