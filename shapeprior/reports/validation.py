"""The tables and the report of a cross-validation."""

from dataclasses import astuple, fields

import numpy as np

from shapeprior.analysis.metrics import Score
from shapeprior.analysis.statistics import limits_of_agreement
from shapeprior.analysis.validation import Estimate, Trial, Validation
from shapeprior.formatting import MEASURES, four_digits
from shapeprior.io.tables import write_table
from shapeprior.reports.charts import bland_altman_png
from shapeprior.reports.overlays import VIEWS
from shapeprior.reports.page import Page, new_page

FILES = ("report.html", "cases.csv", "summary.csv")


def write_validation(validation: Validation) -> None:
    report, cases, summary = (validation.report.with_name(name) for name in FILES)
    rows = [_cases_csv_row(trial) for trial in validation.trials]
    write_table(cases, list(rows[0]), [list(row.values()) for row in rows])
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
        page.picture_grid(
            (trial.overlay, f"{trial.case}: Dice {four_digits(trial.score.dice)}")
            for trial in trials
            if trial.overlay and trial.score
        )
        page.heading("Every case, worst first")
        page.table(
            ["Case", "Fold", *(MEASURES[measure.name] for measure in fields(Score))],
            [
                [trial.case + ("" if trial.score else " (not found)"), trial.fold, *_measures(trial).values()]
                for trial in trials
            ],
        )


def _cases_csv_row(trial: Trial) -> dict[str, object]:
    return {
        "case": trial.case,
        "person": trial.person,
        "fold": trial.fold,
        "status": "done" if trial.score else "not found",
        **_measures(trial),
        "quality": trial.quality,
        "message": trial.message,
    }


def _measures(trial: Trial) -> dict[str, float | None]:
    return {measure.name: trial.score[measure.name] if trial.score else None for measure in fields(Score)}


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
