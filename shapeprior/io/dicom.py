"""Reading a DICOM series as an image with perpendicular axes and even spacing."""

import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pydicom
import SimpleITK as sitk

from shapeprior.io.dicom_series import Series, Slice, choose_series
from shapeprior.io.gaps import mark_gaps
from shapeprior.io.integrity import check_size, damaged, reading
from shapeprior.io.native import scratch_folder
from shapeprior.io.volumes import check_matrix, frames_from_array

_NEGLIGIBLE = 0.05  # voxels by which a slice may lie off the grid: positions are rounded when they are stored
_GAP = 1.5  # times the step around it
_FINEST_STEP = 0.25  # of the usual one, where slabs of a scan nearly meet


def read_dicom(path: Path, number: int | None) -> sitk.Image:
    """Slices on a regular grid keep their values. Tilted or uneven ones are interpolated onto such a grid."""
    with reading(path, "DICOM"), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # pydicom remarks on every departure from the standard
        return _assemble(choose_series(path, number), path)


def _assemble(series: Series, path: Path) -> sitk.Image:
    first = series[0]
    normal = np.cross(*first.axes) / np.linalg.norm(np.cross(*first.axes))
    positions = np.array([part.position for part in series])
    heights = positions @ normal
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
    width, height = (np.ceil(offsets.max(axis=0)[:2]).astype(int) + (first.tag("Columns"), first.tag("Rows"))).tolist()
    check_size(path, (width, height, count))

    voxels = _interpolate(_planes(series), offsets, (count, height, width))
    (image,) = frames_from_array(voxels[None], matrix, path)
    mark_gaps(image, [(heights[index], heights[index + 1]) for index in _gaps(series, np.diff(heights))])
    return image


def _regular_step(steps: np.ndarray) -> float:
    finest = max(steps.min(), _FINEST_STEP * np.median(steps))
    alike = steps[(steps >= finest) & (steps < 1.2 * finest)]
    return float(alike.mean() if alike.size else finest)


def _gaps(series: Series, steps: np.ndarray) -> np.ndarray:
    """The steps that are long because slices are missing, and not because the scan changed its spacing."""
    neighbours = np.pad(steps, 1)
    lone = steps > _GAP * np.maximum(neighbours[:-2], neighbours[2:])
    skips = np.abs(np.diff([part.order[0] for part in series]))
    return np.flatnonzero(lone | ((skips > max(skips.min(), 1)) & (steps > _GAP * _regular_step(steps))))


def _interpolate(planes: Iterator[np.ndarray], offsets: np.ndarray, shape: tuple[int, int, int]) -> np.ndarray:
    """Lay each plane at its offset (x, y, z), and fill the slices between two planes linearly."""
    voxels = np.empty(0)
    below, below_z = np.empty(0), -1.0
    for plane, (x, y, z) in zip(planes, offsets, strict=True):
        if not voxels.size:
            voxels = np.empty(shape, plane.dtype)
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
    from scipy import ndimage

    return ndimage.affine_transform(
        plane, np.ones(2), (-y, -x), shape, np.float32, order=1, mode="grid-constant", cval=float(plane.min())
    )


def _planes(series: Series) -> Iterator[np.ndarray]:
    """The slices' pixels in real units, such as Hounsfield's."""
    file, frames = None, np.empty(0)
    for part in series:
        if part.path != file:
            file, frames = part.path, _stored_frames(part)
        slope, intercept = (
            part.tag(f"Rescale{key}", "PixelValueTransformationSequence") for key in ("Slope", "Intercept")
        )
        slope, intercept = float(slope or 1), float(intercept or 0)
        values = frames[part.frame] * np.float32(slope) + np.float32(intercept)
        whole = slope.is_integer() and intercept.is_integer() and max(values.max(), -1 - values.min()) < 2**15
        yield values.astype(np.int16 if whole else np.float32, copy=False)


def _stored_frames(part: Slice) -> np.ndarray:
    shape = int(part.tag("NumberOfFrames") or 1), part.tag("Rows"), part.tag("Columns")
    check_size(part.path, shape[::-1])
    with reading(part.path, "DICOM"):
        dataset = pydicom.dcmread(part.path, force=True)
        syntax = dataset.file_meta.setdefault("TransferSyntaxUID", _syntax_of_old_file(dataset)).value
        if not syntax.is_compressed:
            if len(dataset.PixelData) < np.prod(shape) * dataset.BitsAllocated // 8:
                raise damaged(part.path, "it is shorter than its header says")
            return dataset.pixel_array.reshape(shape)
        return _decompress(dataset).reshape(shape)


def _syntax_of_old_file(dataset: pydicom.Dataset) -> str:
    implicit, _ = dataset.original_encoding
    return pydicom.uid.ImplicitVRLittleEndian if implicit else pydicom.uid.ExplicitVRLittleEndian


def _decompress(dataset: pydicom.Dataset) -> np.ndarray:
    """ITK has the JPEG codecs that pydicom lacks. It gets the pixels alone, lest it rescale or invert them."""
    pixels = pydicom.Dataset()
    for keyword in ("Rows", "Columns", "BitsAllocated", "BitsStored", "HighBit", "PixelRepresentation", "PixelData"):
        pixels.add(dataset[keyword])
    pixels.NumberOfFrames = dataset.get("NumberOfFrames") or 1
    pixels.SamplesPerPixel, pixels.PhotometricInterpretation = 1, "MONOCHROME2"
    pixels.SOPClassUID = pydicom.uid.MultiFrameGrayscaleWordSecondaryCaptureImageStorage
    pixels.SOPInstanceUID = pydicom.uid.generate_uid()
    pixels.file_meta = pydicom.FileMetaDataset()
    pixels.file_meta.TransferSyntaxUID = dataset.file_meta.TransferSyntaxUID
    with scratch_folder() as folder:
        pixels.save_as(folder / "pixels.dcm", enforce_file_format=True)
        return sitk.GetArrayFromImage(sitk.ReadImage(str(folder / "pixels.dcm"), imageIO="GDCMImageIO"))
