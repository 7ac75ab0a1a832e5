"""The three usual measures of a shape space: compactness, generalisation and specificity."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from shapeprior.analysis.metrics import score
from shapeprior.geometry.masks import crop_mask
from shapeprior.geometry.mesh import Mesh
from shapeprior.inference.mask_fit import fit_mask
from shapeprior.model.trained import TrainedModel
from shapeprior.progress import Reporter

Curve = dict[int, float]  # by number of modes

# Each point of a curve is a mean over at most so many shapes, which bounds the time.
MOST_LEFT_OUT = 25
RANDOM_SHAPES = 25
_MODE_COUNTS = (1, 2, 3, 5, 10, 20, 50)  # at which a curve is measured, and then with all modes
_MARGIN_OF_SIZE = 1 / 6  # around a mask that is fitted, since a tight crop would cut off the fit's errors


@dataclass(frozen=True)
class Inspection:
    """How good a shape space is. Each curve maps a number of modes to a value.

    Attributes
    ----------
    compactness_percent : dict of int to float
        The share of the training shapes' variance that the modes hold.
    generalisation_mm : dict of int to float
        The mean surface distance from an unseen shape to its fit.
    specificity_mm : dict of int to float
        The mean surface distance from a random shape to the nearest training shape.
    report : Path
    """

    compactness_percent: Curve
    generalisation_mm: Curve
    specificity_mm: Curve
    report: Path


def shape_mesh(model: TrainedModel, coefficients: Sequence[float] | np.ndarray = ()) -> Mesh:
    """The shape with these first coefficients, in standard deviations. With none, the mean shape."""
    return Mesh.of(model.prior.shape(np.asarray(coefficients, float)).surface())


def fitted_mask(model: TrainedModel, mask: sitk.Image, modes: int | None = None) -> sitk.Image:
    return fit_mask(model, crop_mask(mask, int(_MARGIN_OF_SIZE * max(mask.GetSize()))), modes).mask


def compactness(model: TrainedModel) -> Curve:
    return dict(enumerate((100 * np.cumsum(model.prior.variances) / model.prior.total_variance).tolist(), 1))


def left_out_generalisation(model: TrainedModel, shapes: Sequence[Mesh], reporter: Reporter) -> Curve:
    """The mean distance in mm from a training shape to its reconstruction from the modes of the others.

    A model holds its training shapes only as coefficients, so detail beyond its last mode goes unmeasured.
    """
    deviations = np.sqrt(model.prior.variances)
    scores = model.prior.training_coefficients * deviations
    left_out = np.linspace(0, len(scores) - 1, min(len(scores), MOST_LEFT_OUT)).astype(int)

    def distance(modes: int, number: int) -> float:
        others = np.delete(scores, number, axis=0)
        mean = others.mean(axis=0)
        axes = np.linalg.svd(others - mean, full_matrices=False)[2][:modes]
        rebuilt = mean + (scores[number] - mean) @ axes.T @ axes
        return shape_mesh(model, rebuilt / deviations).distance_to(shapes[number])

    # With all of its modes the space holds every training shape, and would score a false zero.
    return _curve(distance, max(1, len(deviations) - 1), left_out.tolist(), reporter)


def unseen_generalisation(model: TrainedModel, masks: Sequence[sitk.Image], reporter: Reporter) -> Curve:
    def distance(modes: int, number: int) -> float:
        return score(fitted_mask(model, masks[number], modes), masks[number]).mean_distance_mm

    return _curve(distance, len(model.prior.variances), range(len(masks)), reporter)


def specificity(model: TrainedModel, shapes: Sequence[Mesh], reporter: Reporter) -> Curve:
    draws = np.random.default_rng(0).standard_normal((RANDOM_SHAPES, len(model.prior.variances)))

    def distance(modes: int, number: int) -> float:
        return min(map(shape_mesh(model, draws[number, :modes]).distance_to, shapes))

    return _curve(distance, len(model.prior.variances), range(RANDOM_SHAPES), reporter)


def _curve(distance: Callable[[int, int], float], most_modes: int, numbers: Sequence[int], reporter: Reporter) -> Curve:
    """The mean of `distance(modes, number)` over the shapes' numbers, for a few counts of modes."""
    counts = [count for count in _MODE_COUNTS if count < most_modes] + [most_modes]
    pairs = [(modes, number) for modes in counts for number in numbers]
    distances = [distance(modes, number) for modes, number in reporter.each(pairs, "Measuring the shape space")]
    return dict(zip(counts, np.reshape(distances, (len(counts), -1)).mean(axis=1).tolist(), strict=True))
