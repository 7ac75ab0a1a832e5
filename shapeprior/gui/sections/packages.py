"""Packages: installing without the internet, and repairing an install."""

from shapeprior.gui import controls, installing
from shapeprior.gui.jobs import Job
from shapeprior.gui.packages import offline_advice
from shapeprior.gui.sections.section import Section


class PackagesSection(Section):
    title = "Packages"

    def build(self) -> None:
        advice = f"The Python packages that Slicer lacks are installed on first use. {offline_advice()}"
        self.form.add_row(controls.text_label(advice))
        # Not saved with the scene, since someone else's scene must not choose where code is installed from.
        tooltip = "Leave it empty to download the packages."
        self.wheels = self.add("Wheels folder", controls.folder_picker(), tooltip)
        self.install = self.add_action(
            "Install or repair",
            "Install the packages afresh, into a folder that only ShapePrior uses.",
            obstacle=lambda: "",
            start=self._start,
            finish=lambda folder: f"Installed in {folder}.",
        )
        for signal in ("currentPathChanged(QString)", "validInputChanged(bool)"):
            self.wheels.connect(signal, self._use_wheels)

    def _use_wheels(self, _change: object) -> None:
        self.logic.wheels = controls.path_in(self.wheels)

    def _start(self) -> Job | None:
        return self.logic.install_packages() if installing.ask(self.logic.wheels) else None
