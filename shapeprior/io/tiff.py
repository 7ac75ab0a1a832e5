"""TIFF stacks, as one file or as a folder of slices, through tifffile. They have no voxel size."""

import logging
import re
import struct
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import imagecodecs  # noqa: F401  (without it, tifffile fails on LZW as it does on damage)
import numpy as np
import tifffile

from shapeprior.errors import InputError
from shapeprior.io.damage import TOO_SHORT, check_size, damaged, reading
from shapeprior.io.frames import Frames, images_from_array

_ERRORS = (ValueError, struct.error, RuntimeError, OSError, TypeError, LookupError, ArithmeticError)
_BOTTOM_UP = 4  # the value of the tag Orientation

logging.getLogger("tifffile").setLevel(logging.CRITICAL)  # it would print what our message says


def read_tiff(path: Path) -> Frames:
    return Frames(images_from_array(_read_pages(path), np.eye(4), path), has_spacing=False)


def read_tiff_slices(folder: Path, files: Sequence[Path]) -> Frames:
    """The slices in the order of the last number in their names."""
    numbered = sorted((int(re.findall(r"\d+", "0 " + file.stem)[-1]), file) for file in files)
    steps = np.diff([number for number, _ in numbered])
    if len(set(steps)) > 1 or not steps.all():
        at, _ = numbered[int(np.argmax(steps) if steps.all() else np.argmin(steps))]
        raise InputError(f"{folder}: the numbers of the TIFF slices skip or repeat after {at}.")
    first = _read_pages(numbered[0][1])[0]
    check_size(folder, (*first.shape[::-1], len(files)))
    voxels = np.empty((len(files), *first.shape), first.dtype)
    for index, (_, file) in enumerate(numbered):
        pages = _read_pages(file)
        if pages.shape != (1, *first.shape) or pages.dtype != first.dtype:
            raise InputError(f"{file} is not one slice of the same size and type as the others in its folder.")
        voxels[index] = pages[0]
    return Frames(images_from_array(voxels, np.eye(4), folder), has_spacing=False)


def is_single_slice(path: Path) -> bool:
    # Damage is reported when the file is read.
    with suppress(InputError), reading(path, "TIFF", _ERRORS), tifffile.TiffFile(path) as tiff:
        return len(tiff.pages) == 1
    return False


def _read_pages(path: Path) -> np.ndarray:
    """Grey values, indexed [page, y, x]."""
    with reading(path, "TIFF", _ERRORS), tifffile.TiffFile(path) as tiff:
        # tifffile returns the pages before a broken link, and zeros for strips that are missing.
        pages = [
            page for page in (tiff.pages[index].aspage() for index in range(len(tiff.pages))) if not page.is_reduced
        ]
        tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
        if tiff.filehandle.read(tiff.tiff.offsetsize) != bytes(tiff.tiff.offsetsize):
            raise damaged(path, "it ends before its last page")
        first = pages[0]
        check_size(path, (first.imagewidth, first.imagelength, len(pages) * first.samplesperpixel))
        for page in pages:
            ends = np.add(page.dataoffsets, page.databytecounts)
            if len(ends) < np.prod(page.chunked) or ends.max() > tiff.filehandle.size:
                raise damaged(path, TOO_SHORT)
            if page.shape != first.shape or page.dtype != first.dtype:
                raise InputError(f"{path} holds pages of different sizes or types.")
        pixels = tiff.asarray(key=[page.index for page in pages]).reshape(len(pages), *first.shape)
    if "S" in first.axes:
        samples = np.moveaxis(pixels, 1 + first.axes.index("S"), 0)
        if len(samples) >= 3 and (samples[1:3] != samples[0]).any():
            raise InputError(f"{path} is in colour, and grey values are needed.")
        pixels = samples[0]
    pixels = pixels.astype({"bool": np.uint8, "float16": np.float32}.get(pixels.dtype.name, pixels.dtype), copy=False)
    return pixels[:, ::-1] if first.tags.valueof("Orientation") == _BOTTOM_UP else pixels
