"""Reading a DICOM series as an image with perpendicular axes and even spacing.

pydicom parses the files. The assembly is ours, because ITK's series reader stacks tilted or uneven slices as if they
were regular.
"""

import warnings
from collections.abc import Iterator
from pathlib import Path

import imagecodecs
import numpy as np
import pydicom
import scipy
from pydicom import uid

from shapeprior.errors import InputError
from shapeprior.io.damage import TOO_SHORT, check_size, damaged, reading
from shapeprior.io.dicom_series import PYDICOM_ERRORS, Series, Slice, choose_series
from shapeprior.io.frames import Frames, check_matrix, images_from_array
from shapeprior.io.gaps import mark_gaps

_NEGLIGIBLE = 0.05  # voxels by which a slice may lie off the grid: positions are rounded when they are stored
_GAP = 1.5  # times the step around it
_FINEST_STEP = 0.25  # of the usual one, where slabs of a scan nearly meet
_SAME_STEP = 1.2  # times the finest step
# What pydicom cannot decode by itself.
_CODECS = {
    **dict.fromkeys(uid.JPEGTransferSyntaxes, imagecodecs.jpeg_decode),
    **dict.fromkeys(uid.JPEGLSTransferSyntaxes, imagecodecs.jpegls_decode),
    **dict.fromkeys(uid.JPEG2000TransferSyntaxes, imagecodecs.jpeg2k_decode),
}


def read_dicom(path: Path, number: int | None) -> Frames:
    """Slices on a regular grid keep their values. Tilted or uneven ones are interpolated onto such a grid."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # pydicom remarks on every departure from the standard
        return _assemble(choose_series(path, number), path)


def _assemble(series: Series, path: Path) -> Frames:
    first = series[0]
    normal = np.cross(*first.axes) / np.linalg.norm(np.cross(*first.axes))
    positions = np.array([part.position for part in series])
    heights = positions @ normal
    if not np.isfinite(heights).all():
        raise damaged(path, "its slices have no valid orientation")
    count = round((heights[-1] - heights[0]) / _regular_step(np.diff(heights))) + 1
    matrix = np.eye(4)
    matrix[:3, :2] = first.axes.T * first.pixel_size
    matrix[:3, 2] = normal * (heights[-1] - heights[0]) / (count - 1)
    check_matrix(matrix, path)

    offsets = (positions - first.position) @ np.linalg.inv(matrix[:3, :3]).T  # of each slice, in voxels
    offsets = np.where(np.abs(offsets - offsets.round()) < _NEGLIGIBLE, offsets.round(), offsets)
    start = np.floor(offsets.min(axis=0))
    matrix[:3, 3] = first.position + matrix[:3, :3] @ start
    offsets -= start
    width, height = (int(shift) + side for shift, side in zip(np.ceil(offsets.max(axis=0)), first.size, strict=False))
    check_size(path, (width, height, count))

    voxels = _interpolate(_planes(series), offsets, (count, height, width))
    (image,) = images_from_array(voxels, matrix, path)
    mark_gaps(image, [(heights[index], heights[index + 1]) for index in _gaps(series, np.diff(heights))])
    return Frames([image])


def _regular_step(steps: np.ndarray) -> float:
    finest = max(steps.min(), _FINEST_STEP * np.median(steps))
    alike = steps[(steps >= finest) & (steps < _SAME_STEP * finest)]
    return float(alike.mean() if alike.size else finest)


def _gaps(series: Series, steps: np.ndarray) -> np.ndarray:
    """The steps that are long because slices are missing, and not because the scan changed its spacing."""
    neighbours = np.pad(steps, 1)
    lone = steps > _GAP * np.maximum(neighbours[:-2], neighbours[2:])
    skips = np.abs(np.diff([part.order[0] for part in series]))
    return np.flatnonzero(lone | ((skips > max(skips.min(), 1)) & (steps > _GAP * _regular_step(steps))))


def _interpolate(planes: Iterator[np.ndarray], offsets: np.ndarray, shape: tuple[int, int, int]) -> np.ndarray:
    """Lay each plane at its offset (x, y, z), and fill the slices between two planes linearly."""
    voxels = np.empty(shape, np.int16)  # widened by the first plane that needs it
    below, below_z = np.empty(0), -1.0
    for plane, (x, y, z) in zip(planes, offsets, strict=True):
        voxels = voxels.astype(np.result_type(voxels, plane), copy=False)
        plane = _shifted(plane, x, y, shape[1:])
        for index in range(int(np.floor(below_z)) + 1, int(z) + 1):
            weight = (index - below_z) / (z - below_z)
            values = plane if weight == 1 else (1 - weight) * below + weight * plane
            voxels[index] = values.round() if voxels.dtype.kind == "i" and values.dtype.kind == "f" else values
        below, below_z = plane, z
    return voxels


def _shifted(plane: np.ndarray, x: float, y: float, shape: tuple[int, ...]) -> np.ndarray:
    """The plane within a larger one, whose rest takes its lowest value as a scanner's padding does."""
    if plane.shape == shape:
        return plane
    return scipy.ndimage.affine_transform(
        plane, np.ones(2), (-y, -x), shape, np.float32, order=1, mode="grid-constant", cval=float(plane.min())
    )


def _planes(series: Series) -> Iterator[np.ndarray]:
    """The slices' pixels in real units, such as Hounsfield's."""
    file, frames = None, np.empty(0)
    for part in series:
        if part.header.path != file:
            file, frames = part.header.path, _stored_frames(part)
        slope = float(part.header.numbers("RescaleSlope", "PixelValueTransformationSequence", default=1)[0]) or 1.0
        intercept = float(part.header.numbers("RescaleIntercept", "PixelValueTransformationSequence", default=0)[0])
        values = frames[part.header.frame] * np.float32(slope) + np.float32(intercept)
        whole = slope.is_integer() and intercept.is_integer() and max(values.max(), -1 - values.min()) < 2**15
        yield values.astype(np.int16 if whole else np.float32, copy=False)


def _stored_frames(part: Slice) -> np.ndarray:
    """The pixels of the slice's file, indexed [frame, row, column]."""
    path = part.header.path
    shape = (part.header.integer("NumberOfFrames", 1), *part.size[::-1])
    check_size(path, shape[::-1])
    with reading(path, "DICOM", PYDICOM_ERRORS):
        dataset = pydicom.dcmread(path, force=True)  # again, so that the headers do not keep all the pixels
        # Old files do not name their transfer syntax.
        plain = uid.ImplicitVRLittleEndian if dataset.original_encoding[0] else uid.ExplicitVRLittleEndian
        syntax = dataset.file_meta.setdefault("TransferSyntaxUID", plain).value
        if syntax not in (*_CODECS, *uid.UncompressedTransferSyntaxes, uid.RLELossless):
            raise InputError(f"{path} is compressed in a way that is not read ({syntax}). Convert it to NIfTI or NRRD.")
        if not syntax.is_compressed and len(dataset.PixelData) < np.prod(shape) * dataset.BitsAllocated // 8:
            raise damaged(path, TOO_SHORT)
        if syntax not in _CODECS:
            return dataset.pixel_array.reshape(shape)
        coded = pydicom.encaps.generate_frames(dataset.PixelData, number_of_frames=shape[0])
        pixels = np.reshape([_CODECS[syntax](frame) for frame in coded], shape)
        unused_bits = 32 - dataset.BitsStored
        # The codecs do not know that the highest stored bit is a sign.
        return pixels.astype(np.int32) << unused_bits >> unused_bits if dataset.PixelRepresentation else pixels
