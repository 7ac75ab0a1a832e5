"""Cross-validation by person."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial, reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import SimpleITK as sitk

from shapeprior.analysis.metrics import Score, score
from shapeprior.analysis.shape_space import whole_fit
from shapeprior.analysis.statistics import mean_interval
from shapeprior.api.training import train_balls, train_levelset
from shapeprior.batch.workers import WORKER_DIED, Workers, absolute
from shapeprior.datasets.cases import Case, find_cases
from shapeprior.datasets.cohort import people_of, sources_of
from shapeprior.errors import InputError, NotFoundError
from shapeprior.geometry.masks import mask_on_grid
from shapeprior.io.labels import Label
from shapeprior.io.writing import check_output
from shapeprior.progress import SILENT, Progress, Reporter
from shapeprior.reports.overlays import overlay_png
from shapeprior.reports.validation import FILES, Estimate, Trial, Validation, write_validation

if TYPE_CHECKING:
    from shapeprior.api.model import Model
    from shapeprior.inference.result import Result

DEFAULT_FOLDS = 5
FEWEST_TO_TRAIN = 3
WORST_SHOWN = 6
_RANGES = {"dice": (0, 1), "overlap_error_percent": (0, 100), "volume_difference_percent": (-100, np.inf)}


@dataclass(frozen=True)
class _Fold:
    number: int
    training: list[Case]
    tests: list[tuple[Case, str]]  # each with its person


def validate(
    method: str,
    labels: Any,
    images: Any = None,
    *,
    out: str | Path,
    label: Label = None,
    folds: int | None = None,
    groups: str | Path | None = None,
    person: str | None = None,
    energy: str | None = None,
    refine: bool = True,
    seed: int = 0,
    jobs: int = 1,
    dask: str | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
    **training: Any,
) -> Validation:
    """Train on some people and measure on the others, in turn, and write the tables and the report into `out`.

    `groups` is a table whose column `person` says whose each case is. Without images, each unseen mask is compared
    with the nearest shape of the shape space. Further keywords go to `train_balls` or `train_levelset`.
    """
    trainers: dict[str, Callable[..., Model]] = {"balls": train_balls, "levelset": train_levelset}
    if method not in trainers:
        raise InputError(f"The method is balls or levelset, not {method}.")
    out, workers, report = Path(out), Workers(jobs, dask), Reporter(progress)
    report(0, "Reading the cases")
    found = find_cases(labels, images, label)
    for name in FILES:
        check_output(out / name, overwrite=overwrite, inputs=sources_of(found.cases, groups))
    people, people_note = people_of(found.cases, groups, person)
    with_images = any(case.has_image for case in found.cases)
    cases = [
        replace(case, label_source=absolute(case.label_source), image_source=absolute(case.image_source))
        for case in found.cases
    ]
    planned = _plan(cases, people, folds, with_images, seed)

    train = partial(trainers[method], seed=seed, **training)
    settings = {"energy": energy, "refine": refine, "seed": seed}
    work = partial(_run_fold, train, settings, len(planned), report if workers.in_this_process else SILENT)
    trials: list[Trial] = []
    with workers.run(work, planned) as answers:
        for done, (fold, answer) in enumerate(answers, 1):
            if answer is None:
                raise InputError(f"Fold {fold.number} could not be trained: {WORKER_DIED}. Use fewer --jobs.")
            trials = _with_worst_overlays(trials + answer)
            report(done / len(planned), f"{done} of {len(planned)} folds")

    trials.sort(key=lambda trial: trial.case)
    validation = Validation(
        method, with_images, tuple(trials), _summarise(trials), (*found.notes, people_note), out / FILES[0]
    )
    write_validation(validation)
    return validation


def _plan(cases: Sequence[Case], people: list[str], folds: int | None, with_images: bool, seed: int) -> list[_Fold]:
    """Deal the people into folds. A label without an image is not tested, but is held out with its person."""
    testable = [(case, person) for case, person in zip(cases, people, strict=True) if case.has_image or not with_images]
    dealt = sorted({person for _, person in testable})
    count = min(DEFAULT_FOLDS, len(dealt)) if folds is None else folds
    if not 2 <= count <= len(dealt):
        raise InputError(
            f"Cross-validation needs at least 2 folds and a person to test in each, "
            f"but the folds are {count} and the people {len(dealt)}."
        )
    order = np.random.default_rng(seed).permutation(len(dealt))
    fold_of = {dealt[index]: 1 + place % count for place, index in enumerate(order)}
    planned = [
        _Fold(
            number,
            [case for case, person in zip(cases, people, strict=True) if fold_of.get(person) != number],
            [(case, person) for case, person in testable if fold_of[person] == number],
        )
        for number in range(1, count + 1)
    ]
    if (fewest := min(len(fold.training) for fold in planned)) < FEWEST_TO_TRAIN:
        raise InputError(
            f"With {count} folds, one would train on {fewest} shapes, and a model needs {FEWEST_TO_TRAIN}. "
            "Add cases, or use more folds."
        )
    return planned


def _run_fold(
    train: Callable[..., Model], settings: dict[str, Any], folds: int, report: Reporter, fold: _Fold
) -> list[Trial]:
    report, title = report.part((fold.number - 1) / folds, fold.number / folds), f"Fold {fold.number} of {folds}"
    model = train(fold.training, progress=lambda step: report(0.85 * step.fraction, f"{title}: {step.message}"))
    trials: list[Trial] = []
    for done, (case, person) in enumerate(fold.tests):
        report(0.85 + 0.15 * done / len(fold.tests), f"{title}: testing")
        trial = _test(model, case, settings, Trial(case.name, person, fold.number))
        trials = _with_worst_overlays([*trials, trial])
    return trials


def _test(model: Model, case: Case, settings: dict[str, Any], trial: Trial) -> Trial:
    if not case.has_image:
        fitted = whole_fit(model, case.mask).mask
        return replace(trial, score=score(fitted, case.mask), overlay=overlay_png(None, fitted, case.mask))
    image, truth = case.read_image(), case.read_truth()
    try:
        result = model.segment(image, **settings)
    except NotFoundError as error:
        return replace(trial, message=str(error))
    mask = _labelled_sides(result, truth)
    quality = float(result.diagnostics.quality)
    return replace(trial, score=score(mask, truth), quality=quality, overlay=overlay_png(image, mask, truth))


def _labelled_sides(result: Result, truth: sitk.Image) -> sitk.Image:
    """Finding the side that nobody labelled is no error."""
    masks = [
        side.mask for side in result.sides if sitk.GetArrayFromImage(side.mask & mask_on_grid(truth, side.mask)).any()
    ]
    return reduce(sitk.Or, masks) if masks else result.mask


def _with_worst_overlays(trials: list[Trial]) -> list[Trial]:
    ranked = sorted(trials, key=lambda trial: (trial.score.dice if trial.score else np.inf, trial.case))
    return ranked[:WORST_SHOWN] + [replace(trial, overlay=None) for trial in ranked[WORST_SHOWN:]]


def _summarise(trials: list[Trial]) -> dict[str, Estimate]:
    scored = [(trial.score, trial.person) for trial in trials if trial.score]
    if not scored:
        return {}
    people = np.array([person for _, person in scored])
    columns = {field.name: np.array([result[field.name] for result, _ in scored]) for field in fields(Score)}
    columns["absolute_volume_difference_percent"] = np.abs(columns["volume_difference_percent"])
    summary = {}
    for name, values in columns.items():
        low, high = np.clip(mean_interval(values, people), *_RANGES.get(name, (0, np.inf)))
        summary[name] = Estimate(*map(float, (values.mean(), low, high, *np.percentile(values, [50, 0, 100]))))
    return summary
