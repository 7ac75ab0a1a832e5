"""NIfTI and its relatives, Analyze and FreeSurfer's MGZ, through nibabel.

nibabel is given open streams, because it would choose the format and the compression by the name's exact spelling,
and stop before gzip's checksum.
"""

import gzip
import logging
import math
import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
import SimpleITK as sitk

from shapeprior.geometry.affines import RAS_TO_LPS, affine
from shapeprior.geometry.grids import GRID_TOLERANCE, index_to_lps, shear, voxels_apart
from shapeprior.io.damage import TOO_SHORT, check_size, damaged, reading
from shapeprior.io.formats import extension, stem
from shapeprior.io.frames import Frames, check_matrix, images_from_array

_ERRORS = (
    nib.spatialimages.HeaderDataError, nib.wrapstruct.WrapStructError, nib.freesurfer.mghformat.MGHError,
    OSError, EOFError, zlib.error, KeyError, ValueError, OverflowError,
)  # fmt: skip
_BEST_COMPRESSION = 1100  # deflate cannot exceed 1032 to 1
_MM_PER_UNIT_CODE = {1: 1e3, 3: 1e-3}  # the code is the lowest three bits of xyzt_units
_SCANNER = 1  # the code of a form in scanner coordinates
_HALF_TURN = 1e-7  # NIfTI's reference library takes a quaternion's real part for 0 if its square is below this
_ROUNDING_IN_TEXT = 2e-3  # a direction matrix printed with three decimals

_warn_once = cache(logging.getLogger(__name__).warning)  # training reads each scan several times
nib.imageglobals.logger.setLevel(logging.CRITICAL)  # it would print each repair of a header


def read_nifti(path: Path) -> Frames:
    return _read(path, path, (nib.Nifti1Header, nib.Nifti2Header))


def read_pair(path: Path) -> Frames:
    """A .hdr with its .img, from the name of either. The header is NIfTI's or Analyze's."""

    def beside(wanted: str) -> Path:
        found = (file for file in sorted(path.parent.iterdir()) if stem(file) == stem(path))
        return next((file for file in found if extension(file).startswith(wanted)), path.with_name(stem(path) + wanted))

    return _read(beside(".hdr"), beside(".img"), (nib.Nifti1Header, nib.Nifti2Header, nib.Spm2AnalyzeHeader))


def read_mgz(path: Path) -> Frames:
    block = _header_bytes(path)
    with reading(path, "MGZ", _ERRORS):
        header = nib.freesurfer.mghformat.MGHHeader(block)
        index_to_ras = header.get_affine()
    return Frames(images_from_array(_voxels(header, path, header.get_data_offset()), RAS_TO_LPS @ index_to_ras, path))


def write_nifti(mask: sitk.Image, path: Path) -> None:
    index_to_ras = RAS_TO_LPS @ index_to_lps(mask)
    image = nib.Nifti1Image(np.asarray(sitk.GetArrayViewFromImage(mask)).T, index_to_ras)
    image.set_sform(index_to_ras, code="scanner")
    # ITK opens the file only if it has a qform, which cannot hold a shear: give one where it is nearly right.
    image.set_qform(index_to_ras, code="scanner" if shear(mask) < _ROUNDING_IN_TEXT else "unknown")
    image.header.set_xyzt_units("mm")
    # gzip is given no name to store, since that of the file is a temporary one.
    with (
        open(path, "wb") as file,
        gzip.GzipFile("", "wb", compresslevel=1, fileobj=file, mtime=0) if path.suffix == ".gz" else file as stream,
    ):
        image.to_stream(stream)


def _read(path: Path, voxel_path: Path, header_classes: tuple[Any, ...]) -> Frames:
    block = _header_bytes(path)
    header_class = next((kind for kind in header_classes if kind.may_contain_header(block)), None)
    if header_class is None:
        raise damaged(path, "it does not start with a NIfTI header")
    with reading(path, "NIfTI", _ERRORS):
        header = header_class(block[: header_class.sizeof_hdr], check=False)
        signed_spacing = header["pixdim"][1:4].astype(float)  # the repairs drop the signs
        header.check_fix()
        header["scl_inter"] = np.nan_to_num(header["scl_inter"])  # as ITK does; nibabel would refuse a NaN
        offset = max(header.get_data_offset(), header.single_vox_offset if voxel_path == path else 0)
    voxels = _voxels(header, voxel_path, offset)
    if header.get("sform_code", 0) > 0 or header.get("qform_code", 0) > 0:
        matrix = RAS_TO_LPS @ _index_to_ras(header, path)
    else:
        # Slicer's guess, so that labels drawn there fit the scan and the mask overlays it there.
        matrix = np.diag([*np.where(signed_spacing == 0, 1, signed_spacing), 1])
        _warn_once(f"{path} does not say how the patient lay. It is placed as Slicer places it: check left and right.")
    matrix[:3] *= _MM_PER_UNIT_CODE.get(int(header.get("xyzt_units", 0)) & 0b111, 1)
    return Frames(images_from_array(voxels, matrix, path))


def _index_to_ras(header: Any, path: Path) -> np.ndarray:
    """The sform, or else the qform. Its last digits follow ITK, which combines images only if they agree to 1e-6."""
    qfac, *spacing = header["pixdim"][:4].astype(float)
    vector = np.array([header[f"quatern_{part}"] for part in "bcd"], float)
    squared = 1 - vector @ vector
    rotation = nib.quaternions.quat2mat([np.sqrt(squared) if squared > _HALF_TURN else 0, *vector])
    qform = affine(rotation * spacing * (1, 1, qfac), np.array([header[f"qoffset_{axis}"] for axis in "xyz"]))
    if header["sform_code"] <= 0:
        return qform
    sform = header.get_sform()
    check_matrix(sform, path)
    apart = voxels_apart(sform, qform, header["dim"][1:].tolist()) if header["qform_code"] > 0 else np.nan
    if apart > 1:
        _warn_once(
            f"{path} gives two different positions. Its sform is used, as in FSL and SPM; Slicer may show its qform."
        )
    is_near_tie = apart < GRID_TOLERANCE and header["sform_code"] != _SCANNER and not np.allclose(sform, qform, rtol=0)
    if is_near_tie and str(path).isprintable():
        # ITK's choice between two forms this close turns on the signs in an SVD, so only ITK can tell it.
        reader = sitk.ImageFileReader()
        reader.SetFileName(str(path))
        with suppress(RuntimeError):  # where ITK cannot open the scan, there is nothing to agree with
            reader.ReadImageInformation()
            by_itk = RAS_TO_LPS @ index_to_lps(reader)
            sform = by_itk if voxels_apart(sform, by_itk, reader.GetSize()) < GRID_TOLERANCE else sform
    lengths = np.linalg.norm(sform[:3, :3], axis=0)
    sform[:3, :3] *= spacing / lengths if np.allclose(lengths, spacing, atol=0) else 1
    return sform


def _open(path: Path) -> Any:
    with open(path, "rb") as file:  # not by the name: browsers unpack a download and keep its name
        return (gzip.open if file.read(2) == b"\x1f\x8b" else open)(path, "rb")


def _header_bytes(path: Path) -> bytes:
    with reading(path, "an image", _ERRORS), _open(path) as stream:
        return stream.read(nib.Nifti2Header.sizeof_hdr)  # the longest


def _voxels(header: Any, path: Path, offset: int) -> np.ndarray:
    """Scaled, and indexed [..., z, y, x]."""
    with reading(path, "an image", _ERRORS):
        shape, dtype, (slope, intercept) = header.get_data_shape(), header.get_data_dtype(), header.get_slope_inter()
    check_size(path, shape)
    with _open(path) as stream:
        room = path.stat().st_size * (_BEST_COMPRESSION if isinstance(stream, gzip.GzipFile) else 1)
        if room < offset + math.prod(map(int, shape)) * dtype.itemsize:  # before memory is set aside for the voxels
            raise damaged(path, TOO_SHORT)
        with reading(path, "an image", _ERRORS):
            voxels = nib.volumeutils.array_from_file(tuple(map(int, shape)), dtype, stream, offset, mmap=False)
            while stream.read(2**20):  # gzip tests its checksum at the end
                pass
    if slope is not None and dtype.kind in "iuf":
        voxels = nib.volumeutils.apply_read_scaling(voxels, np.float32(slope), np.float32(intercept or 0))
    return voxels.T
