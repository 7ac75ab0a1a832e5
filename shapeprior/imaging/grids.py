"""The working grid: cubic voxels along the patient's axes, whatever the scan's own grid is."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import SimpleITK as sitk

from shapeprior.imaging.geometry import apply, index_range, index_to_lps, indices_where, place
from shapeprior.imaging.resampling import averaged, averaging, interpolate_points, warp
from shapeprior.threads import chunks

if TYPE_CHECKING:
    from vtkmodules.vtkCommonDataModel import vtkPolyData

MIRROR = np.array([-1.0, 1.0, 1.0])


@dataclass(frozen=True)
class Volume:
    """Values indexed [x, y, z]. Voxel `index` lies at `origin + spacing * index`, in LPS millimetres."""

    array: np.ndarray
    origin: np.ndarray
    spacing: float

    def __post_init__(self) -> None:
        if self.array.ndim != 3 or not self.array.size or self.origin.shape != (3,) or not self.spacing > 0:
            raise ValueError("a volume needs three axes and a positive spacing")

    @classmethod
    def covering(cls, low: np.ndarray, high: np.ndarray, spacing: float) -> Volume:
        """Zeros on a grid centred on a box."""
        shape = np.ceil((high - low) / spacing - 1e-3).astype(int) + 1
        return cls(np.zeros(shape, np.float32), (low + high - (shape - 1) * spacing) / 2, spacing)

    @property
    def shape(self) -> np.ndarray:
        return np.array(self.array.shape)

    @property
    def far_corner(self) -> np.ndarray:
        return self.position(self.shape - 1)

    def position(self, index: np.ndarray) -> np.ndarray:
        return self.origin + self.spacing * index

    def index(self, position: np.ndarray) -> np.ndarray:
        return (position - self.origin) / self.spacing

    def holding(self, array: np.ndarray) -> Volume:
        return replace(self, array=array)

    def positions(self, where: np.ndarray) -> np.ndarray:
        return self.position(indices_where(where))

    def bounds(self, where: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The corners of the box around some voxels."""
        ends = np.array([np.flatnonzero(where.any(axis=others))[[0, -1]] for others in ((1, 2), (0, 2), (0, 1))])
        return self.position(ends[:, 0]), self.position(ends[:, 1])

    def mirrored(self) -> Volume:
        """Reflected in the plane x = 0."""
        origin = np.array([-self.far_corner[0], *self.origin[1:]])
        return Volume(np.ascontiguousarray(self.array[::-1]), origin, self.spacing)

    def window(self, low: np.ndarray, high: np.ndarray, fill: float | None = None) -> Volume:
        """The part that covers a box. It ends with the volume, unless `fill` continues it."""
        start = np.floor(self.index(low) + 1e-3).astype(int)
        stop = np.ceil(self.index(high) - 1e-3).astype(int) + 1
        first = np.clip(start, 0, self.shape - 1)
        last = np.clip(stop, first + 1, self.shape)
        part = Volume(self.array[tuple(map(slice, first, last))].copy(), self.position(first), self.spacing)
        if fill is None:
            return part
        before, after = np.maximum(first - start, 0), np.maximum(stop - last, 0)
        padded = np.pad(part.array, np.transpose([before, after]), constant_values=fill)
        return Volume(padded, part.position(-before), self.spacing)

    def resampled(self, spacing: float, blur: float = 0.0) -> Volume:
        """On a coarser or finer grid with the same centre; each voxel averages over at least `blur` millimetres."""
        array = averaged(self._floats(), [averaging(count, self.spacing, spacing, blur) for count in self.shape])
        centre = (self.origin + self.far_corner) / 2
        return Volume(array, centre - (np.array(array.shape) - 1) * spacing / 2, spacing)

    def at(self, positions: np.ndarray) -> np.ndarray:
        """Interpolated at (n, 3) positions; beyond the grid, the nearest voxel."""
        return interpolate_points(self._floats(), np.ascontiguousarray(self.index(positions), np.float64))

    def on(self, grid: Volume, grid_to_self: np.ndarray | None = None, fill: float | None = None) -> Volume:
        """Interpolated on another grid, through a 4 x 4 map of positions."""
        between = np.eye(4) if grid_to_self is None else grid_to_self
        index_map = np.linalg.inv(self.index_to_lps) @ between @ grid.index_to_lps
        return grid.holding(warp(self._floats(), index_map, grid.array.shape, fill))

    @property
    def index_to_lps(self) -> np.ndarray:
        return affine(np.eye(3) * self.spacing, self.origin)

    def to_image(self) -> sitk.Image:
        array = self.array.astype(np.uint8) if self.array.dtype == bool else self.array
        image = sitk.GetImageFromArray(np.ascontiguousarray(array.T))
        image.SetSpacing([float(self.spacing)] * 3)
        image.SetOrigin(self.origin.tolist())
        return image

    def surface(self) -> vtkPolyData:
        """Where the values cross zero."""
        from shapeprior.imaging.surfaces import contour  # VTK is slow to import

        return contour(self.to_image())

    def _floats(self) -> np.ndarray:
        return np.ascontiguousarray(self.array, np.float32)


def affine(linear: np.ndarray, shift: np.ndarray) -> np.ndarray:
    matrix = np.eye(len(shift) + 1)
    matrix[:-1, :-1], matrix[:-1, -1] = linear, shift
    return matrix


def corners(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    return np.array(list(itertools.product(*zip(low, high, strict=True))), float)


def from_image(
    image: sitk.Image,
    spacing: float,
    prepare: Callable[[np.ndarray], np.ndarray] = np.asarray,
    fill: float = 0.0,
) -> Volume:
    """Average an image onto the working grid. `prepare` maps its values first, and `fill` lies beyond it.

    The grid is centred on the image, so the order of the image's voxels makes no difference.
    """
    voxels = sitk.GetArrayViewFromImage(image)
    steps = _rounded(image.GetSpacing()[::-1])
    weights = [averaging(count, step, spacing) for count, step in zip(voxels.shape, steps, strict=True)]
    cubic = averaged(voxels, weights, prepare).T

    middle = apply(index_to_lps(image), (np.array(image.GetSize()) - 1) / 2)
    centre = (middle / spacing).round(4) * spacing
    direction = np.reshape(image.GetDirection(), (3, 3)).round(6)
    half = (np.array(cubic.shape) - 1) * spacing / 2
    own = Volume(cubic, -half, spacing)
    reach = np.round(np.abs(direction) @ half / (spacing / 2)) * (spacing / 2)
    grid = Volume.covering(centre - reach, centre + reach, spacing)
    return own.on(grid, np.linalg.inv(affine(direction, centre)), fill)


def mask_from_field(field: Volume, reference: sitk.Image) -> sitk.Image:
    """The voxels of `reference` at which `field` is positive. Only those near the organ are visited."""
    mask = np.zeros(reference.GetSize()[::-1], np.uint8)
    if (field.array > 0).any():
        low, high = field.bounds(field.array > 0)
        to_lps = index_to_lps(reference)
        ends = index_range(corners(low - field.spacing, high + field.spacing), reference)
        start, stop = np.clip(ends, 0, reference.GetSize())[:, ::-1]
        part = mask[tuple(map(slice, start, stop))]
        index_map = np.linalg.inv(field.index_to_lps) @ to_lps @ affine(np.eye(3)[::-1], start[::-1])
        values = field._floats()
        for slab in chunks(len(part), 64):  # a fine scan's box would be large as floats
            shifted = index_map @ affine(np.eye(3), np.array([slab.start, 0, 0]))
            part[slab] = warp(values, shifted, part[slab].shape, -1.0) > 0
    image = sitk.GetImageFromArray(mask)
    image.CopyInformation(reference)
    return image


def mirrored_image(image: sitk.Image) -> sitk.Image:
    """The same voxels, reflected in the plane x = 0."""
    reflected = sitk.Image(image)
    place(reflected, np.diag([*MIRROR, 1]) @ index_to_lps(image))
    return reflected


def cropped_image(image: sitk.Image, low: np.ndarray, high: np.ndarray) -> sitk.Image:
    """The voxels that cover a box, or the nearest ones."""
    start, stop = index_range(corners(low, high), image)
    start = np.clip(start, 0, np.array(image.GetSize()) - 1)
    return sitk.RegionOfInterest(image, (np.clip(stop, start + 1, image.GetSize()) - start).tolist(), start.tolist())


def _rounded(values: tuple[float, ...]) -> list[float]:
    """Readers disagree about a header's last digits, which must not tip a rounding further on."""
    return [float(f"{value:.6g}") for value in values]
