"""Similarity transforms between sets of balls, with and without labels (Abhau et al., section 3)."""

from __future__ import annotations

import itertools
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from shapeprior.geometry.affines import nearest_rotation

ALPHA = 1.0  # the weight of radii against centres in (2)


@dataclass(frozen=True)
class Similarity:
    """x ↦ scale · rotation · x + shift."""

    scale: float
    rotation: np.ndarray
    shift: np.ndarray

    def __call__(self, balls: np.ndarray) -> np.ndarray:
        return np.column_stack([self.scale * balls[:, :3] @ self.rotation.T + self.shift, self.scale * balls[:, 3]])

    @property
    def degrees(self) -> float:
        return float(np.degrees(np.arccos(np.clip((np.trace(self.rotation) - 1) / 2, -1, 1))))

    def inverse(self) -> Similarity:
        return Similarity(1 / self.scale, self.rotation.T, -self.shift @ self.rotation / self.scale)


def best_similarity(moving: np.ndarray, fixed: np.ndarray, matches: np.ndarray | None = None) -> Similarity:
    """Minimises (12). `matches[j, i]` weighs moving ball j against fixed ball i; without it, like labels match."""
    matches = np.eye(len(moving)) if matches is None else matches
    own, theirs = matches.sum(1), matches.sum(0)
    moving_centre, fixed_centre = own @ moving[:, :3] / own.sum(), theirs @ fixed[:, :3] / own.sum()
    centred = moving[:, :3] - moving_centre
    covariance = (fixed[:, :3] - fixed_centre).T @ matches.T @ centred
    rotation = nearest_rotation(covariance)
    agreement = np.sum(covariance * rotation) + ALPHA * moving[:, 3] @ matches @ fixed[:, 3]
    scale = agreement / (own @ ((centred**2).sum(1) + ALPHA * moving[:, 3] ** 2))
    return Similarity(float(scale), rotation, fixed_centre - scale * rotation @ moving_centre)


def costs(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The summand of (2), for every pair."""
    weights = np.array([1, 1, 1, np.sqrt(ALPHA)])
    return cdist(first * weights, second * weights, "sqeuclidean")


def label(balls: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Kuhn-Munkres (8): the order of aligned `balls` that matches `reference`."""
    return linear_sum_assignment(costs(reference, balls))[1]


def expectation_maximisation(moving: np.ndarray, fixed: np.ndarray, start: Similarity) -> tuple[Similarity, float]:
    """Algorithm 1 with σ annealed. Also returns the mean squared mismatch, relative to the fixed shape's size."""
    pose, size = start, _size(fixed)
    for sigma in size * np.geomspace(0.3, 0.06, 14):
        pose = best_similarity(moving, fixed, _soft_matches(costs(pose(moving), fixed), sigma))
        # Soft matches pull towards the middle and would shrink the shape, so its size stays with the start's.
        centre = moving[:, :3].mean(0)
        pose = Similarity(start.scale, pose.rotation, pose.shift + (pose.scale - start.scale) * pose.rotation @ centre)
    remaining = costs(pose(moving), fixed)
    return pose, float(remaining.min(0).mean() + remaining.min(1).mean()) / (2 * size**2)


def register_from(moving: np.ndarray, fixed: np.ndarray, rotation: np.ndarray) -> tuple[Similarity, float]:
    scale = _size(fixed) / _size(moving)
    shift = fixed[:, :3].mean(0) - scale * rotation @ moving[:, :3].mean(0)
    return expectation_maximisation(moving, fixed, Similarity(scale, rotation, shift))


def register(moving: np.ndarray, fixed: np.ndarray) -> tuple[Similarity, float]:
    """From the pose as it is, and from every proper pairing of principal axes that are about as long."""
    (spreads, moving_axes), (_, fixed_axes) = (np.linalg.eigh(np.cov(balls[:, :3].T)) for balls in (moving, fixed))
    turns = [
        fixed_axes @ (np.eye(3)[order] * signs) @ moving_axes.T
        for order in map(list, itertools.permutations(range(3)))
        if np.all(spreads[order] <= 2.5 * np.abs(spreads))
        for signs in itertools.product((1, -1), repeat=3)
    ]
    as_it_is = register_from(moving, fixed, np.eye(3))
    tried = [register_from(moving, fixed, turn) for turn in turns if np.linalg.det(turn) > 0]
    best = min([as_it_is, *tried], key=lambda result: result[1])
    # Patients mostly lie alike, and a nearly symmetric organ should not be turned over for a slight gain.
    return as_it_is if as_it_is[1] < 1.25 * best[1] else best


def bend(moving: np.ndarray, fixed: np.ndarray, carried: np.ndarray) -> np.ndarray:
    """The same EM with a smooth displacement field, which is then applied to the `carried` balls."""
    size = _size(fixed)

    def closeness(balls: np.ndarray) -> np.ndarray:
        return np.exp(-0.5 * cdist(balls[:, :3], moving[:, :3], "sqeuclidean") / (0.7 * size) ** 2)

    kernel, bent = closeness(moving), moving.copy()
    for sigma in size * np.geomspace(0.2, 0.05, 10):
        matches = _soft_matches(costs(bent, fixed), sigma)
        # Less the pull that soft matching has on a shape even towards itself.
        own = _soft_matches(costs(bent, bent), sigma)
        weights = matches.sum(1, keepdims=True)
        pull = matches @ fixed[:, :3] / weights - own @ bent[:, :3] / own.sum(1, keepdims=True)
        wanted = bent[:, :3] + pull - moving[:, :3]
        coefficients = np.linalg.solve(weights * kernel + 0.01 * len(moving) * np.eye(len(moving)), weights * wanted)
        bent[:, :3] = moving[:, :3] + kernel @ coefficients
    return np.column_stack([carried[:, :3] + closeness(carried) @ coefficients, carried[:, 3]])


def _soft_matches(pair_costs: np.ndarray, sigma: float) -> np.ndarray:
    """The E-step (6), taken both ways so that no part of either shape is left unmatched."""
    matches = np.zeros_like(pair_costs)
    for axis in (0, 1):
        likelihood = np.exp(np.maximum((pair_costs.min(axis, keepdims=True) - pair_costs) / (2 * sigma**2), -40))
        matches += likelihood / likelihood.sum(axis, keepdims=True)
    return matches / 2


def _size(balls: np.ndarray) -> float:
    return float(np.sqrt(balls[:, :3].var(0).sum() + np.mean(balls[:, 3] ** 2)))
