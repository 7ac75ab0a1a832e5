"""Signed distance maps on the working grid. Distances are in millimetres, and positive inside."""

import numpy as np
from scipy import ndimage

from shapeprior.geometry.volume import Volume
from shapeprior.geometry.voxels import fill_cavities, indices_where, largest_component

_NEAREST_CROSSING = 1e-3  # voxels; keeps the inverse distances finite


def signed_distance(field: Volume, level: float = 0.5) -> Volume:
    """The distance to the surface on which `field` crosses `level`, located to a fraction of a voxel."""
    values = field.array.astype(np.float32) - np.float32(level)
    inside = values > 0
    towards = _inverse_crossings(values)
    rim = np.asarray(towards.any(0))
    if not rim.any():
        far = np.float32(field.spacing * sum(rim.shape))
        return field.with_array(np.where(inside, far, -far))

    # The crossings along the three axes span a plane, whose nearest point stands for the surface at that voxel.
    steps = towards[:, rim]
    on_surface = np.zeros_like(towards)
    on_surface[:, rim] = np.array(np.nonzero(rim)) + steps / (steps**2).sum(0)
    nearest_rim = np.arange(rim.size).reshape(rim.shape)[nearest_indices(rim)]
    grid: tuple[np.ndarray, ...] = np.indices(rim.shape, np.float32, sparse=True)
    squared = sum(
        (coordinate.ravel()[nearest_rim] - own) ** 2 for coordinate, own in zip(on_surface, grid, strict=True)
    )
    distance = np.sqrt(squared)
    return field.with_array(np.where(inside, distance, -distance) * np.float32(field.spacing))


def nearest_indices(chosen: np.ndarray) -> tuple[np.ndarray, ...]:
    """An index that gives each voxel the value of the nearest chosen one."""
    return tuple(ndimage.distance_transform_edt(~chosen, return_distances=False, return_indices=True))


def as_one_solid(field: Volume) -> Volume:
    """A field that is positive inside, without its islands and cavities."""
    solid = fill_cavities(largest_component(field.array > 0))
    return field.with_array(np.where(solid == (field.array > 0), field.array, np.where(solid, 1, -1) * field.spacing))


def _inverse_crossings(values: np.ndarray) -> np.ndarray:
    """For each axis and voxel, 1 / the signed distance in voxels to an adjacent zero crossing, or 0 for none."""
    towards = np.zeros((3, *values.shape), np.float32)
    for axis in range(3):
        along, inverse = np.moveaxis(values, axis, 0), np.moveaxis(towards[axis], axis, 0)
        lower = tuple(indices_where(np.diff(along > 0, axis=0)).T)
        upper = (lower[0] + 1, *lower[1:])
        fraction = np.clip(along[lower] / (along[lower] - along[upper]), _NEAREST_CROSSING, 1 - _NEAREST_CROSSING)
        inverse[lower] = 1 / fraction
        inverse[upper] = np.where(inverse[upper] > 1 / (1 - fraction), inverse[upper], -1 / (1 - fraction))
    return towards
