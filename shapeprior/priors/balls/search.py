"""Minimises an energy over pose, shape and shrink factor: (32) and (33) of Abhau et al."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from shapeprior.priors.balls.descent import descend
from shapeprior.priors.balls.energy import Energy
from shapeprior.priors.balls.space import BallSpace
from shapeprior.priors.balls.target import SHRINK
from shapeprior.priors.registration import Similarity
from shapeprior.threads import parallel_map

SHIFT, TURN, SCALE, SQUEEZE, SHAPE = slice(0, 3), slice(3, 6), 6, 7, slice(8, None)
Watch = Callable[[float, np.ndarray], None]


@dataclass(frozen=True)
class Search:
    beta: float  # the weight of the squared Mahalanobis distance
    generations: int
    steps: int
    population: int = 16
    searched_modes: int = 10  # CMA-ES moves these; the gradient steps move all
    free: int | None = None  # how many directions of the shape space may move at all
    pose_weight: float = 1.0  # of the pose's own Mahalanobis distance, relative to the shape's


@dataclass(frozen=True)
class Objective:
    """Parameters are in standard deviations about a starting pose: shift, turn, scale, shrink factor, shape."""

    space: BallSpace
    start: Similarity
    energy: Energy
    search: Search

    @property
    def dimension(self) -> int:
        return SHAPE.start + len(self._directions)

    @property
    def _directions(self) -> np.ndarray:
        return self.space.whitening[: self.search.free]

    @property
    def _units(self) -> tuple[float, float, float, float]:
        return 0.12 * self.start.scale / np.sqrt(len(self.space.mean)), 0.12, 0.07, 0.4

    def pose(self, parameters: np.ndarray) -> Similarity:
        shift, turn, scale, _ = self._units
        return Similarity(
            self.start.scale * np.exp(scale * parameters[SCALE]),
            Rotation.from_rotvec(turn * parameters[TURN]).as_matrix() @ self.start.rotation,
            self.start.shift + shift * parameters[SHIFT],
        )

    def skin(self, parameters: np.ndarray) -> tuple[np.ndarray, float]:
        """The balls in the patient, and the shrink factor."""
        shrink = 1 / (1 + (1 / SHRINK - 1) * np.exp(-self._units[3] * parameters[SQUEEZE]))
        return self.pose(parameters)(self.space.balls(self._tangent(parameters))), float(shrink)

    def value(self, parameters: np.ndarray) -> float:
        return self.energy(*self.skin(parameters))[0] + float(parameters @ (self._stiffness(parameters) * parameters))

    def gradient(self, parameters: np.ndarray) -> np.ndarray:
        pose, (balls, shrink) = self.pose(parameters), self.skin(parameters)
        slope = self.energy(balls, shrink, gradient=True)[1]
        by_ball, arms = slope[:-1].reshape(-1, 4), balls - np.append(pose.shift, 0)
        by_unit_ball = pose.scale * np.column_stack([by_ball[:, :3] @ pose.rotation, by_ball[:, 3]])
        shift, turn, scale, squeeze = self._units
        # Rotations do not commute, so a torque is carried back to the rotation vector (to second order).
        torque, half = np.cross(arms[:, :3], by_ball[:, :3]).sum(0), turn * parameters[TURN] / 2
        torque = torque - np.cross(half, torque) + np.cross(half, np.cross(half, torque)) * 2 / 3
        data = [
            shift * by_ball[:, :3].sum(0),
            turn * torque,
            [scale * np.sum(arms * by_ball), squeeze * shrink * (1 - shrink) * slope[-1]],
            self._directions @ self.space.pull_back(self._tangent(parameters), by_unit_ball),
        ]
        return np.concatenate(data) + 2 * self._stiffness(parameters) * parameters

    def _tangent(self, parameters: np.ndarray) -> np.ndarray:
        return parameters[SHAPE] @ self._directions[: len(parameters[SHAPE])]

    def _stiffness(self, parameters: np.ndarray) -> np.ndarray:
        weights = np.full(len(parameters), self.search.beta)
        weights[:SQUEEZE] *= self.search.pose_weight
        return weights


def minimise(objective: Objective, seed: int = 0, watch: Watch = lambda fraction, parameters: None) -> np.ndarray:
    """CMA-ES searches, and gradient steps finish."""
    parameters = np.zeros(objective.dimension)
    if objective.search.generations:
        best = evolve(objective, seed, watch)
        parameters[: len(best)] = best
    watch(0.8, parameters)
    return descend(objective.gradient, parameters, np.full(len(parameters), 0.25), objective.search.steps)


def evolve(objective: Objective, seed: int, watch: Watch) -> np.ndarray:
    from cma import CMAEvolutionStrategy  # slow to import

    search, rng = objective.search, np.random.default_rng(seed)
    options = {
        "popsize": search.population,
        "verbose": -9,
        "seed": np.nan,  # leaves numpy's global generator alone
        "randn": lambda *shape: rng.standard_normal(shape),
    }
    best = np.zeros(min(objective.dimension, SHAPE.start + search.searched_modes))
    strategy = CMAEvolutionStrategy(best, 0.6, options)
    lowest = objective.value(best)
    for generation in range(search.generations):
        candidates = strategy.ask()
        values = parallel_map(objective.value, candidates)
        strategy.tell(candidates, values)
        if min(values) < lowest:
            lowest, best = min(values), candidates[int(np.argmin(values))]
        watch(0.8 * generation / search.generations, best)
    return best
