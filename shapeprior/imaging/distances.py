"""Signed distance maps and connected pieces on the working grid. Distances are positive inside."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from shapeprior.imaging.geometry import indices_where
from shapeprior.imaging.grids import Volume, from_image


@dataclass(frozen=True)
class Shape:
    """A training shape: one whole organ, under the name by which messages call it."""

    name: str
    mask: sitk.Image


def occupancy(mask: sitk.Image, spacing: float, margin: float = 0.0) -> Volume:
    """The share of each working voxel that a mask fills, in a box `margin` millimetres wider than the mask."""
    filled = from_image(mask, spacing)
    low, high = filled.bounds(filled.array >= min(0.25, filled.array.max()))
    reach = margin + 2 * spacing
    return filled.window(low - reach, high + reach, fill=0.0)


def signed_distance(field: Volume, level: float = 0.5) -> Volume:
    """Millimetres to the surface at which `field` crosses `level`, located between voxels."""
    values = field.array.astype(np.float32) - np.float32(level)
    inside = values > 0
    # Towards the surface along each axis, as 1 / the distance at which it is crossed.
    towards = np.zeros((3, *values.shape), np.float32)
    for axis in range(3):
        along, inverse = np.moveaxis(values, axis, 0), np.moveaxis(towards[axis], axis, 0)
        crossed = np.diff(np.moveaxis(inside, axis, 0), axis=0)
        lower = tuple(indices_where(crossed).T)
        upper = (lower[0] + 1, *lower[1:])
        fraction = np.clip(along[lower] / (along[lower] - along[upper]), 1e-3, 1 - 1e-3)
        inverse[lower] = 1 / fraction
        inverse[upper] = np.where(inverse[upper] > 1 / (1 - fraction), inverse[upper], -1 / (1 - fraction))
    rim = towards.any(0)
    if not rim.any():
        return field.holding(np.where(inside, 1, -1).astype(np.float32) * np.float32(field.spacing * sum(rim.shape)))
    steps = towards[:, rim]
    towards[:, rim] = np.array(np.nonzero(rim)) + steps / (steps**2).sum(0)  # now the nearest point of the surface
    nearest = np.ravel_multi_index(ndimage.distance_transform_edt(~rim, None, False, True), rim.shape)
    indices = np.ogrid[tuple(map(slice, rim.shape))]
    squares = [
        (goal.ravel()[nearest] - own.astype(np.float32)) ** 2 for goal, own in zip(towards, indices, strict=True)
    ]
    distance = np.sqrt(squares[0] + squares[1] + squares[2])
    return field.holding(np.where(inside, distance, -distance) * np.float32(field.spacing))


def largest_piece(inside: np.ndarray) -> np.ndarray:
    pieces, count = ndimage.label(inside)
    return pieces == np.bincount(pieces[pieces > 0]).argmax() if count > 1 else pieces > 0


def filled(inside: np.ndarray) -> np.ndarray:
    """Without closed cavities. Tunnels stay."""
    return ~largest_piece(np.pad(~inside, 1, constant_values=True))[(slice(1, -1),) * inside.ndim]


def equivalent_radius(volume: float) -> float:
    """The radius of the ball of this volume: the length by which all sizes are set."""
    return float(np.cbrt(3 * volume / (4 * np.pi)))


def dice(first: np.ndarray, second: np.ndarray) -> float:
    """Of two masks, or expected Dice where one holds probabilities."""
    return float(2 * np.sum(first * second) / max(first.sum() + second.sum(), 1e-9))


def one_piece(field: Volume) -> Volume:
    """Without islands and cavities."""
    wanted = filled(largest_piece(field.array > 0))
    return field.holding(np.where(wanted == (field.array > 0), field.array, np.where(wanted, 1, -1) * field.spacing))
