"""Reading the organ out of a label map, a Slicer segmentation or a mesh."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from shapeprior.errors import InputError, Parameter
from shapeprior.formatting import list_some
from shapeprior.geometry.masks import grid_around, mask_from_array, mask_on_grid
from shapeprior.geometry.voxels import Box, bounding_box
from shapeprior.io.formats import MESH_EXTENSIONS, extension
from shapeprior.io.reading import describe, read_frames
from shapeprior.io.segments import Segment, read_segments
from shapeprior.io.terminology import Label

MOST_PARTS = 4  # values that touch are one organ up to this number, and an atlas beyond it
_MOST_VALUES = 1500  # more than any atlas has
_MOST_LISTED = 300
_STRAY = 0.01  # of the labelled voxels: a value this rare is a slip, not a structure
_WHOLE_NUMBER = 1e-2  # scaled integers come back from a file nearly whole
_FEWEST_GREYS = 20  # up to this many values are always taken for labels
_GREY_CHANGES = 0.65  # of a value's voxels differ from the voxel before them, at least, where the values are greys
_NEAR_FULL_HEIGHT = 0.06  # of a blurred mask's height
_SMALLEST_PLATEAU = 0.35  # of a blurred mask's inside is near its full height; a scan has no such plateau
_OVERSHOOT = 1.5  # times a mask's height, which interpolation does not exceed


@dataclass(frozen=True)
class LabelMap:
    """The values of a label file, cropped to those that are not zero."""

    name: str
    grid: sitk.Image
    box: Box
    layers: list[np.ndarray]
    structures: list[Segment]

    @classmethod
    def read(cls, source: str | Path | sitk.Image, name: str) -> "LabelMap":
        frames = read_frames(source)
        if not frames.has_spacing:
            raise InputError(f"{name} does not give its voxel size. Save it as NRRD or NIfTI with its voxel size.")
        whole = [sitk.GetArrayViewFromImage(frame) for frame in frames.images]
        box = bounding_box(whole[0] if len(whole) == 1 else np.logical_or.reduce(whole))
        # Copied, because before SimpleITK 2.6 a view does not keep its image alive.
        layers, values = zip(*(_whole_numbers(layer[box].copy(), name) for layer in whole), strict=True)
        if not any(values):
            raise InputError(f"{name} is empty: no voxel is labelled.")
        if len(layers) > 1 and not frames.segment_fields:
            raise InputError(f"{name} holds {len(layers)} volumes, and a label must be one. Save the organ's alone.")
        structures = read_segments(frames.segment_fields, values)
        if len(structures) > 1 and layers[0].size == whole[0].size and not frames.segment_fields and layers[0].all():
            raise InputError(f"{name} has no background, which a label marks with 0. Is it a scan?")
        return cls(name, frames.images[0], box, list(layers), structures)

    @property
    def is_binary(self) -> bool:
        """Whether its one value says only "inside", and names no structure of an atlas."""
        return len(self.structures) == 1 and self.structures[0].value in (1, 255)

    def choose(self, label: Label) -> list[Segment]:
        wanted = label_parts(label)
        listing = list_some(self.structures, _MOST_LISTED)
        if not wanted:
            if len(self.structures) > MOST_PARTS or not self._all_touch():
                raise InputError(
                    f"{self.name} marks separate structures. Choose the organ with ",
                    Parameter("label"),
                    f": {listing}.",
                )
            return self.structures
        matches = [self._matching(part) for part in wanted]
        # A case may lack one of the organ's values, as a liver with no tumour does. A missing name is a slip.
        missing = [str(part) for part, match in zip(wanted, matches, strict=True) if not match]
        if not any(matches) or not all(part.isdecimal() for part in missing):
            raise InputError(f"{self.name} has no label {' or '.join(missing)}. It has: {listing}.")
        return [structure for match in matches for structure in match]

    def cropped_mask(self, structures: list[Segment]) -> sitk.Image:
        inside = np.logical_or.reduce([self.layers[part.layer] == part.value for part in structures])
        if not inside.any():
            raise InputError(f"{self.name}: the segment {' and '.join(map(str, structures))} is empty.")
        return mask_from_array(inside, self.grid, tuple(side.start for side in self.box))

    def _matching(self, part: int | str) -> list[Segment]:
        named = [s for s in self.structures if s.name.casefold() == str(part).strip().casefold()]
        if named and isinstance(part, str):
            return named
        numbered = [s for s in self.structures if str(s.value) == str(part).strip()]
        if len(numbered) > 1:
            names = " and ".join(map(str, numbered))
            raise InputError(f"{self.name} gives the value {part} to {names}, in different layers. Choose by name.")
        return numbered

    def _all_touch(self) -> bool:
        parts = [self.layers[structure.layer] == structure.value for structure in self.structures]
        sizes = [np.count_nonzero(part) for part in parts]
        joined, *apart = [part for part, size in zip(parts, sizes, strict=True) if size >= _STRAY * sum(sizes)]
        while (index := next((i for i, part in enumerate(apart) if _touch(joined, part)), None)) is not None:
            joined = joined | apart.pop(index)
        return not apart


def read_mask(source: Any, label: Label = None) -> sitk.Image:
    """Read the organ as it was drawn, without cleaning it.

    Parameters
    ----------
    source : path, SimpleITK.Image or vtkPolyData
        A label map, a Slicer segmentation or a closed mesh in LPS mm.
    label : int, str or a sequence of them, optional
        Values or segments' names. Without it every value is the organ, unless the values mark separate structures.

    Returns
    -------
    SimpleITK.Image
        0 and 1, on the label map's grid or, for a mesh, on one fine enough for it.
    """
    name = describe(source, "The label")
    if is_mesh(source):
        return voxelise(source, name)
    labels = LabelMap.read(source, name)
    return mask_on_grid(labels.cropped_mask(labels.choose(label)), labels.grid)


def is_mesh(source: Any) -> bool:
    return extension(source) in MESH_EXTENSIONS if isinstance(source, str | Path) else hasattr(source, "GetPolys")


def voxelise(source: Any, name: str, lattice: sitk.Image | None = None) -> sitk.Image:
    """A mesh's inside, on a grid around it that continues the lattice's if one is given."""
    from shapeprior.geometry.surfaces import points_of, surface_to_mask
    from shapeprior.io.meshes import read_surface  # VTK is slow to import

    surface = read_surface(source)
    mask = surface_to_mask(
        surface, None if lattice is None else grid_around(points_of(surface), lattice, name), name=name
    )
    if not sitk.GetArrayViewFromImage(mask).any():
        raise InputError(f"{name} encloses no voxel.")
    return mask


def label_parts(label: Label) -> list[int | str]:
    parts = (
        [] if label is None else [label] if isinstance(label, str) else np.array(label, dtype=object, ndmin=1).tolist()
    )
    return [int(part) if isinstance(part, float) and part.is_integer() else part for part in parts]


def _touch(one: np.ndarray, other: np.ndarray) -> bool:
    pairs = ((one.swapaxes(0, axis), other.swapaxes(0, axis)) for axis in range(3))
    return bool((one & other).any()) or any((a[1:] & b[:-1]).any() or (a[:-1] & b[1:]).any() for a, b in pairs)


def _whole_numbers(layer: np.ndarray, name: str) -> tuple[np.ndarray, list[int]]:
    """The layer as whole numbers, and those that are not zero. A blurred mask is cut at half its height."""
    if layer.dtype.kind == "f":
        layer = np.nan_to_num(layer, nan=0, posinf=0, neginf=0)
        rounded = np.rint(layer)
        if np.abs(layer - rounded).max() > _WHOLE_NUMBER:
            return _sharpened(layer, 1 if layer.max() < _OVERSHOOT else 255, name)
        layer = rounded
    voxels = layer.ravel()
    run_starts = np.append(voxels[0], voxels[1:][voxels[1:] != voxels[:-1]])  # far fewer to sort than the voxels
    values = np.setdiff1d(run_starts, [0])
    if len(values) > _MOST_VALUES or (len(values) > _FEWEST_GREYS and _are_greys(layer)):
        return _sharpened(layer, 255, name)
    return layer, [int(value) for value in values]


def _are_greys(layer: np.ndarray) -> bool:
    """Whether most values last for a single voxel along a row. An atlas's fill whole regions."""
    rows = layer.reshape(-1, layer.shape[-1])[:: 1 + layer.size // 2**21]
    _, value = np.unique(rows[:, 1:].ravel(), return_inverse=True)
    changes = np.bincount(value, (rows[:, 1:] != rows[:, :-1]).ravel())
    return bool(value.size and np.median(changes / np.bincount(value)) > _GREY_CHANGES)


def _sharpened(layer: np.ndarray, height: int, name: str) -> tuple[np.ndarray, list[int]]:
    inside = layer >= height / 2
    sure = np.count_nonzero(np.abs(layer - np.float32(height)) <= _NEAR_FULL_HEIGHT * height)
    if layer.max() > _OVERSHOOT * height or not sure or sure < _SMALLEST_PLATEAU * np.count_nonzero(inside):
        raise InputError(
            f"{name} holds grey values from {layer.min():.4g} to {layer.max():.4g}, and not labels. "
            "Is it a scan, or were several labels resampled with interpolation?"
        )
    return inside, [1]
