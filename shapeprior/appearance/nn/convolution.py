"""Convolutions of arrays indexed [x, y, z, channel], as matrix products (im2col) in blocks that fit the cache.

Weights are indexed [kernel voxel, input channel, output channel]. The array is padded with zeros.
"""

from functools import lru_cache

import numpy as np
import scipy.linalg  # noqa: F401 (numba multiplies with scipy's BLAS, whose threads can be limited only once it is loaded)

from shapeprior.appearance.patches import ball_offsets
from shapeprior.threads import chunks, kernel, parallel_map

_BLOCK = 1_000_000  # multiplications; up to here OpenBLAS works on matrices where they lie, without copying them
_VOXELS_PER_TASK = 4096  # for one thread at a time


def convolve(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    rows = _rows(values, len(weights))
    starts, steps = _layout(values.shape[:3], len(weights))
    matrix = np.ascontiguousarray(weights).reshape(-1, weights.shape[2])
    result = np.empty((len(starts), matrix.shape[1]), np.float32)
    parallel_map(
        lambda part: _multiply(rows, starts[part], steps, matrix, result[part]), chunks(len(starts), _VOXELS_PER_TASK)
    )
    return result.reshape(*values.shape[:3], -1)


def input_gradient(weights: np.ndarray, output_gradient: np.ndarray) -> np.ndarray:
    """The transposed convolution. Reversing the order of the kernel's voxels reflects it."""
    return convolve(output_gradient, weights[::-1].transpose(0, 2, 1))


def weight_gradient(values: np.ndarray, kernel_voxels: int, output_gradient: np.ndarray) -> np.ndarray:
    return _correlate(
        _rows(values, kernel_voxels), _layout(values.shape[:3], kernel_voxels)[1], _rows(output_gradient, kernel_voxels)
    )


def offsets(kernel_voxels: int) -> np.ndarray:
    """A voxel alone (1), with the neighbours at its faces (7), at its edges too (19), or with all (27)."""
    return ball_offsets((1, 7, 19, 27).index(kernel_voxels))


def _rows(values: np.ndarray, kernel_voxels: int) -> np.ndarray:
    """A matrix with a row for each voxel, after padding if the kernel needs it."""
    if kernel_voxels > 1:
        padded = np.zeros(np.add(values.shape, (2, 2, 2, 0)), np.float32)  # `np.pad` is slow for small arrays
        padded[1:-1, 1:-1, 1:-1] = values
        values = padded
    return np.ascontiguousarray(values, np.float32).reshape(-1, values.shape[3])


@lru_cache(16)
def _layout(shape: tuple[int, ...], kernel_voxels: int) -> tuple[np.ndarray, np.ndarray]:
    """The row of each voxel, and how many rows further each voxel of the kernel lies."""
    padding = int(kernel_voxels > 1)
    strides = np.array([(shape[1] + 2 * padding) * (shape[2] + 2 * padding), shape[2] + 2 * padding, 1])
    return strides @ (np.indices(shape).reshape(3, -1) + padding), offsets(kernel_voxels) @ strides


@kernel
def _gather(rows: np.ndarray, starts: np.ndarray, steps: np.ndarray, columns: np.ndarray) -> None:
    """Unsigned indices spare numba the check for negative ones, which would stop it from copying in vectors."""
    source, target, channels = rows.reshape(-1), columns.reshape(-1), np.uint64(rows.shape[1])
    written = np.uint64(0)
    for start in starts:
        for step in steps:
            first = np.uint64(start + step) * channels
            for channel in range(channels):
                target[written + channel] = source[first + channel]
            written += channels


@kernel
def _multiply(rows: np.ndarray, starts: np.ndarray, steps: np.ndarray, matrix: np.ndarray, result: np.ndarray) -> None:
    size = max(1, _BLOCK // matrix.size)
    columns = np.empty((size, len(matrix)), np.float32)
    for first in range(0, len(starts), size):
        block = starts[first : first + size]
        _gather(rows, block, steps, columns)
        np.dot(columns[: len(block)], matrix, result[first : first + len(block)])


@kernel
def _correlate(rows: np.ndarray, steps: np.ndarray, others: np.ndarray) -> np.ndarray:
    total = np.zeros((len(steps), rows.shape[1], others.shape[1]), np.float32)
    part = np.empty_like(total)
    size = max(1, _BLOCK // total[0].size)
    end = len(rows) - steps[-1]
    sums, terms = total.reshape(-1), part.reshape(-1)
    for first in range(steps[-1], end, size):
        last = min(first + size, end)
        for number, step in enumerate(steps):
            np.dot(rows[first + step : last + step].T, others[first:last], part[number])
        for n in range(len(sums)):
            sums[n] += terms[n]
    return total
