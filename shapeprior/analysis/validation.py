"""Cross-validation by person: the folds, the work on one fold, and the summary."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import reduce
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from shapeprior.analysis.metrics import Score, score
from shapeprior.analysis.shape_space import fitted_mask
from shapeprior.analysis.statistics import mean_interval
from shapeprior.datasets.cases import Case
from shapeprior.errors import InputError, NotFoundError
from shapeprior.formatting import four_digits
from shapeprior.geometry.masks import masks_meet
from shapeprior.geometry.points import GuidePoints
from shapeprior.inference.options import SegmentOptions
from shapeprior.inference.pipeline import segment
from shapeprior.model.trained import TrainedModel
from shapeprior.progress import Reporter
from shapeprior.training.options import TrainingOptions
from shapeprior.training.pipeline import train
from shapeprior.training.screening import FEWEST_SHAPES

DrawOverlay = Callable[[sitk.Image | None, sitk.Image, sitk.Image], bytes]  # a PNG of a scan, a result and the truth

DEFAULT_FOLDS = 5
WORST_SHOWN = 6
# What a measure can be, which bounds its confidence interval. Any other is 0 or more.
_RANGES = {"dice": (0, 1), "overlap_error_percent": (0, 100), "volume_difference_percent": (-100, np.inf)}


@dataclass(frozen=True)
class Fold:
    number: int  # from 1
    name: str  # such as "Fold 2 of 5"
    training: list[Case]
    tests: list[tuple[Case, str]]  # each with its person


@dataclass(frozen=True)
class Trial:
    """One case, measured with a model that never saw its person. It has no score if the organ was not found."""

    case: str
    person: str
    fold: int
    score: Score | None = None
    quality: float | None = None
    message: str = ""
    overlay: bytes | None = field(default=None, repr=False)  # a PNG, kept for the worst cases


@dataclass(frozen=True)
class Estimate:
    """One measure over the cases. The fields are the columns of summary.csv."""

    mean: float
    low: float  # the 95 % confidence interval of the mean
    high: float
    median: float
    minimum: float
    maximum: float


@dataclass(frozen=True)
class Validation:
    """What a cross-validation found.

    Attributes
    ----------
    method : str
    with_images : bool
        If false, it measured how closely the shape space fits unseen masks.
    trials : tuple of Trial
        One for each tested case, by name.
    summary : dict of str to Estimate
        By measure, such as "dice", over the cases whose organ was found.
    notes : tuple of str
        What was noticed about the cases and their people.
    report : Path
    """

    method: str
    with_images: bool
    trials: tuple[Trial, ...]
    summary: dict[str, Estimate]
    notes: tuple[str, ...]
    report: Path

    @property
    def refusals(self) -> str:
        """A sentence on the cases that the summary leaves out, or "" if there are none."""
        missed = sum(trial.score is None for trial in self.trials)
        if not missed:
            return ""
        dice = sum(trial.score.dice for trial in self.trials if trial.score) / len(self.trials)
        return (
            f"The organ was not found in {missed} of {len(self.trials)} cases, which the summary leaves out. "
            f"Counting them as 0, the mean Dice is {four_digits(dice)}."
        )


def plan_folds(cases: Sequence[Case], people: list[str], count: int | None, with_images: bool, seed: int) -> list[Fold]:
    """Split the people at random into folds. A label without an image is not tested, but held out with its person."""
    testable = [(case, person) for case, person in zip(cases, people, strict=True) if case.has_image or not with_images]
    tested = sorted({person for _, person in testable})
    count = min(DEFAULT_FOLDS, len(tested)) if count is None else count
    if not 2 <= count <= len(tested):
        raise InputError(
            f"Cross-validation needs at least 2 folds and a person to test in each, "
            f"but the folds are {count} and the people {len(tested)}."
        )
    order = np.random.default_rng(seed).permutation(len(tested))
    fold_of = {tested[index]: 1 + place % count for place, index in enumerate(order)}
    folds = [
        Fold(
            number,
            name=f"Fold {number} of {count}",
            training=[case for case, person in zip(cases, people, strict=True) if fold_of.get(person) != number],
            tests=[(case, person) for case, person in testable if fold_of[person] == number],
        )
        for number in range(1, count + 1)
    ]
    if (fewest := min(len(fold.training) for fold in folds)) < FEWEST_SHAPES:
        raise InputError(
            f"With {count} folds, one would train on {fewest} shapes, and a model needs {FEWEST_SHAPES}. "
            "Add cases, or use more folds."
        )
    return folds


def run_fold(
    training: TrainingOptions, options: SegmentOptions, draw_overlay: DrawOverlay, fold: Fold, reporter: Reporter
) -> list[Trial]:
    """Train on the fold's training cases, and measure the model on each of its tests."""
    named = Reporter(lambda update: reporter(update.fraction, f"{fold.name}: {update.message}"))
    model, _ = train(fold.training, training, named.part(0, 0.85))
    return [
        _measured(Trial(case.name, person, fold.number), model, case, options, draw_overlay)
        for case, person in named.part(0.85, 1).each(fold.tests, "testing")
    ]


def with_worst_overlays(trials: list[Trial]) -> tuple[Trial, ...]:
    ranked = sorted(trials, key=lambda trial: (trial.score.dice if trial.score else np.inf, trial.case))
    kept = ranked[:WORST_SHOWN] + [replace(trial, overlay=None) for trial in ranked[WORST_SHOWN:]]
    return tuple(sorted(kept, key=lambda trial: trial.case))


def summarise(trials: Sequence[Trial]) -> dict[str, Estimate]:
    scores = [trial.score for trial in trials if trial.score]
    if not scores:
        return {}
    people = np.array([trial.person for trial in trials if trial.score])
    columns = {measure.name: np.array([each[measure.name] for each in scores]) for measure in fields(Score)}
    columns["absolute_volume_difference_percent"] = np.abs(columns["volume_difference_percent"])
    summary = {}
    for name, values in columns.items():
        low, high = np.clip(mean_interval(values, people), *_RANGES.get(name, (0, np.inf)))
        summary[name] = Estimate(*map(float, (values.mean(), low, high, np.median(values), values.min(), values.max())))
    return summary


def _measured(trial: Trial, model: TrainedModel, case: Case, options: SegmentOptions, draw: DrawOverlay) -> Trial:
    if not case.has_image:
        fitted = fitted_mask(model, case.mask)
        return replace(trial, score=score(fitted, case.mask), overlay=draw(None, fitted, case.mask))
    image, truth = case.read_image(), case.read_truth()
    try:
        result = segment(model, image, options, GuidePoints())
    except NotFoundError as error:
        return replace(trial, message=str(error))
    # Finding a side that nobody labelled is no error.
    labelled_sides = [side.mask for side in result.sides if masks_meet(side.mask, truth)]
    mask = reduce(sitk.Or, labelled_sides or [result.mask])
    quality = float(result.diagnostics.quality)
    return replace(trial, score=score(mask, truth), quality=quality, overlay=draw(image, mask, truth))
