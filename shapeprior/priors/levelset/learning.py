"""From training masks to a level-set prior, with its weights chosen by leaving one out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from shapeprior.errors import NotFoundError
from shapeprior.geometry.affines import transform_points
from shapeprior.geometry.distances import signed_distance
from shapeprior.geometry.masks import volume_ml
from shapeprior.geometry.volume import Volume, occupancy
from shapeprior.geometry.voxels import dice, equivalent_radius
from shapeprior.priors.levelset.evolution import ContourProblem, Weights, evolve
from shapeprior.priors.levelset.moments import SCALINGS, Moments, alignments
from shapeprior.priors.levelset.prior import INTENSITY_ROUNDS, LevelSetPrior
from shapeprior.priors.levelset.space import AlignedShapes, MapSpace, best_alignment, truncated_distances
from shapeprior.priors.shapes import TrainingShape, most_typical, subsample
from shapeprior.progress import Reporter

VOXELS_PER_RADIUS = 14  # in the maps; the modes hold no finer detail, and the contour supplies it
DEFAULT_WEIGHTS = Weights(region=1.0, edge=2.0, shape=6.0, smoothing=1.5)  # where `choose_weights` starts
WEIGHT_CHOICES = {"shape": (1.5, 3.0, 6.0, 9.0), "edge": (0.7, 2.0, 3.5), "smoothing": (0.8, 1.5, 3.0)}


@dataclass(frozen=True)
class TuningCase:
    """A training scan on which weights are tried."""

    shape_number: int | None  # the shape to leave out of the space meanwhile
    problem: ContourProblem
    truth: Volume


def align_shapes(shapes: Sequence[TrainingShape]) -> AlignedShapes:
    """Align shapes by their moments (2), under whichever of `SCALINGS` makes them overlap most."""
    radius = equivalent_radius(1000 * float(np.median([volume_ml(shape.mask) for shape in shapes])))
    spacing = radius / VOXELS_PER_RADIUS
    occupancies = [occupancy(shape.mask, spacing=0.7 * spacing) for shape in shapes]  # finer, since warping blurs
    interiors = [subsample(one.positions(one.array > 0.5), most=20_000) for one in occupancies]  # ample for moments
    moments = [Moments.of(points) for points in interiors]
    log_variances = np.log([np.linalg.eigvalsh(one.covariance) for one in moments])
    typical = most_typical(log_variances)
    # The reference has the average principal axes, and the average spread along each.
    _, axes = np.linalg.eigh(np.mean([one.covariance for one in moments], axis=0))
    reference = Moments(np.zeros(3), (axes * np.exp(log_variances.mean(0))) @ axes.T)

    poses = {}
    for scaling in SCALINGS:
        # Moments leave the axes' signs open, so every shape takes those under which it fits the typical one.
        pose = alignments(moments[typical], reference, scaling)[0]
        grid = _grid_around([interiors[typical]], [pose], spacing)
        template = signed_distance(occupancies[typical].resample_to(grid, np.linalg.inv(pose)))
        poses[scaling] = [best_alignment(points, reference, scaling, template) for points in interiors]

    def warped(scaling: str, spacing: float) -> list[Volume]:
        grid = _grid_around(interiors, poses[scaling], spacing)
        return [
            one.resample_to(grid, np.linalg.inv(pose), fill=0.0)
            for one, pose in zip(occupancies, poses[scaling], strict=True)
        ]

    def overlap(scaling: str) -> float:
        masks = [one.array > 0.5 for one in warped(scaling, spacing=1.5 * spacing)]  # coarse, for speed
        consensus = np.mean(masks, axis=0)
        return float(np.mean([dice(mask, consensus) for mask in masks]))

    best = max(SCALINGS, key=overlap)
    aligned = warped(best, spacing)
    return AlignedShapes(np.array([truncated_distances(one) for one in aligned]), aligned[0], reference, best)


def learn_prior(aligned: AlignedShapes, modes: int) -> tuple[LevelSetPrior, np.ndarray]:
    """Learn the shape space of aligned shapes.

    Parameters
    ----------
    aligned : AlignedShapes
        From `align_shapes`.
    modes : int
        The most principal components to keep.

    Returns
    -------
    prior : LevelSetPrior
        With the default weights. `choose_weights` tunes them, if there are images.
    dice : ndarray (shapes,)
        Between each shape and its projection onto the modes.
    """
    space = MapSpace.learn(aligned, modes)
    rebuilt = [
        dice(space.map(own).array > 0, truth > 0) for own, truth in zip(space.samples, aligned.maps, strict=True)
    ]
    volume = float(np.mean(aligned.maps > 0) * aligned.grid.array.size * aligned.grid.spacing**3)
    return LevelSetPrior(space, volume, DEFAULT_WEIGHTS), np.array(rebuilt)


def choose_weights(aligned: AlignedShapes, modes: int, cases: Sequence[TuningCase], reporter: Reporter) -> Weights:
    """Coordinate search over `WEIGHT_CHOICES`, by the Dice of each scan under a space that has not seen its shape."""
    spaces = [
        MapSpace.learn(replace(aligned, maps=np.delete(aligned.maps, [] if number is None else number, axis=0)), modes)
        for number in (case.shape_number for case in cases)
    ]
    scores: dict[Weights, float] = {}
    trials = 1 + sum(len(values) - 1 for values in WEIGHT_CHOICES.values())

    def accuracy(space: MapSpace, case: TuningCase, weights: Weights) -> float:
        reporter(len(scores) / trials, "Choosing the weights")
        try:
            contour = evolve(space, case.problem, weights, rounds=INTENSITY_ROUNDS[:1]).refined  # coarse, for speed
        except NotFoundError:
            return 0.0
        return dice(contour.resample_to(case.truth, fill=-1.0).array > 0, case.truth.array > 0.5)

    best = DEFAULT_WEIGHTS
    for name, values in WEIGHT_CHOICES.items():
        for weights in (replace(best, **{name: value}) for value in values):
            if weights not in scores:
                scores[weights] = sum(accuracy(space, case, weights) for space, case in zip(spaces, cases, strict=True))
        best = max(scores, key=lambda weights: (scores[weights], weights == DEFAULT_WEIGHTS))
    return best


def _grid_around(interiors: Sequence[np.ndarray], poses: Sequence[np.ndarray], spacing: float) -> Volume:
    points = np.vstack(list(map(transform_points, poses, interiors)))
    margin = 3 * spacing  # room for shapes a little beyond the training set's
    return Volume.covering(points.min(0) - margin, points.max(0) + margin, spacing)
