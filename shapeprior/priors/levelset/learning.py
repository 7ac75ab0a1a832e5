"""From training masks to a level-set prior, with its weights chosen by leaving one out."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from shapeprior.errors import NotFoundError
from shapeprior.geometry.conversion import occupancy
from shapeprior.geometry.masks import volume_ml
from shapeprior.geometry.volume import Volume
from shapeprior.geometry.voxels import dice, equivalent_radius
from shapeprior.priors.levelset.evolution import Problem, Weights, evolve
from shapeprior.priors.levelset.prior import PAPER_ROUNDS, LevelSetPrior
from shapeprior.priors.levelset.space import Aligned, MapSpace
from shapeprior.priors.shapes import TrainingShape
from shapeprior.progress import Reporter

UNTUNED = Weights(region=1.0, edge=2.0, shape=6.0, smoothing=1.5)
CHOICES = {"shape": (1.5, 3.0, 6.0, 9.0), "edge": (0.7, 2.0, 3.5), "smoothing": (0.8, 1.5, 3.0)}


@dataclass(frozen=True)
class TuningCase:
    """A training scan on which weights are tried."""

    shape_number: int | None  # the shape to leave out of the space meanwhile
    problem: Problem
    truth: Volume


def align_shapes(shapes: Sequence[TrainingShape], scaling: str | None = None) -> Aligned:
    spacing = equivalent_radius(1000 * float(np.median([volume_ml(shape.mask) for shape in shapes]))) / 14
    return Aligned.of([occupancy(shape.mask, 0.7 * spacing) for shape in shapes], spacing, scaling)


def learn_prior(aligned: Aligned, modes: int) -> tuple[LevelSetPrior, np.ndarray]:
    """The prior, and the Dice with which its modes rebuild each shape."""
    space = MapSpace.learn(aligned, modes)
    rebuilt = [
        dice(space.map(own).array > 0, truth > 0) for own, truth in zip(space.samples, aligned.maps, strict=True)
    ]
    volume = float(np.mean(aligned.maps > 0) * aligned.grid.array.size * aligned.grid.spacing**3)
    return LevelSetPrior(space, volume, UNTUNED), np.array(rebuilt)


def choose_weights(aligned: Aligned, modes: int, trials: Sequence[TuningCase], report: Reporter) -> Weights:
    """One weight at a time, by the mean Dice of each scan under a space that has not seen its shape."""
    spaces = [
        MapSpace.learn(replace(aligned, maps=np.delete(aligned.maps, [] if n is None else n, axis=0)), modes)
        for n in (trial.shape_number for trial in trials)
    ]
    scores: dict[Weights, float] = {}
    runs = itertools.count()

    def accuracy(space: MapSpace, trial: TuningCase, weights: Weights) -> float:
        report(min(1.0, next(runs) / (8 * len(trials))), "Choosing the weights")
        try:
            settled = evolve(space, trial.problem, weights, (PAPER_ROUNDS[0], 0)).refined
        except NotFoundError:
            return 0.0
        return dice(settled.resample_to(trial.truth, fill=-1.0).array > 0, trial.truth.array > 0.5)

    best = UNTUNED
    for name, values in CHOICES.items():
        for weights in (replace(best, **{name: value}) for value in values):
            if weights not in scores:
                scores[weights] = sum(accuracy(s, trial, weights) for s, trial in zip(spaces, trials, strict=True))
        best = max(scores, key=lambda weights: (scores[weights], weights == UNTUNED))
    return best
