"""Signed distance maps and connected pieces on the working grid. Distances are positive inside."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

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
    to_surface = np.zeros(values.shape, np.float32)  # 1 / distance², summed over the axes that cross the surface
    for axis in range(3):
        along, crossing = np.moveaxis(values, axis, 0), np.zeros(values.shape, np.float32)
        inverse = np.moveaxis(crossing, axis, 0)
        lower = np.nonzero((along[:-1] > 0) != (along[1:] > 0))
        upper = (lower[0] + 1, *lower[1:])
        fraction = np.clip(along[lower] / (along[lower] - along[upper]), 1e-3, 1 - 1e-3)
        inverse[lower] = fraction**-2
        inverse[upper] = np.maximum(inverse[upper], (1 - fraction) ** -2)
        to_surface += crossing
    rim = to_surface > 0
    if not rim.any():
        return field.holding(np.where(inside, 1, -1).astype(np.float32) * np.float32(field.spacing * sum(rim.shape)))
    distance, nearest = ndimage.distance_transform_edt(~rim, return_indices=True)
    distance = distance.astype(np.float32) + to_surface[tuple(nearest)] ** -0.5
    return field.holding(np.where(inside, distance, -distance) * np.float32(field.spacing))


def largest_piece(inside: np.ndarray) -> np.ndarray:
    pieces, count = ndimage.label(inside)
    return pieces == 1 + np.bincount(pieces.ravel())[1:].argmax() if count else inside


def filled(inside: np.ndarray) -> np.ndarray:
    """Without closed cavities. Tunnels stay."""
    return ~largest_piece(np.pad(~inside, 1, constant_values=True))[(slice(1, -1),) * inside.ndim]


def equivalent_radius(volume: float) -> float:
    """The radius of the ball of this volume: the length by which all sizes are set."""
    return float(np.cbrt(3 * volume / (4 * np.pi)))


def dice(first: np.ndarray, second: np.ndarray) -> float:
    """Of two masks, or expected Dice where one holds probabilities."""
    return float(2 * np.sum(first * second) / max(first.sum() + second.sum(), 1e-9))
