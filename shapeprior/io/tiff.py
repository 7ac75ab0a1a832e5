"""TIFF stacks, as one file or as a folder of slices. They have no voxel size."""

import re
import struct
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from shapeprior.errors import InputError
from shapeprior.io.integrity import check_size, damaged, reading
from shapeprior.io.native import plain_name
from shapeprior.io.volumes import Volumes, flat_error, frames_from_array, open_with_itk

_BIG_TIFF = 43


def read_tiff(path: Path) -> Volumes:
    return _stack(_read_pages(path), path)


def read_tiff_slices(folder: Path, files: Sequence[Path]) -> Volumes:
    """The slices in the order of the last number in their names."""
    numbers = [int(re.findall(r"\d+", "0 " + file.stem)[-1]) for file in files]
    steps = np.diff(sorted(numbers))
    if len(set(steps)) > 1 or not steps.all():
        at = sorted(numbers)[int(np.argmax(steps) if steps.all() else np.argmin(steps))]
        raise InputError(f"{folder}: the numbers of the TIFF slices skip or repeat after {at}.")
    ordered = [file for _, file in sorted(zip(numbers, files, strict=True))]
    first = _read_pages(ordered[0])
    check_size(folder, (*first.shape[:0:-1], len(files)))
    voxels = np.empty((len(files), *first.shape[1:]), first.dtype)
    for index, file in enumerate(ordered):
        page = _read_pages(file)
        if page.shape != (1, *first.shape[1:]) or page.dtype != first.dtype:
            raise InputError(f"{file} is not one slice of the same size and type as the others in its folder.")
        voxels[index] = page[0]
    return _stack(voxels, folder)


def is_single_slice(path: Path) -> bool:
    try:
        with reading(path, "TIFF"):
            return _count_pages(path) == 1
    except InputError:
        return False  # reported when it is read


def _stack(voxels: np.ndarray, path: Path) -> Volumes:
    if len(voxels) == 1:
        raise flat_error(path)
    return Volumes(frames_from_array(voxels[None], np.eye(4), path), has_spacing=False)


def _read_pages(path: Path) -> np.ndarray:
    with reading(path, "TIFF"):
        _count_pages(path)
        with plain_name(path, path.suffix) as name:
            image = open_with_itk(name, "TIFFImageIO", path).Execute()
    voxels = sitk.GetArrayFromImage(image).reshape(
        -1, image.GetHeight(), image.GetWidth(), image.GetNumberOfComponentsPerPixel()
    )
    if voxels.shape[-1] >= 3 and (voxels[..., 1:3] != voxels[..., :1]).any():
        raise InputError(f"{path} is in colour, and grey values are needed.")
    return voxels[..., 0]


def _count_pages(path: Path) -> int:
    """Follow the chain of pages to its end. ITK stops at a broken link and returns the pages before it."""
    with open(path, "rb") as file:
        order = {b"II": "<", b"MM": ">"}[file.read(2)]

        def read(code: str) -> int:
            return struct.unpack(order + code, file.read(struct.calcsize(order + code)))[0]

        count, link, entry_length, first_link = ("Q", "Q", 20, 8) if read("H") == _BIG_TIFF else ("H", "I", 12, 4)
        file.seek(first_link)
        pages: set[int] = set()
        while page := read(link):
            if page in pages:
                raise damaged(path, "its pages run in a circle")
            pages.add(page)
            file.seek(page)
            file.seek(read(count) * entry_length, 1)
        return len(pages)
