"""Batch and Validate: work on many cases, which ends in a folder of results, a table and a report."""

from collections import Counter
from pathlib import Path
from typing import Any

import qt

from shapeprior.extension.jobs import summaries
from shapeprior.extension.jobs.job import Job
from shapeprior.extension.panels import controls
from shapeprior.extension.panels.action import CAPTIONS
from shapeprior.extension.panels.section import Section


class StudySection(Section):
    _report: Path | None = None

    def add_run_rows(self, text: str, tooltip: str, *, folder_tooltip: str, table: str, **behaviour: Any) -> None:
        self.out = self.add("Results folder", controls.folder_picker(), folder_tooltip, saved_as=f"{self.title}Folder")
        self.overwrite = self.add(
            "",
            controls.check_box("Replace earlier results"),
            "Allow files from a run with other settings to be replaced. This choice is not saved.",
        )
        self.run = self.add_action(text, tooltip, **behaviour)
        self.table = self.add_table(table)
        self.report_button = controls.button(
            "Open the report",
            "Open it in your web browser.",
            lambda: qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(str(self._report))),
        )
        self.form.add_row(self.report_button)

    def output_options(self) -> dict[str, Any]:
        return {"out": controls.path_in(self.out), "overwrite": self.overwrite.checked, "wording": CAPTIONS}

    def output_obstacle(self) -> str:
        return "" if controls.path_in(self.out) else "Choose a results folder."

    def refresh(self) -> None:
        self.report_button.visible = self._report is not None


class BatchSection(StudySection):
    title = "Batch"

    def build(self) -> None:
        self.form.add_row(controls.text_label("Uses the model and side under Segment, and the Settings."))
        self.images = self.add(
            "Scans folder",
            controls.folder_picker(),
            "A folder of scan files, or of one DICOM folder for each scan.",
            saved_as="BatchScans",
        )
        self.points = self.add(
            "Points table",
            controls.file_picker("Tables (*.csv)"),
            "Optional. A CSV file with a point near the organ for each case, in RAS as Slicer shows it.",
            saved_as="BatchPoints",
        )
        self.add_run_rows(
            "Segment all",
            "Segment every scan. One that fails does not stop the rest.",
            folder_tooltip="Takes the masks, results.csv and the report. A second run skips what is finished there.",
            table=summaries.BATCH,
            obstacle=self._obstacle,
            start=self._start,
            finish=self._finish,
        )

    def _obstacle(self) -> str:
        no_scans = "" if controls.path_in(self.images) else "Choose a scans folder."
        return self.state.model_obstacle or no_scans or self.output_obstacle()

    def _start(self) -> Job:
        table = controls.path_in(self.points)
        return self.logic.segment_many(
            controls.path_in(self.images),
            points=[table] if table else [],
            ras=True,
            **self.state.segment_options,
            **self.output_options(),
        )

    def _finish(self, batch: summaries.BatchSummary) -> str:
        self._report = batch.report
        counts = Counter(row["status"] for row in batch.rows)
        skipped = f" An earlier run had finished {batch.skipped}." if batch.skipped else ""
        return f"{', '.join(f'{count} {status}' for status, count in counts.items())}.{skipped} Least certain first:"


class ValidateSection(StudySection):
    title = "Validate"

    def build(self) -> None:
        self.form.add_row(controls.text_label("Uses the cases and choices under Train, and the Settings."))
        self.folds = self.add(
            "Folds",
            controls.whole_number(2, 100, 5),
            "The people are dealt into this many folds. Each is tested with a model trained on the others.",
            saved_as="Folds",
        )
        self.groups = self.add(
            "People table",
            controls.file_picker("Tables (*.csv)"),
            "Needed if cases share a person: a CSV file with the columns case and person.",
            saved_as="People",
        )
        self.add_run_rows(
            "Validate",
            "Cross-validate by person. It takes as long as training once for each fold.",
            folder_tooltip="Takes the report and the tables of measures.",
            table=summaries.VALIDATION,
            obstacle=lambda: self.state.cases_obstacle or self.output_obstacle(),
            start=self._start,
            finish=self._finish,
        )

    def _start(self) -> Job:
        return self.logic.validate(
            folds=self.folds.value,
            groups=controls.path_in(self.groups),
            **self.state.cases,
            **self.state.training,
            **self.state.settings,
            **self.output_options(),
        )

    def _finish(self, validation: summaries.ValidationSummary) -> str:
        self._report = validation.report
        return "\n".join(validation.notes)
