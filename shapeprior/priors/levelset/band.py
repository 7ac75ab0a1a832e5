"""The contour's evolution (11) in a narrow band, kept a distance function by Li's internal energy.

Φ is positive inside, in millimetres, and constant beyond the band.
"""

from dataclasses import dataclass

import numpy as np

from shapeprior.geometry.resampling import interpolate
from shapeprior.geometry.volume import Volume
from shapeprior.geometry.voxels import indices_where
from shapeprior.threads import chunks, kernel, parallel_map

HALF_WIDTH = 3.0  # voxels
GAMMA = 0.12  # below the 1/6 at which explicit diffusion becomes unstable
FASTEST = 0.45  # voxels per step


@dataclass(frozen=True)
class Forces:
    """All in log-odds."""

    data: Volume  # the region and edge terms, on Φ's grid
    smoothing: float  # ν, per unit of curvature in voxels
    shape: Volume  # φ̃ in the reference frame
    to_reference: np.ndarray
    shape_weight: float  # the most that the shape term pulls
    shape_reach: float  # the distance, in the reference frame, at which it is half that


class Band:
    def __init__(self, distances: Volume) -> None:
        """The grid's outermost voxels stay as they are."""
        self._grid = distances
        self._phi = np.clip(distances.array / distances.spacing, -HALF_WIDTH, HALF_WIDTH).astype(np.float32)
        self._listed = np.ones(self._phi.shape, bool)
        self._listed[1:-1, 1:-1, 1:-1] = False
        self._voxels = indices_where((np.abs(self._phi) < HALF_WIDTH) & ~self._listed)
        self._listed[tuple(self._voxels.T)] = True

    @property
    def phi(self) -> Volume:
        return self._grid.with_array(self._phi * np.float32(self._grid.spacing))

    @property
    def size(self) -> int:
        return len(self._voxels)

    def advance(self, forces: Forces, steps: int) -> None:
        to_shape = np.linalg.inv(forces.shape.index_to_lps) @ forces.to_reference @ self._grid.index_to_lps
        terms = (
            forces.data.array,
            forces.smoothing,
            forces.shape.array,
            to_shape,
            forces.shape_weight,
            forces.shape_reach,
        )
        for step in range(steps):
            if step % 3 == 0:
                self._voxels = _follow(self._phi, self._listed, np.ascontiguousarray(self._voxels))
            parts = [self._voxels[part] for part in chunks(self.size, 8192)]
            updated = parallel_map(lambda voxels: _evolved(self._phi, voxels, *terms), parts)
            for voxels, values in zip(parts, updated, strict=True):
                _store(self._phi, voxels, values)


@kernel
def _follow(phi: np.ndarray, listed: np.ndarray, voxels: np.ndarray) -> np.ndarray:
    """The band after the contour has moved: voxels within reach of it, and their neighbours."""
    band, count = np.empty((7 * len(voxels), 3), np.int64), 0
    for n in range(len(voxels)):
        listed[voxels[n, 0], voxels[n, 1], voxels[n, 2]] = False
    for n in range(len(voxels)):
        i, j, k = voxels[n, 0], voxels[n, 1], voxels[n, 2]
        if abs(phi[i, j, k]) < HALF_WIDTH - 0.6:
            for a, b, c in (
                (i, j, k),
                (i, j, k - 1),
                (i, j, k + 1),
                (i, j - 1, k),
                (i, j + 1, k),
                (i - 1, j, k),
                (i + 1, j, k),
            ):
                if not listed[a, b, c]:
                    listed[a, b, c] = True
                    band[count, 0], band[count, 1], band[count, 2] = a, b, c
                    count += 1
    return band[:count]


@kernel
def _store(phi: np.ndarray, voxels: np.ndarray, values: np.ndarray) -> None:
    for n in range(len(voxels)):
        phi[voxels[n, 0], voxels[n, 1], voxels[n, 2]] = values[n]


@kernel
def _evolved(
    phi: np.ndarray,
    voxels: np.ndarray,
    data: np.ndarray,
    smoothing: float,
    shape: np.ndarray,
    m: np.ndarray,
    shape_weight: float,
    shape_reach: float,
) -> np.ndarray:
    values = np.empty(len(voxels), np.float32)
    ease = max(2.0, 2.2 * smoothing)  # the speed levels off beyond this force; less would make curvature flow unstable
    for n in range(len(voxels)):
        i, j, k = voxels[n, 0], voxels[n, 1], voxels[n, 2]
        here = phi[i, j, k]
        x0, x1, y0, y1 = phi[i - 1, j, k], phi[i + 1, j, k], phi[i, j - 1, k], phi[i, j + 1, k]
        z0, z1 = phi[i, j, k - 1], phi[i, j, k + 1]
        x, y, z = (x1 - x0) / 2, (y1 - y0) / 2, (z1 - z0) / 2
        xx, yy, zz = x0 + x1 - 2 * here, y0 + y1 - 2 * here, z0 + z1 - 2 * here
        xy = (phi[i + 1, j + 1, k] + phi[i - 1, j - 1, k] - phi[i + 1, j - 1, k] - phi[i - 1, j + 1, k]) / 4
        xz = (phi[i + 1, j, k + 1] + phi[i - 1, j, k - 1] - phi[i + 1, j, k - 1] - phi[i - 1, j, k + 1]) / 4
        yz = (phi[i, j + 1, k + 1] + phi[i, j - 1, k - 1] - phi[i, j + 1, k - 1] - phi[i, j - 1, k + 1]) / 4
        squared = x * x + y * y + z * z + 1e-6
        slope = np.sqrt(squared)
        across = (x * x * xx + y * y * yy + z * z * zz + 2 * (x * y * xy + x * z * xz + y * z * yz)) / squared
        along = xx + yy + zz - across  # the curvature times the slope

        # The forces act where the contour is, so that all level sets move with it and stay evenly spaced.
        back = here / max(squared, 0.8)
        a, b, c = i - back * x, j - back * y, k - back * z
        force = interpolate(data, a, b, c) + smoothing * min(max(along / max(slope, 0.5), -1.5), 1.5)
        if shape_weight > 0:
            depth = interpolate(
                shape,
                m[0, 0] * a + m[0, 1] * b + m[0, 2] * c + m[0, 3],
                m[1, 0] * a + m[1, 1] * b + m[1, 2] * c + m[1, 3],
                m[2, 0] * a + m[2, 1] * b + m[2, 2] * c + m[2, 3],
            )
            force += shape_weight * depth / (abs(depth) + shape_reach)
        delta = min(1.0, (HALF_WIDTH + 0.3 - abs(here)) / 1.5) * (min(slope, 1.0) if abs(here) > 1 else 1.0)
        # Δφ - div(∇φ / |∇φ|), with the backward diffusion at flat places left out.
        internal = across + along * max(1 - 1 / slope, -0.2) * min(slope, 1.0)
        moved = (
            here + FASTEST * delta * force / np.sqrt(force * force + ease * ease) + GAMMA * internal * min(slope, 1.0)
        )
        values[n] = min(max(moved, -HALF_WIDTH), HALF_WIDTH)
    return values
