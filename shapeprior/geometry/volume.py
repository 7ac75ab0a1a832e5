"""The working grid: cubic voxels along the patient's axes, and the way to it from a scan's own grid and back."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import SimpleITK as sitk

from shapeprior.geometry.affines import affine, box_corners
from shapeprior.geometry.grids import centre_of, index_range, index_to_lps
from shapeprior.geometry.masks import mask_from_array
from shapeprior.geometry.resampling import average, averaging_weights, interpolate_points, sharpening_weights, warp
from shapeprior.geometry.voxels import bounding_box, indices_where
from shapeprior.threads import chunks

if TYPE_CHECKING:
    from vtkmodules.vtkCommonDataModel import vtkPolyData

_ROUNDING = 1e-3  # voxels; a box that ends on a voxel must not gain another by rounding
_SLAB = 64  # slices drawn at a time, since a fine scan's whole box would be large as floats
_OCCUPIED = 0.25  # of a voxel; less than this does not widen a mask's box


@dataclass(frozen=True)
class Volume:
    """A 3D array with its place in the patient. Every method returns a new volume.

    Attributes
    ----------
    array : ndarray
        Indexed [x, y, z], unlike SimpleITK's arrays.
    origin : ndarray (3,)
        The centre of voxel [0, 0, 0], in LPS mm.
    spacing : float
        The side of a voxel, in mm.
    """

    array: np.ndarray
    origin: np.ndarray
    spacing: float

    @classmethod
    def covering(cls, low: np.ndarray, high: np.ndarray, spacing: float) -> Volume:
        """Zeros on a grid that is centred on the box between two positions."""
        shape = np.ceil((high - low) / spacing - _ROUNDING).astype(int) + 1
        return cls(np.zeros(shape, np.float32), (low + high - (shape - 1) * spacing) / 2, spacing)

    @property
    def shape(self) -> np.ndarray:
        return np.array(self.array.shape)

    @property
    def far_corner(self) -> np.ndarray:
        """The position of the last voxel."""
        return self.position(self.shape - 1)

    @property
    def index_to_lps(self) -> np.ndarray:
        return affine(np.eye(3) * self.spacing, self.origin)

    def position(self, index: np.ndarray) -> np.ndarray:
        return self.origin + self.spacing * index

    def index(self, position: np.ndarray) -> np.ndarray:
        return (position - self.origin) / self.spacing

    def nearest_voxels(self, positions: np.ndarray) -> tuple[np.ndarray, ...]:
        """An index into the array that picks the voxel nearest to each position."""
        return tuple(np.clip(np.round(self.index(positions)).astype(int), 0, self.shape - 1).T)

    def positions(self, where: np.ndarray) -> np.ndarray:
        """The (n, 3) positions of the voxels that are true in `where`."""
        return self.position(indices_where(where))

    def distances_to(self, point: np.ndarray) -> np.ndarray:
        """Each voxel's distance from a position, in mm."""
        everywhere = self.positions(np.ones(self.array.shape, bool))
        return np.linalg.norm(everywhere - point, axis=1).reshape(self.array.shape)

    def bounds(self, where: np.ndarray) -> np.ndarray:
        """The lowest and the highest corner, (2, 3), of the box around the voxels that are true in `where`."""
        return self.position(np.transpose([(side.start, side.stop - 1) for side in bounding_box(where)]))

    def with_array(self, array: np.ndarray) -> Volume:
        """Other values on the same grid."""
        return replace(self, array=array)

    def mirrored(self) -> Volume:
        """Reflected in the plane x = 0."""
        origin = np.array([-self.far_corner[0], *self.origin[1:]])
        return Volume(np.ascontiguousarray(self.array[::-1]), origin, self.spacing)

    def crop(self, low: np.ndarray, high: np.ndarray, fill: float | None = None) -> Volume:
        """The part that covers the box between two positions. It ends with the volume, unless `fill` pads it."""
        start = np.floor(self.index(low) + _ROUNDING).astype(int)
        stop = np.ceil(self.index(high) - _ROUNDING).astype(int) + 1
        first = np.clip(start, 0, self.shape - 1)
        last = np.clip(stop, first + 1, self.shape)
        part = Volume(self.array[tuple(map(slice, first, last))].copy(), self.position(first), self.spacing)
        if fill is None:
            return part
        before, after = np.maximum(first - start, 0), np.maximum(stop - last, 0)
        padded = np.pad(part.array, np.transpose([before, after]), constant_values=fill)
        return Volume(padded, part.position(-before), self.spacing)

    def resample(self, spacing: float, blur: float = 0.0) -> Volume:
        """On a coarser or finer grid with the same centre. Each voxel averages over at least `blur` mm."""
        array = average(self.array, [averaging_weights(count, self.spacing, spacing, blur) for count in self.shape])
        centre = (self.origin + self.far_corner) / 2
        return Volume(array, centre - (np.array(array.shape) - 1) * spacing / 2, spacing)

    def interpolate(self, positions: np.ndarray) -> np.ndarray:
        """Trilinear values at (n, 3) positions. Beyond the grid, those of the nearest voxel."""
        values = np.ascontiguousarray(self.array, np.float32)
        return interpolate_points(values, np.ascontiguousarray(self.index(positions), np.float64))

    def resample_to(self, grid: Volume, grid_to_self: np.ndarray | None = None, fill: float | None = None) -> Volume:
        """Trilinear values on another grid, through a 4 x 4 map of positions. `fill` lies beyond this one."""
        between = np.eye(4) if grid_to_self is None else grid_to_self
        index_map = np.linalg.inv(self.index_to_lps) @ between @ grid.index_to_lps
        return grid.with_array(warp(self.array, index_map, grid.array.shape, fill))

    def surface(self) -> vtkPolyData:
        """The closed surface on which the values cross zero."""
        from shapeprior.geometry.surfaces import contour  # VTK is slow to import

        return contour(self.array.T, self.index_to_lps)


def to_working_grid(
    image: sitk.Image, spacing: float, prepare: Callable[[np.ndarray], np.ndarray] = np.asarray, fill: float = 0.0
) -> Volume:
    """Average an image onto cubic voxels along the patient's axes.

    The grid is centred on the image, so the order of the image's voxels makes no difference.

    Parameters
    ----------
    image : SimpleITK.Image
    spacing : float
        The side of a working voxel, in mm.
    prepare : callable
        Maps the image's values, slab by slab, before they are averaged.
    fill : float
        The value of working voxels beyond an oblique image.
    """
    # Readers disagree about a header's last digits, so those are rounded away before they can tip a rounding.
    steps = [float(f"{step:.6g}") for step in image.GetSpacing()[::-1]]
    centre = (centre_of(image) / spacing).round(4) * spacing
    direction = np.reshape(image.GetDirection(), (3, 3)).round(6)

    voxels = sitk.GetArrayViewFromImage(image)
    weights = [averaging_weights(count, step, spacing) for count, step in zip(voxels.shape, steps, strict=True)]
    cubic = _sharpened_where_oblique(average(voxels, weights, prepare), direction).T
    half = (np.array(cubic.shape) - 1) * spacing / 2
    reach = np.round(np.abs(direction) @ half / (spacing / 2)) * (spacing / 2)
    grid = Volume.covering(centre - reach, centre + reach, spacing)
    return Volume(cubic, -half, spacing).resample_to(grid, np.linalg.inv(affine(direction, centre)), fill)


def occupancy(mask: sitk.Image, spacing: float, margin: float = 0.0) -> Volume:
    """The share of each working voxel that a mask fills, in a box `margin` mm wider than the mask."""
    shares = to_working_grid(mask, spacing)
    low, high = shares.bounds(shares.array >= min(_OCCUPIED, shares.array.max()))
    reach = margin + 2 * spacing
    return shares.crop(low - reach, high + reach, fill=0.0)


def mask_from_field(field: Volume, reference: sitk.Image) -> sitk.Image:
    """The voxels of `reference` at which `field` is positive. Only those near the organ are visited."""
    mask = np.zeros(reference.GetSize()[::-1], bool)
    low, high = field.bounds(field.array > 0)
    ends = index_range(box_corners(low - field.spacing, high + field.spacing), reference)
    start, stop = np.clip(ends, 0, reference.GetSize())[:, ::-1]
    part = mask[tuple(map(slice, start, stop))]
    part_to_field = np.linalg.inv(field.index_to_lps) @ index_to_lps(reference) @ affine(np.eye(3)[::-1], start[::-1])
    for slab in chunks(len(part), _SLAB):
        slab_to_field = part_to_field @ affine(np.eye(3), np.array([slab.start, 0, 0]))
        part[slab] = warp(field.array, slab_to_field, part[slab].shape, -1.0) > 0
    return mask_from_array(mask, reference)


def _sharpened_where_oblique(voxels: np.ndarray, direction: np.ndarray) -> np.ndarray:
    """Prepares cubic voxels [z, y, x] for being turned. The blur of that would shrink a small organ's outline."""
    # An axis is oblique if it drifts by over half a voxel across the scan.
    drifts = np.sqrt(np.abs(1 - (direction**2).max(axis=0)))[::-1] * max(voxels.shape)
    if drifts.max() < 0.5:
        return voxels
    weights = [
        sharpening_weights(count) if drift >= 0.5 else np.eye(count, dtype=np.float32)
        for count, drift in zip(voxels.shape, drifts, strict=True)
    ]
    sharp = np.clip(average(voxels, weights), np.fmin.reduce(voxels, None), np.fmax.reduce(voxels, None))
    return np.where(np.isnan(sharp), voxels, sharp)  # a missing voxel does not take its neighbours with it
