"""Settings: how a scan is segmented, alone or in a batch."""

from typing import Any

from shapeprior.gui import controls
from shapeprior.gui.sections.section import Section

_ENERGIES = {"The model's own": None, "Learned": "learned", "Region": "region", "Edge": "edge"}


class SettingsSection(Section):
    title = "Settings"

    def build(self) -> None:
        tooltip = (
            "What tells the organ from its surroundings. Learned is the classifier that was trained with the model, "
            "and is usually best. Region uses intensities alone, and Edge their gradient."
        )
        self.energy = self.add("Energy", controls.choice(list(_ENERGIES)), tooltip, saved_as="Energy")
        tooltip = "Let the boundary settle on the image near the fitted shape. Off gives the fitted shape itself."
        self.refine = self.add("", controls.check_box("Refine the boundary", True), tooltip, saved_as="Refine")
        tooltip = "Starts the random search, in training too. The same scan, model and seed give the same result."
        self.seed = self.add("Seed", controls.whole_number(0, 999_999, 0), tooltip, saved_as="Seed")

    @property
    def values(self) -> dict[str, Any]:
        return {"energy": _ENERGIES[self.energy.currentText], "refine": self.refine.checked, "seed": self.seed.value}
