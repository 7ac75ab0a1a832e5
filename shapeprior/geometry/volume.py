"""Values on a working grid: cubic voxels along the patient's axes, whatever the scan's own grid is."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from shapeprior.geometry.affines import affine
from shapeprior.geometry.resampling import average, averaging_weights, interpolate_points, warp
from shapeprior.geometry.voxels import bounding_box, indices_where

if TYPE_CHECKING:
    from vtkmodules.vtkCommonDataModel import vtkPolyData

_ROUNDING = 1e-3  # voxels; a box that ends on a voxel must not gain another by rounding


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
