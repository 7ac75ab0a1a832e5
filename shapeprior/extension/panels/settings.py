"""Settings: how a scan is segmented, alone or in a batch."""

from shapeprior.extension.panels import controls
from shapeprior.extension.panels.section import Section

_ENERGIES = {"The model's own": None, "Learned": "learned", "Region": "region", "Edge": "edge"}


class SettingsSection(Section):
    title = "Settings"

    def build(self) -> None:
        self.energy = self.add(
            "Energy",
            controls.choice(list(_ENERGIES)),
            "What tells the organ from its surroundings. Learned is the classifier that was trained with the model, "
            "and is usually best. Region uses intensities alone, and Edge their gradient.",
            saved_as="Energy",
        )
        self.refine = self.add(
            "",
            controls.check_box("Refine the boundary", True),
            "Let the boundary settle on the image near the fitted shape. Off gives the fitted shape itself.",
            saved_as="Refine",
        )
        self.seed = self.add(
            "Seed",
            controls.whole_number(0, 999_999, 0),
            "Starts the random search, in training too. The same scan, model and seed give the same result.",
            saved_as="Seed",
        )

    def share(self) -> None:
        energy = _ENERGIES[self.energy.currentText]
        self.state.update(settings={"energy": energy, "refine": self.refine.checked, "seed": self.seed.value})
