"""The skin surface of a set of balls (Abhau et al., section 5.1), evaluated without a mesh.

Balls are rows (x, y, z, radius). With weights prescaled by 1/s, a point x is inside the s-skin where

    f(x) = min over the simplex of (1 - s) |x - y|² + Σ λᵢ (s |x - cᵢ|² - rᵢ²),   y = Σ λᵢ cᵢ

is not positive. At most four balls take part in the minimum, and neighbouring voxels mostly share them.
"""

from dataclasses import dataclass

import numpy as np

from shapeprior.geometry.volume import Volume
from shapeprior.threads import kernel

RAMP = 0.9  # occupancy goes from 0 to 1 over this many voxels on either side of the surface
_NO_DEPTHS = np.zeros((0, 0, 0), np.float32)


@dataclass(frozen=True)
class Integrands:
    """Fields on one grid: `body` is integrated over the inside of a skin, and `surface` over the skin itself."""

    grid: Volume
    body_sums: np.ndarray  # running sums along z, so that the sweep can leap over the interior
    surface: np.ndarray

    @classmethod
    def of(cls, body: Volume, surface: np.ndarray | None = None) -> "Integrands":
        sums = np.pad(np.cumsum(body.array, axis=2, dtype=np.float64), ((0, 0), (0, 0), (1, 0)))
        on_surface = np.zeros(body.array.shape) if surface is None else surface
        return cls(body, np.ascontiguousarray(sums), np.ascontiguousarray(on_surface, np.float32))

    def integrate(self, balls: np.ndarray, shrink: float, gradient: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """The volume, the body integral and the surface integral, in voxel units, and the first two's gradients.

        A gradient runs over the balls' rows, in millimetres, and then the shrink factor.
        """
        gradients = np.zeros((2, balls.size + 1 if gradient else 0))
        sums = _sweep(_in_voxels(balls, self.grid), shrink, self.body_sums, self.surface, RAMP, gradients, _NO_DEPTHS)
        gradients[:, :-1] /= self.grid.spacing
        return sums, gradients


def depth(balls: np.ndarray, shrink: float, grid: Volume, reach: float) -> Volume:
    """Millimetres below the skin, negative outside, and clipped to `reach`."""
    voxels = reach / grid.spacing
    depths = np.full(grid.array.shape, -voxels, np.float32)
    _sweep(_in_voxels(balls, grid), shrink, np.zeros((0, 0, 0)), _NO_DEPTHS, voxels, np.zeros((2, 0)), depths)
    return grid.with_array(depths * np.float32(grid.spacing))


def occupancy(balls: np.ndarray, shrink: float, grid: Volume) -> Volume:
    """The share of each voxel that the skin encloses."""
    reach = RAMP * grid.spacing
    t = depth(balls, shrink, grid, reach).array / reach
    return grid.with_array(0.5 + t * (0.75 - 0.25 * t * t))


def grid_around(balls: np.ndarray, spacing: float, margin: float = 0.0) -> Volume:
    """A skin lies within the convex hull of its balls."""
    reach = balls[:, 3:] + margin + 2 * spacing
    return Volume.covering((balls[:, :3] - reach).min(0), (balls[:, :3] + reach).max(0), spacing)


def skin_function(balls: np.ndarray, shrink: float, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """f at (n, 3) points, and the (n, k) weights λ that attain it. The gradient of f is 2 (x - λ @ centres)."""
    centre = np.append(balls[:, :3].mean(0), 0)
    return _at_points(np.ascontiguousarray((balls - centre).T), shrink, np.ascontiguousarray(points - centre[:3]))


def _in_voxels(balls: np.ndarray, grid: Volume) -> np.ndarray:
    return np.ascontiguousarray(((balls - np.append(grid.origin, 0)) / grid.spacing).T)


@kernel
def _minimise(
    b: np.ndarray, lifted: np.ndarray, s: float, x: float, y: float, z: float, active: np.ndarray, work: np.ndarray
) -> tuple[float, float, float, float]:
    """Active-set solution of the programme, from the previous one. Returns f and x - y.

    `b` is the balls transposed and `lifted` is s |c|² - r². `active` holds the set and, last, its size.
    The rows of `work` are: the weights, the step, the set's edges (3 rows) and their Cholesky factor (4 rows).
    """
    soft = max(1 - s, 1e-7)
    size, value, ox, oy, oz = active[5], 0.0, 0.0, 0.0, 0.0
    for _ in range(60):
        # The minimum on the set's affine hull. With five balls, or flat ones, the ridge makes the step so
        # long that it is cut short where one ball drops out.
        first = active[0]
        work[1, 0] = 1.0
        if size > 1:
            px = soft * b[0, first] - x * (soft + s)
            py = soft * b[1, first] - y * (soft + s)
            pz = soft * b[2, first] - z * (soft + s)
            for i in range(1, size):
                ball = active[i]
                ex, ey, ez = b[0, ball] - b[0, first], b[1, ball] - b[1, first], b[2, ball] - b[2, first]
                work[2, i], work[3, i], work[4, i] = ex, ey, ez
                right = -(ex * px + ey * py + ez * pz + 0.5 * (lifted[ball] - lifted[first])) / soft
                diagonal = ex * ex + ey * ey + ez * ez
                ridge = 1e-11 * diagonal + 1e-14
                for j in range(1, i):
                    entry = ex * work[2, j] + ey * work[3, j] + ez * work[4, j]
                    for m in range(1, j):
                        entry -= work[4 + i, m] * work[4 + j, m] / work[4 + m, m]
                    work[4 + i, j] = entry * work[4 + j, j]
                    diagonal -= entry * work[4 + i, j]
                    right -= work[4 + i, j] * work[1, j]
                work[4 + i, i] = 1 / max(diagonal, ridge)
                work[1, i] = right
            for i in range(size - 1, 0, -1):
                weight = work[1, i] * work[4 + i, i]
                for j in range(i + 1, size):
                    weight -= work[4 + j, i] * work[1, j]
                work[1, i] = weight
                work[1, 0] -= weight

        length, leaving = 1.0, -1
        for i in range(size):
            if work[1, i] < 0 and work[0, i] < length * (work[0, i] - work[1, i]):
                length, leaving = work[0, i] / (work[0, i] - work[1, i]), i
        for i in range(size):
            work[0, i] += length * (work[1, i] - work[0, i])
        if leaving >= 0:
            size -= 1
            active[leaving], work[0, leaving] = active[size], work[0, size]
            continue

        ox, oy, oz, mean = x, y, z, 0.0
        for i in range(size):
            ox -= work[0, i] * b[0, active[i]]
            oy -= work[0, i] * b[1, active[i]]
            oz -= work[0, i] * b[2, active[i]]
            mean += work[0, i] * lifted[active[i]]
        value = (
            soft * (ox * ox + oy * oy + oz * oz) + mean + s * (x * (2 * ox - x) + y * (2 * oy - y) + z * (2 * oz - z))
        )

        # The ball along which f falls fastest joins the set.
        gx, gy, gz = -2 * (soft * ox + s * x), -2 * (soft * oy + s * y), -2 * (soft * oz + s * z)
        bar = mean + gx * (x - ox) + gy * (y - oy) + gz * (z - oz) - 1e-6
        better = 0
        for ball in range(len(lifted)):
            better += lifted[ball] + gx * b[0, ball] + gy * b[1, ball] + gz * b[2, ball] < bar
        if better == 0 or size == 5:
            break
        for ball in range(len(lifted)):
            slope = lifted[ball] + gx * b[0, ball] + gy * b[1, ball] + gz * b[2, ball]
            if slope < bar:
                bar, active[size] = slope, ball
        work[0, size] = 0.0
        size += 1
    active[5] = size
    return value, ox, oy, oz


@kernel
def _start(b: np.ndarray, s: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    lifted = np.empty(b.shape[1])
    for ball in range(len(lifted)):
        lifted[ball] = s * (b[0, ball] ** 2 + b[1, ball] ** 2 + b[2, ball] ** 2) - b[3, ball] ** 2
    active, work = np.zeros(6, np.int64), np.zeros((9, 5))
    active[5], work[0, 0] = 1, 1.0
    return lifted, active, work


@kernel
def _at_points(b: np.ndarray, s: float, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    lifted, active, work = _start(b, s)
    values, weights = np.empty(len(points)), np.zeros((len(points), b.shape[1]))
    for n in range(len(points)):
        values[n] = _minimise(b, lifted, s, points[n, 0], points[n, 1], points[n, 2], active, work)[0]
        for i in range(active[5]):
            weights[n, active[i]] += work[0, i]
    return values, weights


@kernel
def _sweep(
    b: np.ndarray,
    s: float,
    body_sums: np.ndarray,
    surface: np.ndarray,
    ramp: float,
    gradients: np.ndarray,
    depths: np.ndarray,
) -> np.ndarray:
    """Visit the voxels near the skin, line by line, to integrate over it or, if `depths` is given, to fill that."""
    lifted, active, work = _start(b, s)
    drawing = depths.size > 0
    shape = depths.shape if drawing else surface.shape
    low, high, largest = np.full(3, 1e9), np.full(3, -1e9), 0.0
    for ball in range(b.shape[1]):
        largest = max(largest, b[3, ball])
        for axis in range(3):
            low[axis] = min(low[axis], max(0.0, np.ceil(b[axis, ball] - b[3, ball] - ramp)))
            high[axis] = max(high[axis], min(float(shape[axis]), b[axis, ball] + b[3, ball] + ramp + 1))
    # How far each voxel of the neighbouring lines is known to lie outside.
    clear = np.zeros((shape[1] + 1, shape[2]))
    sums = np.zeros(3)
    for i in range(int(low[0]), int(high[0])):
        for j in range(int(low[1]), int(high[1])):
            for k in range(int(low[2]), int(high[2])):
                clear[j + 1, k] = max(clear[j + 1, k], clear[j, k]) - 1
            k = int(low[2])
            while k < int(high[2]):
                if clear[j + 1, k] >= ramp:
                    k += 1
                    continue
                f, ox, oy, oz = _minimise(b, lifted, s, float(i), float(j), float(k), active, work)
                away = np.sqrt(ox * ox + oy * oy + oz * oz)
                local = np.sqrt(max(away * away - f, 0.0))  # the radius of the blended ball at y
                slope = max(away + local, 1e-3)
                below = -f / slope
                if below <= -ramp:
                    gap = np.sqrt(f + largest * largest) - largest
                    for ahead in range(k, min(k + int(gap) + 1, int(high[2]))):
                        clear[j + 1, ahead] = max(clear[j + 1, ahead], gap - (ahead - k))
                    k += 1
                elif below >= ramp:
                    # The line's chord through the blended ball is inside as well.
                    chord = np.sqrt(max((local - ramp) ** 2 - ox * ox - oy * oy, 0.0)) - oz
                    end = min(k + 1 + int(max(chord, 0.0)), int(high[2]))
                    if drawing:
                        for ahead in range(k, end):
                            depths[i, j, ahead] = ramp
                    else:
                        sums[0] += end - k
                        sums[1] += body_sums[i, j, end] - body_sums[i, j, k]
                    k = end
                elif drawing:
                    depths[i, j, k] = below
                    k += 1
                else:
                    t = below / ramp
                    share, density = 0.5 + t * (0.75 - 0.25 * t * t), 0.75 * (1 - t * t) / ramp
                    body = body_sums[i, j, k + 1] - body_sums[i, j, k]
                    sums[0] += share
                    sums[1] += share * body
                    sums[2] += density * surface[i, j, k]
                    if gradients.shape[1]:
                        rates = (density / slope, density * body / slope)
                        _add_gradient(
                            b, s, active, work, (float(i), float(j), float(k)), (ox, oy, oz), rates, gradients
                        )
                    k += 1
    return sums


@kernel
def _add_gradient(
    b: np.ndarray,
    s: float,
    active: np.ndarray,
    work: np.ndarray,
    point: tuple[float, float, float],
    offset: tuple[float, float, float],
    rates: tuple[float, float],
    gradients: np.ndarray,
) -> None:
    """By the envelope theorem λ may be held fixed. `rates` is how fast each integral grows as f falls."""
    by_shrink = offset[0] ** 2 + offset[1] ** 2 + offset[2] ** 2
    for i in range(active[5]):
        ball, weight = active[i], work[0, i]
        for axis in range(4):
            change = 2 * weight * b[3, ball]
            if axis < 3:
                from_centre = point[axis] - b[axis, ball]
                change = 2 * weight * ((1 - s) * offset[axis] + s * from_centre)
                by_shrink -= weight * from_centre**2
            for term in range(2):
                gradients[term, 4 * ball + axis] += rates[term] * change
    for term in range(2):
        gradients[term, -1] += rates[term] * by_shrink
