"""The contour's evolution (11) in a narrow band, kept a distance function by the internal energy of Li et al.

Φ is positive inside, in millimetres, and constant beyond the band.
"""

from dataclasses import dataclass

import numpy as np

from shapeprior.geometry.resampling import interpolate
from shapeprior.geometry.volume import Volume
from shapeprior.geometry.voxels import indices_where
from shapeprior.threads import chunks, kernel, parallel_map

HALF_WIDTH = 3.0  # voxels; room for the finite differences, and for the contour to move between updates of the band
TOP_SPEED = 0.45  # voxels per step, within the CFL limit of a half
STEPS_PER_UPDATE = 3  # of the band; in so many the contour cannot leave it
GAMMA = 0.12  # γ of (11), below the 1/6 at which explicit diffusion becomes unstable
MOST_CURVATURE = 1.5  # per voxel; the grid resolves no more, so the rest is noise
SHAPE_RANGE = 2  # voxels of the shape's map; this far from its boundary the shape term has half its full pull


@dataclass(frozen=True)
class Forces:
    """All in log-odds."""

    data: Volume  # the region and edge terms, on Φ's grid
    smoothing: float  # ν, per unit of curvature in voxels
    shape: Volume  # φ̃ in the reference frame
    to_reference: np.ndarray
    shape_weight: float  # the most that the shape term pulls


class NarrowBand:
    def __init__(self, distances: Volume) -> None:
        self._grid = distances
        self._phi = np.clip(distances.array / distances.spacing, -HALF_WIDTH, HALF_WIDTH).astype(np.float32)
        self._listed = np.ones(self._phi.shape, bool)  # the grid's outermost voxels count as listed, so never join
        self._listed[1:-1, 1:-1, 1:-1] = False
        self.voxels = indices_where((np.abs(self._phi) < HALF_WIDTH) & ~self._listed)
        self._listed[tuple(self.voxels.T)] = True

    @property
    def phi(self) -> Volume:
        return self._grid.with_array(self._phi * np.float32(self._grid.spacing))

    def advance(self, forces: Forces, steps: int) -> None:
        to_shape = np.linalg.inv(forces.shape.index_to_lps) @ forces.to_reference @ self._grid.index_to_lps
        terms = (
            forces.data.array,
            forces.smoothing,
            forces.shape.array,
            to_shape,
            forces.shape_weight,
            SHAPE_RANGE * forces.shape.spacing,
        )
        for step in range(steps):
            if step % STEPS_PER_UPDATE == 0:
                self.voxels = _update_band(self._phi, self._listed, np.ascontiguousarray(self.voxels))
            parts = [self.voxels[part] for part in chunks(len(self.voxels), size=8192)]  # worth a thread each
            updated = parallel_map(lambda voxels: _step(self._phi, voxels, *terms), parts)
            for voxels, values in zip(parts, updated, strict=True):
                _store(self._phi, voxels, values)


@kernel
def _update_band(phi: np.ndarray, listed: np.ndarray, voxels: np.ndarray) -> np.ndarray:
    """The band after the contour has moved: voxels near it, and their neighbours."""
    band, count = np.empty((7 * len(voxels), 3), np.int64), 0
    for n in range(len(voxels)):
        listed[voxels[n, 0], voxels[n, 1], voxels[n, 2]] = False
    for n in range(len(voxels)):
        i, j, k = voxels[n, 0], voxels[n, 1], voxels[n, 2]
        if abs(phi[i, j, k]) < HALF_WIDTH - 0.6:  # clear of the plateau, which diffusion rounds off
            for x, y, z in (
                (i, j, k),
                (i, j, k - 1),
                (i, j, k + 1),
                (i, j - 1, k),
                (i, j + 1, k),
                (i - 1, j, k),
                (i + 1, j, k),
            ):
                if not listed[x, y, z]:
                    listed[x, y, z] = True
                    band[count, 0], band[count, 1], band[count, 2] = x, y, z
                    count += 1
    return band[:count]


@kernel
def _store(phi: np.ndarray, voxels: np.ndarray, values: np.ndarray) -> None:
    for n in range(len(voxels)):
        phi[voxels[n, 0], voxels[n, 1], voxels[n, 2]] = values[n]


@kernel
def _step(
    phi: np.ndarray,
    voxels: np.ndarray,
    data: np.ndarray,
    smoothing: float,
    shape: np.ndarray,
    to_shape: np.ndarray,
    shape_weight: float,
    shape_range: float,
) -> np.ndarray:
    """Φ at the band's voxels after one explicit step of (11). `dx` is ∂Φ/∂x, and so on; lengths are in voxels."""
    values = np.empty(len(voxels), np.float32)
    # The speed levels off beyond this force, in log-odds. Less would make the curvature flow unstable.
    saturation = max(2.0, 2.2 * smoothing)
    for n in range(len(voxels)):
        i, j, k = voxels[n, 0], voxels[n, 1], voxels[n, 2]
        here = phi[i, j, k]
        right, left, front, back = phi[i - 1, j, k], phi[i + 1, j, k], phi[i, j - 1, k], phi[i, j + 1, k]
        below, above = phi[i, j, k - 1], phi[i, j, k + 1]
        dx, dy, dz = (left - right) / 2, (back - front) / 2, (above - below) / 2
        dxx, dyy, dzz = right + left - 2 * here, front + back - 2 * here, below + above - 2 * here
        dxy = (phi[i + 1, j + 1, k] + phi[i - 1, j - 1, k] - phi[i + 1, j - 1, k] - phi[i - 1, j + 1, k]) / 4
        dxz = (phi[i + 1, j, k + 1] + phi[i - 1, j, k - 1] - phi[i + 1, j, k - 1] - phi[i - 1, j, k + 1]) / 4
        dyz = (phi[i, j + 1, k + 1] + phi[i, j - 1, k - 1] - phi[i, j + 1, k - 1] - phi[i, j - 1, k + 1]) / 4
        squared = dx * dx + dy * dy + dz * dz + 1e-6
        slope = np.sqrt(squared)
        # The Laplacian's parts across the contour and along it. The second is the curvature times the slope.
        normal = (
            dx * dx * dxx + dy * dy * dyy + dz * dz * dzz + 2 * (dx * dy * dxy + dx * dz * dxz + dy * dz * dyz)
        ) / squared
        tangential = dxx + dyy + dzz - normal

        # The forces act at the contour's nearest point, so that all level sets move with it and stay evenly spaced.
        # The slope should be 1. Its floors keep a flat place from giving a far point or a large curvature.
        to_contour = here / max(squared, 0.8)
        x, y, z = i - to_contour * dx, j - to_contour * dy, k - to_contour * dz
        force = interpolate(data, x, y, z) + smoothing * min(
            max(tangential / max(slope, 0.5), -MOST_CURVATURE), MOST_CURVATURE
        )
        if shape_weight > 0:
            depth = interpolate(
                shape,
                to_shape[0, 0] * x + to_shape[0, 1] * y + to_shape[0, 2] * z + to_shape[0, 3],
                to_shape[1, 0] * x + to_shape[1, 1] * y + to_shape[1, 2] * z + to_shape[1, 3],
                to_shape[2, 0] * x + to_shape[2, 1] * y + to_shape[2, 2] * z + to_shape[2, 3],
            )
            force += shape_weight * depth / (abs(depth) + shape_range)
        # δ(Φ) is 1 near the contour. It fades over 1.5 voxels to end 0.3 beyond the band, so that the edge still moves.
        delta = min(1.0, (HALF_WIDTH + 0.3 - abs(here)) / 1.5) * (min(slope, 1.0) if abs(here) > 1 else 1.0)
        # ΔΦ - div(∇Φ / |∇Φ|), with the backward diffusion at flat places held to a fifth, since it is unstable.
        internal = normal + tangential * max(1 - 1 / slope, -0.2) * min(slope, 1.0)
        moved = (
            here
            + TOP_SPEED * delta * force / np.sqrt(force * force + saturation * saturation)
            + GAMMA * internal * min(slope, 1.0)
        )
        values[n] = min(max(moved, -HALF_WIDTH), HALF_WIDTH)
    return values
