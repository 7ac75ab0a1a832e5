"""What a cross-validation found, and its tables and report."""

from __future__ import annotations

from dataclasses import astuple, dataclass, field, fields
from pathlib import Path

import numpy as np

from shapeprior.analysis.metrics import Score
from shapeprior.analysis.statistics import limits_of_agreement
from shapeprior.formatting import MEASURES, four_digits
from shapeprior.io.tables import write_table
from shapeprior.reports.charts import bland_altman_png
from shapeprior.reports.overlays import VIEWS
from shapeprior.reports.page import Page, new_page

FILES = ("report.html", "cases.csv", "summary.csv")


@dataclass(frozen=True)
class Trial:
    """One case, measured with a model that never saw its person. It has no score if the organ was not found."""

    case: str
    person: str
    fold: int
    score: Score | None = None
    quality: float | None = None
    message: str = ""
    overlay: bytes | None = field(default=None, repr=False)  # kept for the worst cases


@dataclass(frozen=True)
class Estimate:
    mean: float
    low: float  # the 95 % confidence interval of the mean
    high: float
    median: float
    minimum: float
    maximum: float


@dataclass(frozen=True)
class Validation:
    method: str
    with_images: bool
    trials: tuple[Trial, ...]
    summary: dict[str, Estimate]  # by measure, over the cases whose organ was found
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


def write_validation(validation: Validation) -> None:
    report, cases, summary = (validation.report.with_name(name) for name in FILES)
    measures = [measure.name for measure in fields(Score)]
    write_table(
        cases,
        ["case", "person", "fold", "status", *measures, "quality", "message"],
        [
            [trial.case, trial.person, trial.fold, "done" if trial.score else "not found"]
            + [*_values(trial), trial.quality, trial.message]
            for trial in validation.trials
        ],
    )
    write_table(
        summary,
        ["measure", *(column.name for column in fields(Estimate))],
        [[name, *astuple(estimate)] for name, estimate in validation.summary.items()],
    )

    trials = sorted(validation.trials, key=lambda trial: trial.score.dice if trial.score else -1)
    with new_page(report, "Cross-validation") as page:
        _write_summary(page, validation)
        _write_agreement(page, [trial.score for trial in trials if trial.score])
        page.heading("The worst cases")
        page.paragraph(f"Amber is the result and dashed blue the label. {VIEWS}")
        page.sheet(
            (trial.overlay, f"{trial.case}: Dice {four_digits(trial.score.dice)}")
            for trial in trials
            if trial.overlay and trial.score
        )
        page.heading("Every case, worst first")
        page.table(
            ["Case", "Fold", *(MEASURES[name] for name in measures)],
            [[trial.case + ("" if trial.score else " (not found)"), trial.fold, *_values(trial)] for trial in trials],
        )


def _values(trial: Trial) -> tuple[float | None, ...]:
    return astuple(trial.score) if trial.score else (None,) * len(fields(Score))


def _write_summary(page: Page, validation: Validation) -> None:
    trials = validation.trials
    page.paragraph(
        f"Method: {validation.method}. {len(trials)} cases of {len({trial.person for trial in trials})} people "
        f"in {len({trial.fold for trial in trials})} folds, each measured with a model trained on the other people."
    )
    if not validation.with_images:
        page.warning("No images were given: this measures how closely the shape space can take an unseen shape.")
    if validation.refusals:
        page.warning(validation.refusals)
    page.heading("Summary")
    page.table(
        ["Measure", "Mean", "95 % CI from", "to", "Median", "Minimum", "Maximum"],
        [[title, *astuple(validation.summary[name])] for name, title in MEASURES.items() if name in validation.summary],
    )
    page.paragraph("The intervals are of the mean, and count each person once however many cases they have.")


def _write_agreement(page: Page, scores: list[Score]) -> None:
    if len(scores) < 2:
        return
    truth, result = np.array([(score.truth_volume_ml, score.volume_ml) for score in scores]).T
    bias, limits = float((result - truth).mean()), limits_of_agreement(result - truth)
    page.heading("Agreement in volume")
    page.picture(
        bland_altman_png(truth, result, bias, limits),
        f"Bland-Altman plot. The bias is {four_digits(bias)} ml, and the 95 % limits of agreement are "
        f"{four_digits(limits[0])} to {four_digits(limits[1])} ml.",
    )
