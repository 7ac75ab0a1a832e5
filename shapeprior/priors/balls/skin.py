"""The skin surface of a set of balls (Abhau et al., section 5.1), evaluated without a mesh.

Balls are rows (x, y, z, radius). For the shrink factor s, with weights prescaled by 1/s, a point x is inside the skin
where

    f(x) = min over the simplex of (1 - s) |x - y|² + Σ λᵢ (s |x - cᵢ|² - rᵢ²),   y = Σ λᵢ cᵢ

is not positive. The weights λ blend the balls into one, centred at y. At most four balls take part in the minimum,
and neighbouring voxels mostly share them.
"""

from dataclasses import dataclass

import numpy as np

from shapeprior.geometry.volume import Volume
from shapeprior.threads import kernel

DEFAULT_SHRINK = 0.5  # midway between the balls' convex hull (0) and their union (1)
RAMP = 0.9  # voxels on either side of the skin over which occupancy goes from 0 to 1, so that integrals have gradients
VOLUME, BODY, SURFACE = range(3)  # the order of the integrals

# The kernels take the balls transposed, (4, k), and keep their state in two arrays, so that no voxel allocates.
_MOST_ACTIVE = _SIZE = 5  # four balls and one that is joining; the entry of `active` after theirs is their number
_WEIGHTS, _GOAL, _EDGE_X, _EDGE_Y, _EDGE_Z, _FACTOR = range(6)  # the rows of `work`; the factors take the rest
_NO_DEPTHS = np.zeros((0, 0, 0), np.float32)


@dataclass(frozen=True)
class Integrands:
    """Fields on one grid: `body` is integrated over the inside of a skin, and `surface` over the skin itself."""

    grid: Volume
    body_sums: np.ndarray  # running sums along z, so that the sweep can skip the interior
    surface: np.ndarray

    @classmethod
    def of(cls, body: Volume, surface: np.ndarray | None = None) -> "Integrands":
        sums = np.pad(np.cumsum(body.array, axis=2, dtype=np.float64), ((0, 0), (0, 0), (1, 0)))
        surface = np.zeros(body.array.shape) if surface is None else surface
        return cls(body, np.ascontiguousarray(sums), np.ascontiguousarray(surface, np.float32))

    def integrate(self, balls: np.ndarray, shrink: float, gradient: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """The volume, the body integral and the surface integral, in voxel units, and the first two's gradients.

        A gradient runs over the balls' rows, in millimetres, and then the shrink factor.
        """
        gradients = np.zeros((2, balls.size + 1 if gradient else 0))
        sums = _sweep(_in_voxels(balls, self.grid), shrink, self.body_sums, self.surface, RAMP, gradients, _NO_DEPTHS)
        gradients[:, :-1] /= self.grid.spacing
        return sums, gradients


def depth(balls: np.ndarray, shrink: float, grid: Volume, truncation: float) -> Volume:
    """The signed distance from the skin in mm, positive inside, and clipped at `truncation` mm."""
    voxels = truncation / grid.spacing
    depths = np.full(grid.array.shape, -voxels, np.float32)
    _sweep(_in_voxels(balls, grid), shrink, np.zeros((0, 0, 0)), _NO_DEPTHS, voxels, np.zeros((2, 0)), depths)
    return grid.with_array(depths * np.float32(grid.spacing))


def occupancy(balls: np.ndarray, shrink: float, grid: Volume) -> Volume:
    """The fraction of each voxel that the skin encloses, as a smoothstep of its depth."""
    ramp = RAMP * grid.spacing
    t = depth(balls, shrink, grid, ramp).array / ramp
    return grid.with_array(0.5 + t * (0.75 - 0.25 * t * t))


def grid_around(balls: np.ndarray, spacing: float, margin: float = 0.0) -> Volume:
    """A grid that holds the balls, and so their skin, with `margin` mm and two voxels to spare."""
    padded = balls[:, 3:] + margin + 2 * spacing
    return Volume.covering((balls[:, :3] - padded).min(0), (balls[:, :3] + padded).max(0), spacing)


def skin_function(balls: np.ndarray, shrink: float, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """f at (n, 3) points, and the (n, k) weights λ that attain it. The gradient of f is 2 (x - λ @ centres)."""
    centre = np.append(balls[:, :3].mean(0), 0)
    return _at_points(np.ascontiguousarray((balls - centre).T), shrink, np.ascontiguousarray(points - centre[:3]))


def _in_voxels(balls: np.ndarray, grid: Volume) -> np.ndarray:
    return np.ascontiguousarray(((balls - np.append(grid.origin, 0)) / grid.spacing).T)


@kernel
def _minimise(
    balls: np.ndarray,
    lifted: np.ndarray,
    shrink: float,
    x: float,
    y: float,
    z: float,
    active: np.ndarray,
    work: np.ndarray,
) -> tuple[float, float, float, float]:
    """f at (x, y, z), and that point's offset from the blended centre, by the active-set method.

    It starts from the previous point's solution in `active` and `work`, and leaves its own there. See `_new_solver`.
    """
    blend = max(1 - shrink, 1e-7)
    size = active[_SIZE]
    value, dx, dy, dz = 0.0, 0.0, 0.0, 0.0
    for _ in range(60):  # a step or two suffice; the limit only ends cycling from rounding
        # The minimum on the set's affine hull, from the LDLᵀ factors of the edges' Gram matrix. With five balls, or
        # coplanar ones, the ridge makes the step so long that it is cut short where one ball drops out.
        first = active[0]
        work[_GOAL, 0] = 1.0
        if size > 1:
            base_x = blend * balls[0, first] - x * (blend + shrink)
            base_y = blend * balls[1, first] - y * (blend + shrink)
            base_z = blend * balls[2, first] - z * (blend + shrink)
            for i in range(1, size):
                ball = active[i]
                edge_x, edge_y, edge_z = (
                    balls[0, ball] - balls[0, first],
                    balls[1, ball] - balls[1, first],
                    balls[2, ball] - balls[2, first],
                )
                work[_EDGE_X, i], work[_EDGE_Y, i], work[_EDGE_Z, i] = edge_x, edge_y, edge_z
                right_side = (
                    -(edge_x * base_x + edge_y * base_y + edge_z * base_z + 0.5 * (lifted[ball] - lifted[first]))
                    / blend
                )
                diagonal = edge_x * edge_x + edge_y * edge_y + edge_z * edge_z
                ridge = 1e-11 * diagonal + 1e-14
                for j in range(1, i):
                    entry = edge_x * work[_EDGE_X, j] + edge_y * work[_EDGE_Y, j] + edge_z * work[_EDGE_Z, j]
                    for k in range(1, j):
                        entry -= work[_FACTOR + i, k] * work[_FACTOR + j, k] / work[_FACTOR + k, k]
                    work[_FACTOR + i, j] = entry * work[_FACTOR + j, j]
                    diagonal -= entry * work[_FACTOR + i, j]
                    right_side -= work[_FACTOR + i, j] * work[_GOAL, j]
                work[_FACTOR + i, i] = 1 / max(diagonal, ridge)
                work[_GOAL, i] = right_side
            for i in range(size - 1, 0, -1):
                weight = work[_GOAL, i] * work[_FACTOR + i, i]
                for j in range(i + 1, size):
                    weight -= work[_FACTOR + j, i] * work[_GOAL, j]
                work[_GOAL, i] = weight
                work[_GOAL, 0] -= weight

        # Step towards it until a weight reaches zero. That ball leaves the set.
        length, leaving = 1.0, -1
        for i in range(size):
            if work[_GOAL, i] < 0 and work[_WEIGHTS, i] < length * (work[_WEIGHTS, i] - work[_GOAL, i]):
                length, leaving = work[_WEIGHTS, i] / (work[_WEIGHTS, i] - work[_GOAL, i]), i
        for i in range(size):
            work[_WEIGHTS, i] += length * (work[_GOAL, i] - work[_WEIGHTS, i])
        if leaving >= 0:
            size -= 1
            active[leaving], work[_WEIGHTS, leaving] = active[size], work[_WEIGHTS, size]
            continue

        dx, dy, dz, mean_lifted = x, y, z, 0.0
        for i in range(size):
            dx -= work[_WEIGHTS, i] * balls[0, active[i]]
            dy -= work[_WEIGHTS, i] * balls[1, active[i]]
            dz -= work[_WEIGHTS, i] * balls[2, active[i]]
            mean_lifted += work[_WEIGHTS, i] * lifted[active[i]]
        value = (
            blend * (dx * dx + dy * dy + dz * dz)
            + mean_lifted
            + shrink * (x * (2 * dx - x) + y * (2 * dy - y) + z * (2 * dz - z))
        )

        # The ball along whose weight f falls fastest joins the set. Mostly there is none, which a count shows sooner.
        by_x, by_y, by_z = (
            -2 * (blend * dx + shrink * x),
            -2 * (blend * dy + shrink * y),
            -2 * (blend * dz + shrink * z),
        )
        lowest = mean_lifted + by_x * (x - dx) + by_y * (y - dy) + by_z * (z - dz) - 1e-6
        candidates = 0
        for ball in range(len(lifted)):
            candidates += lifted[ball] + by_x * balls[0, ball] + by_y * balls[1, ball] + by_z * balls[2, ball] < lowest
        if candidates == 0 or size == _MOST_ACTIVE:
            break
        for ball in range(len(lifted)):
            slope = lifted[ball] + by_x * balls[0, ball] + by_y * balls[1, ball] + by_z * balls[2, ball]
            if slope < lowest:
                lowest, active[size] = slope, ball
        work[_WEIGHTS, size] = 0.0
        size += 1
    active[_SIZE] = size
    return value, dx, dy, dz


@kernel
def _new_solver(balls: np.ndarray, shrink: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The state of `_minimise`, with the first ball alone in the active set.

    `lifted` is s |c|² - r² for each ball, and `active` lists the set's balls. The rows of `work` hold their weights λ,
    the weights at the minimum on their affine hull, the edges from the first ball to the others, and the LDLᵀ
    factors, with 1 / D on the diagonal.
    """
    lifted = np.empty(balls.shape[1])
    for ball in range(len(lifted)):
        lifted[ball] = shrink * (balls[0, ball] ** 2 + balls[1, ball] ** 2 + balls[2, ball] ** 2) - balls[3, ball] ** 2
    active, work = np.zeros(_MOST_ACTIVE + 1, np.int64), np.zeros((_FACTOR + _MOST_ACTIVE, _MOST_ACTIVE))
    active[_SIZE], work[_WEIGHTS, 0] = 1, 1.0
    return lifted, active, work


@kernel
def _at_points(balls: np.ndarray, shrink: float, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    lifted, active, work = _new_solver(balls, shrink)
    values, weights = np.empty(len(points)), np.zeros((len(points), balls.shape[1]))
    for n in range(len(points)):
        values[n] = _minimise(balls, lifted, shrink, points[n, 0], points[n, 1], points[n, 2], active, work)[0]
        for i in range(active[_SIZE]):
            weights[n, active[i]] += work[_WEIGHTS, i]
    return values, weights


@kernel
def _sweep(
    balls: np.ndarray,
    shrink: float,
    body_sums: np.ndarray,
    surface: np.ndarray,
    ramp: float,
    gradients: np.ndarray,
    depths: np.ndarray,
) -> np.ndarray:
    """Visit the voxels within `ramp` of the skin, line by line, to integrate over it or to fill `depths` if given."""
    lifted, active, work = _new_solver(balls, shrink)
    drawing = depths.size > 0
    shape = depths.shape if drawing else surface.shape
    low = [max(0, int(np.ceil((balls[axis] - balls[3]).min() - ramp))) for axis in range(3)]
    high = [min(shape[axis], int((balls[axis] + balls[3]).max() + ramp + 1)) for axis in range(3)]
    largest_radius = balls[3].max()
    # How far each voxel of the neighbouring lines is known to lie outside.
    clearance = np.zeros((shape[1] + 1, shape[2]))
    integrals = np.zeros(3)
    for i in range(low[0], high[0]):
        for j in range(low[1], high[1]):
            for k in range(low[2], high[2]):
                clearance[j + 1, k] = max(clearance[j + 1, k], clearance[j, k]) - 1
            k = low[2]
            while k < high[2]:
                if clearance[j + 1, k] >= ramp:
                    k += 1
                    continue
                value, dx, dy, dz = _minimise(balls, lifted, shrink, float(i), float(j), float(k), active, work)
                to_centre = np.sqrt(dx * dx + dy * dy + dz * dz)
                radius = np.sqrt(max(to_centre * to_centre - value, 0.0))  # of the blended ball
                slope = max(to_centre + radius, 1e-3)
                below = -value / slope  # the depth below the skin
                if below <= -ramp:
                    gap = np.sqrt(value + largest_radius * largest_radius) - largest_radius  # at least, to the skin
                    for ahead in range(k, min(k + int(gap) + 1, high[2])):
                        clearance[j + 1, ahead] = max(clearance[j + 1, ahead], gap - (ahead - k))
                elif below >= ramp:
                    # The line's chord through the blended ball is inside as well.
                    chord = np.sqrt(max((radius - ramp) ** 2 - dx * dx - dy * dy, 0.0)) - dz
                    end = min(k + 1 + int(max(chord, 0.0)), high[2])
                    if drawing:
                        depths[i, j, k:end] = ramp
                    else:
                        integrals[VOLUME] += end - k
                        integrals[BODY] += body_sums[i, j, end] - body_sums[i, j, k]
                    k = end - 1
                elif drawing:
                    depths[i, j, k] = below
                else:
                    t = below / ramp  # the smoothstep of `occupancy`, and its derivative
                    occupied, delta = 0.5 + t * (0.75 - 0.25 * t * t), 0.75 * (1 - t * t) / ramp
                    body = body_sums[i, j, k + 1] - body_sums[i, j, k]
                    integrals[VOLUME] += occupied
                    integrals[BODY] += occupied * body
                    integrals[SURFACE] += delta * surface[i, j, k]
                    if gradients.shape[1]:
                        rates = (delta / slope, delta * body / slope)
                        _add_gradient(
                            balls, shrink, active, work, (float(i), float(j), float(k)), (dx, dy, dz), rates, gradients
                        )
                k += 1
    return integrals


@kernel
def _add_gradient(
    balls: np.ndarray,
    shrink: float,
    active: np.ndarray,
    work: np.ndarray,
    point: tuple[float, float, float],
    offset: tuple[float, float, float],
    rates: tuple[float, float],
    gradients: np.ndarray,
) -> None:
    """By the envelope theorem λ may be held fixed. `rates` is how fast each integral grows as f falls."""
    by_shrink = offset[0] ** 2 + offset[1] ** 2 + offset[2] ** 2
    for i in range(active[_SIZE]):
        ball, weight = active[i], work[_WEIGHTS, i]
        for axis in range(4):
            change = 2 * weight * balls[3, ball]
            if axis < 3:
                from_centre = point[axis] - balls[axis, ball]
                change = 2 * weight * ((1 - shrink) * offset[axis] + shrink * from_centre)
                by_shrink -= weight * from_centre**2
            for integral in range(2):
                gradients[integral, 4 * ball + axis] += rates[integral] * change
    for integral in range(2):
        gradients[integral, -1] += rates[integral] * by_shrink
