"""Batch: a whole folder of scans."""

from collections import Counter

from shapeprior.gui import controls, summaries
from shapeprior.gui.jobs import Job
from shapeprior.gui.sections.reports import ReportingSection


class BatchSection(ReportingSection):
    title = "Batch"

    def build(self) -> None:
        self.form.add_row(controls.text_label("Uses the model and side under Segment, and the Settings."))
        tooltip = "A folder of scan files, or of one DICOM folder for each scan."
        self.images = self.add("Scans folder", controls.folder_picker(), tooltip, saved_as="BatchScans")
        tooltip = "Optional. A CSV file with a point near the organ for each case, in RAS as Slicer shows it."
        self.points = self.add("Points table", controls.file_picker("Tables (*.csv)"), tooltip, saved_as="BatchPoints")
        self.add_output_rows("Takes the masks, results.csv and the report. A second run skips what is finished there.")
        self.run = self.add_action(
            "Segment all",
            "Segment every scan. One that fails does not stop the rest.",
            obstacle=self._obstacle,
            start=self._start,
            finish=self._finish,
        )
        self.add_outcome_rows(summaries.BATCH)

    def _obstacle(self) -> str:
        no_scans = "" if controls.path_in(self.images) else "Choose a scans folder."
        return self.panel.segment.model_obstacle or no_scans or self.output_obstacle

    def _start(self) -> Job:
        segment, images, points = self.panel.segment, controls.path_in(self.images), controls.path_in(self.points)
        assert images is not None
        settings = {"side": segment.chosen_side, "points": [points] if points else [], **self.panel.settings.values}
        return self.logic.segment_many(images, model=segment.model, ras=True, **self.output, **settings)

    def _finish(self, batch: summaries.BatchSummary) -> str:
        self._report = batch.report
        counts = Counter(row["status"] for row in batch.rows)
        skipped = f" An earlier run had finished {batch.skipped}." if batch.skipped else ""
        return f"{', '.join(f'{count} {status}' for status, count in counts.items())}.{skipped} Least certain first:"
