"""Measures of plain voxel arrays. numpy only, so that Slicer's own process can import it."""

import numpy as np

Box = tuple[slice, ...]  # one slice for each axis of an array


def indices_where(chosen: np.ndarray) -> np.ndarray:
    """What `np.argwhere` gives, several times as fast."""
    return np.transpose(np.unravel_index(np.flatnonzero(chosen), chosen.shape))


def bounding_box(voxels: np.ndarray) -> Box:
    """The smallest box around the non-zero voxels of a 3D array. If there are none, the box of its first voxel."""
    box = [slice(None)] * 3
    for axis in range(3):
        occupied = np.flatnonzero(voxels[tuple(box)].any(axis=tuple({0, 1, 2} - {axis})))
        box[axis] = slice(int(occupied[0]), int(occupied[-1]) + 1) if occupied.size else slice(0, 1)
    return tuple(box)


def dice(first: np.ndarray, second: np.ndarray) -> float:
    """The Dice coefficient of two masks, or the expected Dice where one holds probabilities."""
    return float(2 * np.sum(first * second) / max(first.sum() + second.sum(), 1e-9))


def equivalent_radius(volume: float) -> float:
    """The radius of the ball with this volume. An organ's is the length by which all sizes are set."""
    return float(np.cbrt(3 * volume / (4 * np.pi)))
