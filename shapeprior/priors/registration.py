"""Registration of sets of balls, with and without known correspondence (Abhau et al., section 3).

A set of balls is an array of rows (x, y, z, radius), in mm. Its size is the RMS of its centred rows' lengths.
"""

import itertools
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from shapeprior.geometry.affines import nearest_rotation

RADIUS_WEIGHT = 1.0  # α of (2): a millimetre of radius counts as much as one of position
# σ of (3) at each step, in sizes. Wide matches find the rough pose, and narrow ones the detail.
SIMILARITY_SIGMAS, NON_RIGID_SIGMAS = np.geomspace(0.3, 0.06, 14), np.geomspace(0.2, 0.05, 10)
SWAPPABLE_AXES = 2.5  # principal axes whose variances are within this ratio may be in the other order in another shape
# Patients mostly lie alike, so a nearly symmetric organ is turned over only if its mismatch falls by this factor.
TURNING_GAIN = 1.25
DISPLACEMENT_WIDTH = 0.7  # sizes; so wide a kernel bends whole parts, and cannot move single balls
DISPLACEMENT_PENALTY = 0.01  # per ball: the ridge that keeps the displacement smooth


@dataclass(frozen=True)
class Similarity:
    """x ↦ scale · rotation · x + translation. Call it on balls."""

    scale: float
    rotation: np.ndarray
    translation: np.ndarray

    def __call__(self, balls: np.ndarray) -> np.ndarray:
        centres = self.scale * balls[:, :3] @ self.rotation.T + self.translation
        return np.column_stack([centres, self.scale * balls[:, 3]])

    @property
    def degrees(self) -> float:
        return float(np.degrees(np.arccos(np.clip((np.trace(self.rotation) - 1) / 2, -1, 1))))

    def inverse(self) -> "Similarity":
        return Similarity(1 / self.scale, self.rotation.T, -self.translation @ self.rotation / self.scale)


def register(moving: np.ndarray, fixed: np.ndarray) -> tuple[Similarity, float]:
    """Align two sets of balls in any poses, without knowing which ball is which.

    Runs `register_from` from the pose as it is, and from every pairing of principal axes that does not reflect.

    Parameters
    ----------
    moving, fixed : ndarray (m, 4) and (n, 4)
        Rows (x, y, z, radius) in mm, best from `shapes.interior_balls`.

    Returns
    -------
    pose : Similarity
        Maps `moving` onto `fixed`.
    mismatch : float
        The mean squared distance from each ball to the nearest of the other set, over the squared size of `fixed`.
    """
    variances, moving_axes = np.linalg.eigh(np.cov(moving[:, :3].T))
    _, fixed_axes = np.linalg.eigh(np.cov(fixed[:, :3].T))
    pairings = [
        fixed_axes @ (np.eye(3)[order] * signs) @ moving_axes.T
        for order in map(list, itertools.permutations(range(3)))
        if np.all(variances[order] <= SWAPPABLE_AXES * np.abs(variances))
        for signs in itertools.product((1, -1), repeat=3)
    ]
    unturned = register_from(moving, fixed, np.eye(3))
    turned = [register_from(moving, fixed, pairing) for pairing in pairings if np.linalg.det(pairing) > 0]
    best = min([unturned, *turned], key=lambda result: result[1])
    return unturned if unturned[1] < TURNING_GAIN * best[1] else best


def register_from(moving: np.ndarray, fixed: np.ndarray, rotation: np.ndarray) -> tuple[Similarity, float]:
    """Algorithm 1, expectation-maximisation with σ annealed, from one (3, 3) rotation. Otherwise as `register`."""
    size = _size(fixed)
    scale = size / _size(moving)
    centroid = moving[:, :3].mean(0)
    pose = Similarity(scale, rotation, fixed[:, :3].mean(0) - scale * rotation @ centroid)
    for sigma in size * SIMILARITY_SIGMAS:
        pose = best_similarity(moving, fixed, _soft_matches(pose(moving), fixed, sigma))
        # Soft matches pull towards the middle and would shrink the shape, so it keeps its first scale.
        pose = Similarity(scale, pose.rotation, pose.translation + (pose.scale - scale) * pose.rotation @ centroid)
    costs = _pair_costs(pose(moving), fixed)
    return pose, float(costs.min(0).mean() + costs.min(1).mean()) / (2 * size**2)


def register_non_rigid(moving: np.ndarray, fixed: np.ndarray, carried: np.ndarray) -> np.ndarray:
    """Find a smooth displacement field by the same EM, as coherent point drift does, and apply it to other balls.

    Parameters
    ----------
    moving, fixed : ndarray (m, 4) and (n, 4)
        Rows (x, y, z, radius) in mm, already aligned by `register`.
    carried : ndarray (k, 4)
        Balls in the frame of `moving`.

    Returns
    -------
    ndarray (k, 4)
        `carried` with displaced centres and the same radii.
    """
    size = _size(fixed)

    def kernel_at(balls: np.ndarray) -> np.ndarray:
        return np.exp(-0.5 * cdist(balls[:, :3], moving[:, :3], "sqeuclidean") / (DISPLACEMENT_WIDTH * size) ** 2)

    kernel = kernel_at(moving)
    ridge = DISPLACEMENT_PENALTY * len(moving) * np.eye(len(moving))
    warped = moving.copy()
    for sigma in size * NON_RIGID_SIGMAS:
        matches = _soft_matches(warped, fixed, sigma)
        weights = matches.sum(1, keepdims=True)
        # Soft matching pulls a shape inwards even when it is matched to itself, so that part is subtracted.
        self_matches = _soft_matches(warped, warped, sigma)
        pull = matches @ fixed[:, :3] / weights - self_matches @ warped[:, :3] / self_matches.sum(1, keepdims=True)
        coefficients = np.linalg.solve(weights * kernel + ridge, weights * (warped[:, :3] + pull - moving[:, :3]))
        warped[:, :3] = moving[:, :3] + kernel @ coefficients
    return np.column_stack([carried[:, :3] + kernel_at(carried) @ coefficients, carried[:, 3]])


def best_similarity(moving: np.ndarray, fixed: np.ndarray, matches: np.ndarray | None = None) -> Similarity:
    """Weighted Procrustes alignment, which minimises (12) and is the M-step (7).

    `matches[j, i]` weighs moving ball j against fixed ball i. Without it, balls of the same number match.
    """
    matches = np.eye(len(moving)) if matches is None else matches
    weights = matches.sum(1)
    moving_centroid = weights @ moving[:, :3] / weights.sum()
    fixed_centroid = matches.sum(0) @ fixed[:, :3] / weights.sum()
    centred = moving[:, :3] - moving_centroid
    covariance = (fixed[:, :3] - fixed_centroid).T @ matches.T @ centred
    rotation = nearest_rotation(covariance)
    agreement = np.sum(covariance * rotation) + RADIUS_WEIGHT * moving[:, 3] @ matches @ fixed[:, 3]
    scale = agreement / (weights @ ((centred**2).sum(1) + RADIUS_WEIGHT * moving[:, 3] ** 2))
    return Similarity(float(scale), rotation, fixed_centroid - scale * rotation @ moving_centroid)


def matching_order(balls: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """The permutation of aligned `balls` that best matches `reference`: (8), by the Kuhn-Munkres algorithm."""
    return linear_sum_assignment(_pair_costs(reference, balls))[1]


def _pair_costs(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The summand of (2), for every pair."""
    weights = np.array([1, 1, 1, np.sqrt(RADIUS_WEIGHT)])
    return cdist(first * weights, second * weights, "sqeuclidean")


def _soft_matches(first: np.ndarray, second: np.ndarray, sigma: float) -> np.ndarray:
    """The E-step (6), taken both ways so that no part of either shape is left unmatched."""
    costs = _pair_costs(first, second)
    # The floor is below rounding, and avoids underflow.
    to_first, to_second = (
        np.exp(np.maximum((costs.min(axis, keepdims=True) - costs) / (2 * sigma**2), -40)) for axis in (0, 1)
    )
    return (to_first / to_first.sum(0) + to_second / to_second.sum(1, keepdims=True)) / 2


def _size(balls: np.ndarray) -> float:
    return float(np.sqrt(balls[:, :3].var(0).sum() + np.mean(balls[:, 3] ** 2)))
