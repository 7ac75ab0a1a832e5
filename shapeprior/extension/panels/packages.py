"""Packages: installing without the internet, and repairing an install."""

from shapeprior.extension.jobs import installing
from shapeprior.extension.panels import controls, saved
from shapeprior.extension.panels.section import Section
from shapeprior.extension.worker.packages import offline_advice


class PackagesSection(Section):
    title = "Packages"

    def build(self) -> None:
        advice = f"The Python packages that Slicer lacks are installed on first use. {offline_advice()}"
        self.form.add_row(controls.text_label(advice))
        # Not saved with the scene, since someone else's scene must not choose where code is installed from.
        self.wheels = self.add("Wheels folder", controls.folder_picker(), "Leave it empty to download the packages.")
        self.install = self.add_action(
            "Install or repair",
            "Install the packages afresh, into a folder that only ShapePrior uses.",
            obstacle=lambda: "",
            start=lambda: self.logic.install_packages() if installing.ask(self.logic.wheels) else None,
            finish=lambda folder: f"Installed in {folder}.",
        )
        for signal in saved.CHANGE_SIGNALS[type(self.wheels)]:
            self.wheels.connect(signal, self._use_wheels)

    def _use_wheels(self, _change: object) -> None:
        self.logic.wheels = controls.path_in(self.wheels)
