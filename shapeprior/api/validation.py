"""The public function that cross-validates a method."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from shapeprior.analysis.validation import Validation, plan_folds, run_fold, summarise, with_worst_overlays
from shapeprior.batch.workers import Workers, absolute
from shapeprior.datasets.cases import find_cases
from shapeprior.datasets.cohort import people_of, sources_of
from shapeprior.inference.options import SegmentOptions
from shapeprior.io.labels import Label
from shapeprior.io.writing import check_output
from shapeprior.progress import Progress, Reporter
from shapeprior.reports.overlays import overlay_png
from shapeprior.reports.validation import FILES, write_validation
from shapeprior.training.options import TrainingOptions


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
    """Train on some people and measure on the others, in turn, and write cases.csv, summary.csv and report.html.

    Parameters
    ----------
    method : {"balls", "levelset"}
    labels, images, label
        As for `train_balls`. Without images, each unseen mask is compared with the nearest shape of the shape space.
    out : str or Path
        The folder to write into.
    folds : int, optional
        By default 5, or the number of people if they are fewer.
    groups : str or Path, optional
        A table that says whose each case is. Without it, each case counts as another person.
    person : str, optional
        Its column of people. By default the first of person, patient, subject, participant_id and group.
    energy, refine
        As for `Model.segment`.
    seed : int
        For the split, the training and the segmentation.
    jobs, dask
        As for `segment_many`. Each fold is one piece of work.
    overwrite : bool
        Whether existing files may be replaced.
    progress : callable, optional
        Takes an `Update`. An exception raised in it cancels the work.
    **training
        The other keywords of `train_balls` or `train_levelset`.

    Returns
    -------
    Validation
        Its distances are in mm, and its volumes in ml.

    Raises
    ------
    InputError
        If a case or an argument cannot be used, or an output cannot be written.
    """
    training_options = TrainingOptions(method, seed=seed, **training)
    options = SegmentOptions(energy=energy, refine=refine, seed=seed)
    workers, reporter = Workers(jobs, dask), Reporter(progress)

    reporter(0, "Reading the cases")
    found = find_cases(labels, images, label)
    for name in FILES:
        check_output(Path(out, name), overwrite=overwrite, inputs=sources_of(found.cases, groups))
    people, people_note = people_of(found.cases, groups, person)
    cases = [
        replace(case, label_source=absolute(case.label_source), image_source=absolute(case.image_source))
        for case in found.cases
    ]
    with_images = any(case.has_image for case in cases)
    planned = plan_folds(cases, people, folds, with_images, seed)

    by_fold = workers.map(partial(run_fold, training_options, options, overlay_png), planned, "folds", reporter)
    trials = with_worst_overlays([trial for fold in by_fold for trial in fold])
    notes = (*found.notes, people_note)
    validation = Validation(method, with_images, trials, summarise(trials), notes, Path(out, FILES[0]))
    write_validation(validation)
    return validation
