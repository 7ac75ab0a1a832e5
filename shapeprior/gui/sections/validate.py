"""Validate: how good a model from these cases would be."""

from shapeprior.gui import controls, summaries
from shapeprior.gui.jobs import Job
from shapeprior.gui.sections.reports import ReportingSection


class ValidateSection(ReportingSection):
    title = "Validate"

    def build(self) -> None:
        self.form.add_row(controls.text_label("Uses the cases and choices under Train, and the Settings."))
        tooltip = "The people are dealt into this many folds. Each is tested with a model trained on the others."
        self.folds = self.add("Folds", controls.whole_number(2, 100, 5), tooltip, saved_as="Folds")
        tooltip = "Needed if cases share a person: a CSV file with the columns case and person."
        self.groups = self.add("People table", controls.file_picker("Tables (*.csv)"), tooltip, saved_as="People")
        self.add_output_rows("Takes the report and the tables of measures.")
        self.run = self.add_action(
            "Validate",
            "Cross-validate by person. It takes as long as training once for each fold.",
            obstacle=lambda: self.panel.train.cases_obstacle() or self.output_obstacle,
            start=self._start,
            finish=self._finish,
        )
        self.add_outcome_rows(summaries.VALIDATION)

    def _start(self) -> Job:
        train = self.panel.train
        design = {"folds": self.folds.value, "groups": controls.path_in(self.groups)}
        return self.logic.validate(
            **train.cases, **train.settings, **design, **self.output, **self.panel.settings.values
        )

    def _finish(self, validation: summaries.ValidationSummary) -> str:
        self._report = validation.report
        return "\n".join(validation.notes)
