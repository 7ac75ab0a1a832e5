"""Minimises an energy over pose, shape and shrink factor: (32) and (33) of Abhau et al."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from shapeprior.priors.balls.energy import Energy
from shapeprior.priors.balls.skin import DEFAULT_SHRINK
from shapeprior.priors.balls.space import BallSpace
from shapeprior.priors.registration import Similarity
from shapeprior.threads import parallel_map

TRANSLATION, ROTATION, SCALE, SHRINK, SHAPE = slice(0, 3), slice(3, 6), 6, 7, slice(8, None)  # in a parameter vector

# The standard deviations of the prior on what the shape space leaves out: how far off a starting pose may be.
TRANSLATION_SD = 0.12  # of the centres' RMS distance from their centroid
ROTATION_SD = 0.12  # radians
SCALE_SD = 0.07  # of the scale's logarithm
SHRINK_SD = 0.4  # of the shrink factor's logit

# Adam's 1 - β₁ and 1 - β₂. The memories are short, since a run has at most a hundred steps.
MEAN_RATE, SQUARE_RATE = 0.25, 0.05
# Of the mean square over all parameters, added to each one's own. It keeps a parameter that hardly matters, such as
# a buried ball, from wandering.
SHARED_SQUARE = 0.3

Callback = Callable[[float, np.ndarray], None]  # takes the fraction done and the best parameters so far


@dataclass(frozen=True)
class SearchOptions:
    beta: float  # β of (32): the weight of the squared Mahalanobis distance
    generations: int  # of CMA-ES
    steps: int  # of Adam
    population: int = 16
    searched_modes: int = 10  # CMA-ES is slow in many dimensions, so it moves only these; Adam moves all
    free_modes: int | None = None  # if given, no other direction of the shape space moves at all
    pose_weight: float = 1.0  # of the pose's own Mahalanobis distance, relative to the shape's


@dataclass(frozen=True)
class Objective:
    """The energy plus β times the squared Mahalanobis distance. Parameters are standard deviations about `start`."""

    space: BallSpace
    start: Similarity
    energy: Energy
    options: SearchOptions

    @property
    def directions(self) -> np.ndarray:
        return self.space.whitening[: self.options.free_modes]

    def pose(self, parameters: np.ndarray) -> Similarity:
        return Similarity(
            self.start.scale * np.exp(SCALE_SD * parameters[SCALE]),
            Rotation.from_rotvec(ROTATION_SD * parameters[ROTATION]).as_matrix() @ self.start.rotation,
            self.start.translation + self._translation_sd_mm * parameters[TRANSLATION],
        )

    def skin(self, parameters: np.ndarray) -> tuple[np.ndarray, float]:
        """The balls in the patient, and the shrink factor."""
        shrink = 1 / (1 + (1 / DEFAULT_SHRINK - 1) * np.exp(-SHRINK_SD * parameters[SHRINK]))
        return self.pose(parameters)(self.space.balls(self._tangent(parameters))), float(shrink)

    def value(self, parameters: np.ndarray) -> float:
        return self.energy(*self.skin(parameters))[0] + float(parameters @ self._weighted(parameters))

    def gradient(self, parameters: np.ndarray) -> np.ndarray:
        """By the chain rule. `by_x` is the energy's derivative with respect to x."""
        pose = self.pose(parameters)
        balls, shrink = self.skin(parameters)
        _, by_skin = self.energy(balls, shrink, gradient=True)
        by_ball = by_skin[:-1].reshape(-1, 4)
        by_normalised_ball = pose.scale * np.column_stack([by_ball[:, :3] @ pose.rotation, by_ball[:, 3]])
        centred = balls - np.append(pose.translation, 0)
        torque = np.cross(centred[:, :3], by_ball[:, :3]).sum(0)
        # Rotations do not commute, so the torque is carried back to the rotation vector (to second order).
        half = ROTATION_SD * parameters[ROTATION] / 2
        by_parameters = [
            self._translation_sd_mm * by_ball[:, :3].sum(0),
            ROTATION_SD * (torque - np.cross(half, torque) + np.cross(half, np.cross(half, torque)) * 2 / 3),
            SCALE_SD * np.sum(centred * by_ball),
            SHRINK_SD * shrink * (1 - shrink) * by_skin[-1],
            self.directions @ self.space.pull_back(self._tangent(parameters), by_normalised_ball),
        ]
        return np.hstack(by_parameters) + 2 * self._weighted(parameters)

    @property
    def _translation_sd_mm(self) -> float:
        return TRANSLATION_SD * self.start.scale / np.sqrt(len(self.space.mean))

    def _tangent(self, parameters: np.ndarray) -> np.ndarray:
        return parameters[SHAPE] @ self.directions[: len(parameters[SHAPE])]

    def _weighted(self, parameters: np.ndarray) -> np.ndarray:
        """Each parameter times its weight in the penalty."""
        weights = np.full(len(parameters), self.options.beta)
        weights[:SHRINK] *= self.options.pose_weight
        return weights * parameters


def minimise(objective: Objective, seed: int = 0, callback: Callback = lambda fraction, best: None) -> np.ndarray:
    """The best parameters: CMA-ES searches, and Adam finishes. The callback counts CMA-ES as 0.8 of the work."""
    parameters = np.zeros(SHAPE.start + len(objective.directions))
    if objective.options.generations:
        searched = slice(SHAPE.start + objective.options.searched_modes)
        parameters[searched] = _cma_es(objective, parameters[searched], seed, callback)
    callback(0.8, parameters)
    # In standard deviations, so that a few dozen steps cross the range of likely shapes.
    return adam(objective.gradient, parameters, step_size=0.25, steps=objective.options.steps)


def adam(gradient: Callable[[np.ndarray], np.ndarray], start: np.ndarray, step_size: float, steps: int) -> np.ndarray:
    """The parameters after `steps` steps of about `step_size` each, which falls to 0 over the second half.

    A skin's integrals are only piecewise smooth, which stalls line searches.
    """
    position = start.astype(float)
    mean, square = np.zeros(start.shape), np.zeros(start.shape)
    for step in range(1, steps + 1):
        slope = gradient(position) * step_size
        mean += MEAN_RATE * (slope - mean)
        square += SQUARE_RATE * (slope**2 - square)
        scale = np.sqrt((square + SHARED_SQUARE * square.mean()) / (1 - (1 - SQUARE_RATE) ** step)) + 1e-300
        decay = min(1.0, 2 * (1 - (step - 1) / steps))
        position -= step_size * decay * mean / (1 - (1 - MEAN_RATE) ** step) / scale
    return position


def _cma_es(objective: Objective, start: np.ndarray, seed: int, callback: Callback) -> np.ndarray:
    from cma import CMAEvolutionStrategy  # slow to import

    rng = np.random.default_rng(seed)
    strategy = CMAEvolutionStrategy(
        start,
        sigma0=0.6,  # standard deviations, so that the first generation is made of likely shapes
        inopts={
            "popsize": objective.options.population,
            "verbose": -9,
            "seed": np.nan,  # leaves numpy's global generator alone
            "randn": lambda *shape: rng.standard_normal(shape),
        },
    )
    lowest, best = objective.value(start), start
    for generation in range(objective.options.generations):
        candidates = strategy.ask()
        values = parallel_map(objective.value, candidates)
        strategy.tell(candidates, values)
        if min(values) < lowest:
            lowest, best = min(values), candidates[int(np.argmin(values))]
        callback(0.8 * generation / objective.options.generations, best)
    return best
