"""How each method's prior is learned from the training set."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from shapeprior.errors import NotFoundError
from shapeprior.priors.balls import learning as balls
from shapeprior.priors.levelset import learning as levelset
from shapeprior.priors.protocol import Prior
from shapeprior.priors.shapes import TrainingShape
from shapeprior.progress import Reporter
from shapeprior.training.options import TrainingOptions
from shapeprior.training.training_set import CALIBRATION_CASES, TrainingSet

Learned = tuple[Prior, np.ndarray, list[str]]  # the prior, the Dice with which it rebuilds each shape, and notes
Learner = Callable[[Sequence[TrainingShape], TrainingSet | None, TrainingOptions, Reporter], Learned]


def _learn_balls(
    shapes: Sequence[TrainingShape], scans: TrainingSet | None, options: TrainingOptions, reporter: Reporter
) -> Learned:
    return balls.learn_prior(shapes, options.balls, reporter)


def _learn_level_set(
    shapes: Sequence[TrainingShape], scans: TrainingSet | None, options: TrainingOptions, reporter: Reporter
) -> Learned:
    """With images, the weights of the paper's energy are also chosen, on the calibration cases."""
    reporter(0, "Aligning the shapes")
    aligned = levelset.align_shapes(shapes)
    modes = options.modes or 10  # the default of `train_levelset`
    prior, rebuilt_dice = levelset.learn_prior(aligned, modes)

    tuning = []
    if scans:
        cases = scans.calibration[: max(1, round(CALIBRATION_CASES * options.effort))]
        for case in reporter.part(0.1, 0.3).each(cases, "Choosing the weights"):
            number = next((number for number, shape in enumerate(shapes) if shape is case.shape), None)
            with suppress(NotFoundError):  # the paper's first guess fails on this scan whatever the weights
                problem = prior.contour_problem(case.detail.scan, scans.levels, case.detail.centre)
                tuning.append(levelset.TuningCase(number, problem, case.detail.organ))
    if tuning:
        prior = replace(prior, weights=levelset.choose_weights(aligned, modes, tuning, reporter.part(0.3, 1)))
    return prior, rebuilt_dice, [f"The shapes were aligned by their moments ({aligned.scaling})."]


LEARNERS: dict[str, Learner] = {"balls": _learn_balls, "levelset": _learn_level_set}
