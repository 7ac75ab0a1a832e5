"""NIfTI, Analyze and FreeSurfer's MGZ.

SimpleITK reads the plain NIfTI file. It refuses sheared ones, turns NaN into 0, prefers the qform to some sforms
and has no reader for MGZ, so nibabel, which is slower, reads the rest.
"""

import gzip
import logging
import math
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from shapeprior.errors import InputError
from shapeprior.geometry.affines import RAS_TO_LPS
from shapeprior.geometry.grids import GRID_TOLERANCE, index_to_lps, voxels_apart
from shapeprior.io.formats import extension, stem
from shapeprior.io.integrity import check_room, check_size, damaged, gzip_vouches, is_gzip, reading
from shapeprior.io.native import is_plain, plain_name
from shapeprior.io.volumes import Volumes, flat_error, frames_from_array, open_with_itk

_log = logging.getLogger(__name__)
_KIND = "NIfTI, Analyze or MGZ"
_MM_PER_UNIT_CODE = {1: 1e3, 3: 1e-3}
_SPACE_UNIT_BITS = 7


def read_nifti(path: Path) -> Volumes:
    with reading(path, _KIND):
        image = _read_plain(path)
        if image is not None:
            return Volumes([image])
        volumes, doubt = _read_with_nibabel(path)
    if doubt:
        _warn_once(f"{path} {doubt}")
    return volumes


@cache
def _warn_once(message: str) -> None:
    _log.warning(message)


def _read_plain(path: Path) -> sitk.Image | None:
    """The image, if SimpleITK provably reads it as it is stored."""
    gzipped = is_gzip(path)
    # Given x.nii.gz, ITK takes the voxels of an x.nii beside it.
    if not (is_plain(path) and path.name.endswith(".nii.gz" if gzipped else ".nii")) or (
        gzipped and path.with_suffix("").exists()
    ):
        return None
    try:
        reader = open_with_itk(str(path), "NiftiImageIO", path)
        if not _has_plain_header(reader):
            return None
        start = int(float(reader.GetMetaData("vox_offset")))
        check_room(
            path, start + math.prod(reader.GetSize()) * int(reader.GetMetaData("bitpix")) // 8, compressed=gzipped
        )
        if not gzipped and reader.GetPixelID() in (sitk.sitkFloat32, sitk.sitkFloat64):
            return None  # no checksum would tell of a NaN
        image = reader.Execute()
    except RuntimeError:
        return None
    if gzipped:
        with gzip.open(path) as stream:
            return image if gzip_vouches(path, sitk.GetArrayViewFromImage(image), stream.read(start)) else None
    return image


def _has_plain_header(reader: sitk.ImageFileReader) -> bool:
    def number(key: str) -> float:
        return float(reader.GetMetaData(key))

    if reader.GetDimension() != 3 or reader.GetNumberOfComponents() != 1 or min(reader.GetSpacing()) <= 0:
        return False
    if number("scl_slope") not in (0, 1) or number("scl_inter") != 0:
        return False
    if int(number("xyzt_units")) & _SPACE_UNIT_BITS in _MM_PER_UNIT_CODE:
        return False
    if number("sform_code") <= 0:
        return number("qform_code") > 0
    sform = np.array([*(reader.GetMetaData(f"srow_{axis}").split() for axis in "xyz"), (0, 0, 0, 1)], dtype=float)
    return voxels_apart(index_to_lps(reader), RAS_TO_LPS @ sform, reader.GetSize()) < GRID_TOLERANCE


def _read_with_nibabel(path: Path) -> tuple[Volumes, str]:
    """The volumes, and what the user should know about their position."""
    import nibabel as nib

    nib.imageglobals.logger.setLevel(logging.CRITICAL)  # it reports each repair of a header
    paths = _pair(path) if extension(path).startswith((".hdr", ".img")) else {"image": path}
    header_path, voxel_path = paths.get("header", path), paths["image"]
    with ExitStack() as files:
        streams = {role: files.enter_context(_open(file)) for role, file in paths.items()}
        kind = _nibabel_class(path, streams.get("header", streams["image"]), paired="header" in paths)
        if kind is nib.MGHImage:  # its header's reader goes on to the end of the voxels
            check_size(path, np.frombuffer(streams["image"].read(20), ">i4")[1:].tolist())
        holders = {role: nib.FileHolder(fileobj=stream) for role, stream in streams.items()}
        if kind is nib.Spm2AnalyzeImage:
            holders["mat"] = nib.FileHolder(filename="")  # SPM's side file, which Slicer ignores too
        stored = kind.from_file_map(holders, mmap=False)
        voxels = _voxels(stored.dataobj, voxel_path)
        while streams["image"].read(2**20):  # gzip tests its checksum at the end
            pass
    if kind is nib.MGHImage:
        return Volumes(frames_from_array(voxels, RAS_TO_LPS @ stored.affine, path)), ""
    matrix, doubt = _position(stored.header, header_path)
    return Volumes(frames_from_array(voxels, matrix, path)), doubt


def _open(path: Path) -> Any:
    return gzip.open(path) if is_gzip(path) else open(path, "rb")


def _pair(path: Path) -> dict[str, Path]:
    def beside(wanted: str) -> Path:
        found = (file for file in sorted(path.parent.iterdir()) if stem(file) == stem(path))
        return next((file for file in found if extension(file).startswith(wanted)), path.with_name(stem(path) + wanted))

    return {"header": beside(".hdr"), "image": beside(".img")}


def _nibabel_class(path: Path, header_stream: Any, *, paired: bool) -> Any:
    import nibabel as nib

    if extension(path) in (".mgz", ".mgh"):
        return nib.MGHImage
    start = header_stream.read(nib.Nifti2Header.sizeof_hdr)
    header_stream.seek(0)
    kinds = (nib.Nifti1Pair, nib.Nifti2Pair, nib.Spm2AnalyzeImage) if paired else (nib.Nifti1Image, nib.Nifti2Image)
    for kind in kinds:
        if kind.header_class.may_contain_header(start):
            return kind
    raise damaged(path, "it does not start with a NIfTI header")


def _voxels(stored: Any, path: Path) -> np.ndarray:
    """Scaled, and indexed [frame, z, y, x]."""
    shape = [int(count) for count in stored.shape]
    check_size(path, shape)
    if len(shape) < 3:
        raise flat_error(path)
    if stored.dtype.kind not in "iuf":
        raise InputError(f"{path} holds colours or complex numbers, and one real number per voxel is needed.")
    check_room(path, stored.offset + math.prod(shape) * stored.dtype.itemsize, compressed=is_gzip(path))
    voxels = stored.get_unscaled()
    if (stored.slope, stored.inter) != (1, 0):
        voxels = voxels.astype(np.float32)
        voxels *= stored.slope
        voxels += stored.inter
    return voxels.T.reshape(-1, *shape[2::-1])


def _position(header: Any, header_path: Path) -> tuple[np.ndarray, str]:
    has_sform, has_qform = (header.get(code, 0) > 0 for code in ("sform_code", "qform_code"))
    if not (has_sform or has_qform):
        # Slicer's guess, so that labels drawn there fit the scan and the mask overlays it there.
        with plain_name(header_path, extension(header_path)) as name:
            guess = index_to_lps(open_with_itk(name, "NiftiImageIO", header_path))
        return guess, "does not say how the patient lay. It is placed as Slicer places it: check left and right."
    matrix = RAS_TO_LPS @ (header.get_sform() if has_sform else header.get_qform())
    doubt = ""
    if has_sform and has_qform and voxels_apart(RAS_TO_LPS @ header.get_qform(), matrix, header.get_data_shape()) > 1:
        doubt = "gives two different positions. Its sform is used, as in FSL and SPM; Slicer may show its qform."
    matrix[:3] *= _MM_PER_UNIT_CODE.get(int(header["xyzt_units"]) & _SPACE_UNIT_BITS, 1)
    return matrix, doubt
