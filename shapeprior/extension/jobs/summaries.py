"""What the longer jobs return, and their tables in the scene."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from shapeprior.extension.jobs.cases import CaseList
from shapeprior.extension.scene.tables import fill_table
from shapeprior.formatting import MEASURES, four_digits

SCORE, BATCH, VALIDATION = "score", "batch", "validation"


@dataclass(frozen=True)
class TrainingSummary:
    path: Path
    cases: CaseList
    notes: tuple[str, ...]


@dataclass(frozen=True)
class BatchSummary:
    rows: tuple[dict[str, Any], ...]  # as in results.csv
    skipped: int
    report: Path


@dataclass(frozen=True)
class ValidationSummary:
    measures: dict[str, dict[str, float]]  # the mean, its 95 % interval (low, high), median, minimum and maximum
    notes: tuple[str, ...]
    report: Path


def fill_score_table(subject: str, measures: dict[str, float]) -> None:
    fill_table(SCORE, ("Measure", subject), ((MEASURES[name], _shown(value)) for name, value in measures.items()))


def fill_batch_table(results: list[dict[str, Any]]) -> None:
    least_certain_first = sorted(results, key=lambda row: (row["status"] == "corrected", row["quality"] or 0))
    rows = (
        (row["case"], row["status"], _shown(row["volume_ml"]), _shown(row["quality"])[:4], row["message"])
        for row in least_certain_first
    )
    fill_table(BATCH, ("Case", "Status", "Volume (ml)", "Est. Dice", "Message"), rows)


def fill_validation_table(measures: dict[str, dict[str, float]]) -> None:
    rows = (
        (MEASURES[name], _shown(found["mean"]), f"{_shown(found['low'])} to {_shown(found['high'])}")
        for name, found in measures.items()
    )
    fill_table(VALIDATION, ("Measure", "Mean", "95 % interval"), rows)


def _shown(value: float | None) -> str:
    return "" if value is None else four_digits(value)
