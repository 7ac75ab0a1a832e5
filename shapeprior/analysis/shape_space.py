"""The three usual measures of a shape space: compactness, generalisation and specificity."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from shapeprior.analysis.metrics import score
from shapeprior.geometry.masks import crop_mask
from shapeprior.geometry.mesh import Mesh
from shapeprior.progress import SILENT, Reporter

if TYPE_CHECKING:
    import SimpleITK as sitk

    from shapeprior.api.model import Model
    from shapeprior.inference.mask_fit import ShapeFit

Curve = dict[int, float]  # by number of modes

MOST_LEFT_OUT = 25
RANDOM_SHAPES = 25


def mode_counts(modes: int) -> list[int]:
    """A few numbers of modes at which to measure, up to all of them."""
    return [count for count in (1, 2, 3, 5, 10, 20, 50) if count < modes] + [modes]


def whole_fit(model: Model, mask: sitk.Image, modes: int | None = None) -> ShapeFit:
    """The fit on a grid with room to spare, since a tight crop would cut off its errors."""
    return model.fit(crop_mask(mask, max(mask.GetSize()) // 6), modes=modes)


def compactness(model: Model) -> Curve:
    """The percentage of the training shapes' variance that the first modes hold."""
    return dict(enumerate((100 * np.cumsum(model.variances) / model.total_variance).tolist(), 1))


def left_out_generalisation(model: Model, shapes: Sequence[Mesh], report: Reporter = SILENT) -> Curve:
    """The mean distance in mm from a training shape to its rebuilding by the modes of the others.

    The file holds the training shapes only as coefficients, so detail beyond its last mode goes unmeasured.
    """
    deviations = np.sqrt(model.variances)
    scores = model.trained.prior.training_coefficients * deviations
    left_out = np.linspace(0, len(scores) - 1, min(len(scores), MOST_LEFT_OUT)).astype(int)

    def distance(modes: int, number: int) -> float:
        others = np.delete(scores, number, axis=0)
        mean = others.mean(axis=0)
        axes = np.linalg.svd(others - mean, full_matrices=False)[2][:modes]
        rebuilt = mean + (scores[number] - mean) @ axes.T @ axes
        return Mesh.of(model.shape(rebuilt / deviations)).distance_to(shapes[number])

    # With all of its modes the space holds every training shape, and would score a false zero.
    return _curve(distance, mode_counts(max(1, len(deviations) - 1)), left_out.tolist(), report)


def unseen_generalisation(model: Model, masks: Sequence[sitk.Image], report: Reporter = SILENT) -> Curve:
    """The mean distance in mm from masks that the model has not seen to its best fits."""

    def distance(modes: int, number: int) -> float:
        return score(whole_fit(model, masks[number], modes).mask, masks[number]).mean_distance_mm

    return _curve(distance, mode_counts(len(model.variances)), range(len(masks)), report)


def specificity(model: Model, shapes: Sequence[Mesh], report: Reporter = SILENT) -> Curve:
    """The mean distance in mm from a random shape of the space to the nearest of `shapes`."""
    draws = np.random.default_rng(0).standard_normal((RANDOM_SHAPES, len(model.variances)))

    def distance(modes: int, number: int) -> float:
        drawn = Mesh.of(model.shape(draws[number, :modes]))
        return min(drawn.distance_to(shape) for shape in shapes)

    return _curve(distance, mode_counts(len(model.variances)), range(RANDOM_SHAPES), report)


def _curve(distance: Callable[[int, int], float], counts: list[int], numbers: Sequence[int], report: Reporter) -> Curve:
    distances = np.empty((len(counts), len(numbers)))
    for done, (row, column) in enumerate(np.ndindex(distances.shape)):
        report(done / distances.size, "Measuring the shape space")
        distances[row, column] = distance(counts[row], numbers[column])
    return dict(zip(counts, distances.mean(axis=1).tolist(), strict=True))
