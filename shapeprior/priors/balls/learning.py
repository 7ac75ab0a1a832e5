"""From training masks to a medial-ball prior: the same k balls in every shape, with ball i at the same place in all."""

from collections.abc import Sequence

import numpy as np

from shapeprior.errors import InputError
from shapeprior.geometry.distances import signed_distance
from shapeprior.geometry.masks import count_voxels
from shapeprior.priors.balls import skin
from shapeprior.priors.balls.medial import medial_balls
from shapeprior.priors.balls.prior import BallPrior
from shapeprior.priors.balls.space import BallSpace, procrustes_mean
from shapeprior.priors.balls.target import Target
from shapeprior.priors.registration import Similarity, best_similarity, matching_order, register, register_non_rigid
from shapeprior.priors.shapes import TrainingShape, interior_balls, most_typical
from shapeprior.progress import Reporter
from shapeprior.threads import chunks, parallel_map

BALL_COUNTS = (15, 30, 50, 80, 120)  # tried in turn, unless the user gives one
TRIAL_SHAPES = 5  # on which they are tried; each costs a refit for every count
ENOUGH_DICE = 0.945  # between a shape and its skin; every further ball makes each fit slower
VOXELS_PER_BALL = 4  # with fewer, a ball's four numbers are not determined
MATCHING_PASSES = 3  # the mean changes with each matching, so the matching is repeated
STIFFNESSES = (0.3, 0.1, 0.05)  # of `Target.refit` in each pass; the better the template, the freer its balls
UPRIGHT_DEGREES = 30  # if half the shapes lie this near the mean's orientation, a new scan is expected to as well


def learn_prior(
    shapes: Sequence[TrainingShape], count: int | None, reporter: Reporter
) -> tuple[BallPrior, np.ndarray, list[str]]:
    """Find each shape's medial balls, bring them into correspondence, and learn their shape space.

    Parameters
    ----------
    shapes : sequence of TrainingShape
        Masks of one organ, in any poses.
    count : int or None
        The balls in each shape. If None, the fewest that rebuild the shapes well.
    reporter : Reporter

    Returns
    -------
    prior : BallPrior
    dice : ndarray (shapes,)
        Between each shape and the skin of its balls.
    notes : list of str
        For the user.

    Raises
    ------
    InputError
        If a shape is too small for so many balls.
    """
    needed = count or BALL_COUNTS[0]
    for shape in shapes:
        if (voxels := count_voxels(shape.mask)) < 2 * needed:
            raise InputError(f"{shape.name} has only {voxels} voxels, too few for {needed} balls. Use fewer.")
    targets = [Target.of(shape.mask) for shape in shapes]
    count = count or choose_count(targets, reporter.part(0, 0.2))

    medial = []
    for shape, target in zip(reporter.part(0.2, 0.4).each(shapes, "Finding medial balls"), targets, strict=True):
        medial.append(medial_balls(target, count))
        if len(medial[-1]) < count:
            raise InputError(f"{shape.name} has room for only {len(medial[-1])} medial balls, not {count}. Use fewer.")
    matched = correspond(targets, medial, reporter.part(0.4, 1))

    space = BallSpace.learn(matched)
    prior = BallPrior(
        space,
        volume=float(np.mean([len(target.interior) * target.spacing**3 for target in targets])),
        spacing=float(np.mean([target.spacing for target in targets])),
        upright=bool(np.median([best_similarity(space.mean, balls).degrees for balls in matched]) < UPRIGHT_DEGREES),
        training_coefficients=np.array([space.coefficients(space.tangent(balls)) for balls in matched]),
    )
    notes = [f"Each shape is held by {count} balls."]
    for shape, target, balls in zip(shapes, targets, matched, strict=True):
        if target.porous:
            notes.append(f"{shape.name} is porous, so its outer envelope is modelled.")
        if lost := target.genus_lost(balls):
            notes.append(f"{shape.name} lost {lost} of its {target.genus} holes. More balls may keep them.")
    return prior, np.array(list(map(Target.dice, targets, matched))), notes


def choose_count(targets: Sequence[Target], reporter: Reporter) -> int:
    """The fewest balls that rebuild a few of the shapes well, tunnels included."""
    trials = targets[:: max(1, len(targets) // TRIAL_SHAPES)][:TRIAL_SHAPES]
    most = min(len(target.interior) for target in targets) / VOXELS_PER_BALL
    chosen = BALL_COUNTS[0]
    for number, count in enumerate(BALL_COUNTS):
        reporter(number / len(BALL_COUNTS), f"Trying {count} balls")
        medial = [medial_balls(target, count) for target in trials]
        if count > most or any(len(balls) < count for balls in medial):
            break
        chosen = count
        rebuilt = parallel_map(lambda pair: Target.refit(*pair), zip(trials, medial, strict=True))
        dice = np.mean(list(map(Target.dice, trials, rebuilt)))
        if dice >= ENOUGH_DICE and np.median(list(map(Target.genus_lost, trials, rebuilt))) == 0:
            break
    return chosen


def correspond(targets: Sequence[Target], medial: Sequence[np.ndarray], reporter: Reporter) -> list[np.ndarray]:
    """Each shape's balls, in the shape's own place and in one common order. `medial` has each one's medial balls."""
    typical = most_typical(np.array([_descriptors(target) for target in targets]))
    reference = targets[typical].interior_balls
    poses = [  # from the template to each shape
        register(reference, target.interior_balls)[0]
        for target in reporter.part(0, 0.3).each(targets, "Aligning the shapes")
    ]

    # Each shape is warped onto the reference before matching, or the average would blur thin parts away.
    warped = [
        register_non_rigid(pose.inverse()(target.interior_balls), reference, carried=pose.inverse()(balls))
        for pose, target, balls in zip(poses, targets, medial, strict=True)
    ]
    template = warped[typical]
    for _ in range(MATCHING_PASSES):
        template = np.mean([balls[matching_order(balls, template)] for balls in warped], axis=0)
    template = targets[typical].refit(template)

    for number, stiffness in enumerate(STIFFNESSES):
        this_pass = reporter.part(0.3, 1).part(number / len(STIFFNESSES), (number + 1) / len(STIFFNESSES))
        shapes = _fit_template(template, targets, poses, stiffness, this_pass)
        template = procrustes_mean(shapes)
        poses = [best_similarity(template, balls) for balls in shapes]
    return shapes


def _fit_template(
    template: np.ndarray, targets: Sequence[Target], poses: Sequence[Similarity], stiffness: float, reporter: Reporter
) -> list[np.ndarray]:
    """The template's balls on each target: posed, warped onto it, and refitted to it."""
    grid = skin.grid_around(template, spacing=float(np.mean(template[:, 3])) / 3)  # resolves an average ball
    interior = interior_balls(signed_distance(skin.occupancy(template, skin.DEFAULT_SHRINK, grid)))

    def fit(target: Target, pose: Similarity) -> np.ndarray:
        return target.refit(register_non_rigid(pose(interior), target.interior_balls, pose(template)), stiffness)

    shapes = []
    for chunk in reporter.each(chunks(len(targets), size=4), "Matching the balls"):  # only this thread may report
        shapes += parallel_map(lambda pair: fit(*pair), zip(targets[chunk], poses[chunk], strict=True))
    return shapes


def _descriptors(target: Target) -> list[float]:
    """Measures that do not depend on the pose: the log variances along the principal axes, log volume and genus."""
    variances = np.linalg.eigvalsh(np.cov(target.interior.T))
    return [*np.log([*variances, len(target.interior) * target.spacing**3]), target.genus]
