"""From training masks to a medial-ball prior."""

from collections.abc import Sequence

import numpy as np
import SimpleITK as sitk

from shapeprior.errors import InputError
from shapeprior.priors.balls.correspondence import choose_count, correspond
from shapeprior.priors.balls.medial import medial_balls
from shapeprior.priors.balls.prior import BallPrior
from shapeprior.priors.balls.space import BallSpace
from shapeprior.priors.balls.target import Target
from shapeprior.priors.registration import best_similarity
from shapeprior.priors.shapes import TrainingShape
from shapeprior.progress import Reporter


def learn_prior(
    shapes: Sequence[TrainingShape], count: int | None, report: Reporter
) -> tuple[BallPrior, np.ndarray, list[str]]:
    """The prior, the Dice with which its balls rebuild each shape, and notes for the user."""
    for shape in shapes:
        voxels = np.count_nonzero(sitk.GetArrayViewFromImage(shape.mask))
        if voxels < 2 * (count or 15):
            raise InputError(f"{shape.name} has only {voxels} voxels, too few for {count or 15} balls. Use fewer.")
    targets = [Target.of(shape.mask) for shape in shapes]
    count = count or choose_count(targets, report.part(0, 0.2))

    medial = []
    for number, (shape, target) in enumerate(zip(shapes, targets, strict=True)):
        report(0.2 + 0.2 * number / len(shapes), "Finding medial balls")
        medial.append(medial_balls(target, count))
        if len(medial[-1]) < count:
            raise InputError(f"{shape.name} has room for only {len(medial[-1])} medial balls, not {count}. Use fewer.")
    labelled = correspond(targets, medial, report.part(0.4, 1))

    space = BallSpace.learn(labelled)
    turns = [best_similarity(space.mean, balls).degrees for balls in labelled]
    prior = BallPrior(
        space,
        volume=float(np.mean([len(target.interior) * target.spacing**3 for target in targets])),
        spacing=float(np.mean([target.spacing for target in targets])),
        upright=bool(np.median(turns) < 30),
        training_coefficients=np.array([space.coefficients(space.tangent(balls)) for balls in labelled]),
    )
    notes = [f"Each shape is held by {count} balls."]
    for shape, target, balls in zip(shapes, targets, labelled, strict=True):
        if target.porous:
            notes.append(f"{shape.name} is porous, so its outer envelope is modelled.")
        if lost := target.holes_lost(balls):
            notes.append(f"{shape.name} lost {lost} of its {target.holes} holes. More balls may keep them.")
    return prior, np.array(list(map(Target.dice, targets, labelled))), notes
