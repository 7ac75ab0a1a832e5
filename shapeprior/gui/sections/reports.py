"""What Batch and Validate share: a folder of results, a table and a report to open."""

from pathlib import Path
from typing import Any

from shapeprior.gui import controls
from shapeprior.gui.sections.section import Section


class ReportingSection(Section):
    def add_output_rows(self, tooltip: str) -> None:
        self.out = self.add("Results folder", controls.folder_picker(), tooltip, saved_as=f"{self.title}Folder")
        tooltip = "Allow files from a run with other settings to be replaced. This choice is not saved."
        self.overwrite = self.add("", controls.check_box("Replace earlier results"), tooltip)

    def add_outcome_rows(self, role: str) -> None:
        self.table = self.add_table(role)
        self._report: Path | None = None
        self.report_button = controls.button("Open the report", "Open it in your web browser.", self._open_report)
        self.form.add_row(self.report_button)

    @property
    def output(self) -> dict[str, Any]:
        return {"out": controls.path_in(self.out), "overwrite": self.overwrite.checked}

    @property
    def output_obstacle(self) -> str:
        return "" if controls.path_in(self.out) else "Choose a results folder."

    def refresh(self) -> None:
        super().refresh()
        self.report_button.visible = self._report is not None

    def _open_report(self) -> None:
        assert self._report is not None
        controls.open_file(self._report)
