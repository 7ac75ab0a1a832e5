"""Convolutions of arrays indexed [x, y, z, channel], as matrix products on pieces that fit the processor's cache.

Weights are indexed [tap, input channel, output channel]. Beyond the array, all channels are zero.
"""

from functools import lru_cache

import numpy as np
import scipy.linalg  # noqa: F401 (numba multiplies with scipy's BLAS, whose threads can be limited only once it is loaded)

from shapeprior.appearance.patches import lattice
from shapeprior.threads import chunks, kernel, parallel_map

PIECE = 1_000_000  # multiplications: up to here OpenBLAS works on matrices where they lie, without copying them


def convolve(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    rows, (starts, steps) = _rows(values, len(weights)), _layout(values.shape[:3], len(weights))
    matrix = np.ascontiguousarray(weights).reshape(-1, weights.shape[2])
    result = np.empty((len(starts), matrix.shape[1]), np.float32)
    parallel_map(lambda part: _multiply(rows, starts[part], steps, matrix, result[part]), chunks(len(starts), 4096))
    return result.reshape(*values.shape[:3], -1)


def gradient_by_values(weights: np.ndarray, by_result: np.ndarray) -> np.ndarray:
    """The taps are in such an order that reversing them reflects them."""
    return convolve(by_result, weights[::-1].transpose(0, 2, 1))


def gradient_by_weights(values: np.ndarray, taps: int, by_result: np.ndarray) -> np.ndarray:
    return _correlate(_rows(values, taps), _layout(values.shape[:3], taps)[1], _rows(by_result, taps))


def offsets(taps: int) -> np.ndarray:
    """A voxel alone (1), with the neighbours at its faces (7), at its edges too (19), or with all (27)."""
    return lattice((1, 7, 19, 27).index(taps)).astype(int)


def _rows(values: np.ndarray, taps: int) -> np.ndarray:
    """One for each voxel, and for a rim of zeros if the taps reach out."""
    if taps > 1:
        padded = np.zeros(np.add(values.shape, (2, 2, 2, 0)), np.float32)
        padded[1:-1, 1:-1, 1:-1] = values
        values = padded
    return np.ascontiguousarray(values, np.float32).reshape(-1, values.shape[3])


@lru_cache(16)
def _layout(shape: tuple[int, ...], taps: int) -> tuple[np.ndarray, np.ndarray]:
    """The row of each voxel, and how many rows further each tap lies."""
    rim = int(taps > 1)
    strides = np.array([(shape[1] + 2 * rim) * (shape[2] + 2 * rim), shape[2] + 2 * rim, 1])
    return strides @ (np.indices(shape).reshape(3, -1) + rim), offsets(taps) @ strides


@kernel
def _gather(rows: np.ndarray, starts: np.ndarray, steps: np.ndarray, columns: np.ndarray) -> None:
    """Unsigned indices spare numba the check for negative ones, which would stop it from copying in vectors."""
    source, goal, channels = rows.reshape(-1), columns.reshape(-1), np.uint64(rows.shape[1])
    written = np.uint64(0)
    for start in starts:
        for step in steps:
            first = np.uint64(start + step) * channels
            for channel in range(channels):
                goal[written + channel] = source[first + channel]
            written += channels


@kernel
def _multiply(rows: np.ndarray, starts: np.ndarray, steps: np.ndarray, matrix: np.ndarray, result: np.ndarray) -> None:
    size = max(6, PIECE // matrix.size)
    columns = np.empty((size, len(matrix)), np.float32)
    for first in range(0, len(starts), size):
        piece = starts[first : first + size]
        _gather(rows, piece, steps, columns)
        np.dot(columns[: len(piece)], matrix, result[first : first + len(piece)])


@kernel
def _correlate(rows: np.ndarray, steps: np.ndarray, others: np.ndarray) -> np.ndarray:
    total = np.zeros((len(steps), rows.shape[1], others.shape[1]), np.float32)
    part, size, end = np.empty_like(total), max(6, PIECE // total[0].size), len(rows) - steps[-1]
    sums, terms = total.reshape(-1), part.reshape(-1)
    for first in range(steps[-1], end, size):
        last = min(first + size, end)
        for tap, step in enumerate(steps):
            np.dot(rows[first + step : last + step].T, others[first:last], part[tap])
        for n in range(len(sums)):
            sums[n] += terms[n]
    return total
