"""Averaging and interpolating plain arrays. numba kernels call these, which they could not do with scipy's."""

from collections.abc import Callable

import numpy as np

from shapeprior.threads import chunks, kernel, parallel_map

_AT_VOXEL = 1e-4  # an index this near to a voxel reads that voxel alone
_BEYOND_EDGE = (
    0.76  # voxels from the outermost centres, so that a centred grid up to half a voxel wider is still filled
)


def averaging_weights(count: int, step: float, new_step: float, blur: float = 0.0) -> np.ndarray:
    """(new, old) weights: the overlap of each old voxel with a box around each new one."""
    new_count = max(2, round(count * step / new_step))
    old = (np.arange(count) - (count - 1) / 2) * step
    new = np.clip((np.arange(new_count) - (new_count - 1) / 2) * new_step, old[0], old[-1])
    width = max(step, new_step, blur)
    weights = np.clip((width + step) / 2 - np.abs(new[:, None] - old), 0, step)
    weights[weights < 1e-3 * step] = 0
    return (weights / weights.sum(1, keepdims=True)).astype(np.float32)


def sharpening_weights(count: int) -> np.ndarray:
    """(count, count) weights that cancel, on average, the blur of linear interpolation between the voxels.

    That blur has a variance of 1/6 voxel², and this filter one of -1/6.
    """
    second_difference = np.eye(count, k=-1) + np.eye(count, k=1)
    second_difference -= np.diag(second_difference.sum(1))
    return (np.eye(count) - second_difference / 12).astype(np.float32)


def average(
    array: np.ndarray, weights: list[np.ndarray], prepare: Callable[[np.ndarray], np.ndarray] = np.asarray
) -> np.ndarray:
    """Apply one matrix of weights along each axis, slab by slab, so that a large scan is never held as floats."""
    in_plane = *_banded(weights[1]), *_banded(weights[2])

    def shrink(slab: slice) -> np.ndarray:
        return _average_planes(np.ascontiguousarray(prepare(array[slab]), np.float32), *in_plane)

    planes = np.concatenate(parallel_map(shrink, chunks(len(array), 1 + 2**19 // array[0].size)))
    rows = planes.reshape(1, len(planes), -1)
    return _average_planes(rows, *_banded(weights[0]), *_banded(None, rows.shape[2])).reshape(-1, *planes.shape[1:])


def _banded(weights: np.ndarray | None, count: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Each row's first column and its run of weights; None stands for the identity."""
    if weights is None:
        return np.arange(count), np.ones((count, 1), np.float32)
    width = np.count_nonzero(weights, axis=1).max()
    first = np.minimum((weights != 0).argmax(1), weights.shape[1] - width)
    return first, np.take_along_axis(weights, first[:, None] + np.arange(width), 1)


@kernel
def _average_planes(
    planes: np.ndarray, first_row: np.ndarray, row_weights: np.ndarray, first: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Zero weights are skipped, so that a missing (NaN) voxel spreads no further than it reaches."""
    means = np.empty((len(planes), len(first_row), len(first)), np.float32)
    row = np.empty(planes.shape[2], np.float32)
    for plane in range(len(planes)):
        for j in range(len(first_row)):
            for i in range(len(row)):
                row[i] = 0
            for tap in range(row_weights.shape[1]):
                weight, source = row_weights[j, tap], planes[plane, first_row[j] + tap]
                if weight != 0:
                    for i in range(len(row)):
                        row[i] += weight * source[i]
            for i in range(len(first)):
                total = np.float32(0)
                for tap in range(weights.shape[1]):
                    if weights[i, tap] != 0:
                        total += weights[i, tap] * row[first[i] + tap]
                means[plane, j, i] = total
    return means


@kernel
def _neighbours(index: float, count: int) -> tuple[np.uint64, np.uint64, np.float32]:
    """The voxels on either side, and the second's share. At a voxel both are that one: its neighbour may be missing."""
    index = min(max(index, 0.0), count - 1.0)
    below = np.int64(index + _AT_VOXEL)
    share = index - below
    return np.uint64(below), np.uint64(below + (share > _AT_VOXEL)), np.float32(share)


@kernel
def _lerp(low: float, high: float, share: float) -> float:
    return low + share * (high - low)


@kernel
def interpolate(array: np.ndarray, x: float, y: float, z: float) -> float:
    """Trilinear, at an index that is clamped to the array."""
    i, u, a = _neighbours(x, array.shape[0])
    j, v, b = _neighbours(y, array.shape[1])
    k, w, c = _neighbours(z, array.shape[2])
    near = _lerp(_lerp(array[i, j, k], array[i, j, w], c), _lerp(array[i, v, k], array[i, v, w], c), b)
    far = _lerp(_lerp(array[u, j, k], array[u, j, w], c), _lerp(array[u, v, k], array[u, v, w], c), b)
    return _lerp(near, far, a)


@kernel
def interpolate_points(array: np.ndarray, indices: np.ndarray) -> np.ndarray:
    values = np.empty(len(indices), np.float32)
    for n in range(len(indices)):
        values[n] = interpolate(array, indices[n, 0], indices[n, 1], indices[n, 2])
    return values


def warp(array: np.ndarray, index_map: np.ndarray, shape: tuple[int, ...], fill: float | None) -> np.ndarray:
    """Interpolate an array on a grid of that shape. `index_map` is 4 x 4, from the grid's indices to the array's."""
    array = np.ascontiguousarray(array, np.float32)
    warped = np.empty(shape, np.float32)

    def fill_slab(slab: slice) -> None:
        shifted = np.column_stack([index_map[:, :3], index_map[:, 3] + slab.start * index_map[:, 0]])
        _warp_into(warped[slab], array, shifted, fill is not None, float(fill or 0))

    parallel_map(fill_slab, chunks(shape[0], 1 + 2**17 // max(1, shape[1] * shape[2])))
    return warped


@kernel
def _warp_into(warped: np.ndarray, array: np.ndarray, m: np.ndarray, filled: bool, fill: float) -> None:
    nx, ny, nz = array.shape
    along_rows = abs(m[0, 2]) + abs(m[1, 2]) < 1e-9
    row = np.empty(nz, np.float32)
    for i in range(warped.shape[0]):
        for j in range(warped.shape[1]):
            x0 = m[0, 0] * i + m[0, 1] * j + m[0, 3]
            y0 = m[1, 0] * i + m[1, 1] * j + m[1, 3]
            z0 = m[2, 0] * i + m[2, 1] * j + m[2, 3]
            if along_rows:  # the usual case, in which the four rows around can be blended once, in vectors
                _blend_rows(row, array, x0, y0)
            for k in range(warped.shape[2]):
                x, y, z = x0 + m[0, 2] * k, y0 + m[1, 2] * k, z0 + m[2, 2] * k
                if filled and (min(x, y, z) < -_BEYOND_EDGE or max(x - nx, y - ny, z - nz) + 1 > _BEYOND_EDGE):
                    warped[i, j, k] = fill
                elif along_rows:
                    below, above, share = _neighbours(z, nz)
                    warped[i, j, k] = _lerp(row[below], row[above], share)
                else:
                    warped[i, j, k] = interpolate(array, x, y, z)


@kernel
def _blend_rows(row: np.ndarray, array: np.ndarray, x: float, y: float) -> None:
    i, u, a = _neighbours(x, array.shape[0])
    j, v, b = _neighbours(y, array.shape[1])
    for k in range(len(row)):
        row[k] = _lerp(_lerp(array[i, j, k], array[i, v, k], b), _lerp(array[u, j, k], array[u, v, k], b), a)
