"""What a user asks of a segmentation, checked before any work starts."""

from dataclasses import dataclass
from numbers import Integral

from shapeprior.errors import InputError, Parameter
from shapeprior.model.trained import TrainedModel

ENERGIES = ("region", "edge", "learned")


@dataclass(frozen=True)
class SegmentOptions:
    """The settings that hold for every scan. `api.model.Model.segment` describes each."""

    side: str | None = None
    energy: str | None = None
    refine: bool = True
    seed: int = 0

    def __post_init__(self) -> None:
        if self.energy not in (None, *ENERGIES):
            raise InputError(Parameter("energy"), f" must be one of {', '.join(ENERGIES)}, not {self.energy!r}.")
        if self.side not in (None, "left", "right", "both"):
            raise InputError(Parameter("side"), f" must be left, right or both, not {self.side!r}.")
        if not isinstance(self.seed, Integral) or self.seed < 0:
            raise InputError(Parameter("seed"), f" must be a whole number, 0 or more, not {self.seed!r}.")

    def energy_for(self, model: TrainedModel) -> str:
        return self.energy or ("learned" if model.appearance else "region")

    def check_against(self, model: TrainedModel) -> None:
        """Raise InputError if this model cannot do what is asked."""
        if self.energy == "learned" and not model.appearance:
            raise InputError("This model was trained without images, so it has only the region and edge energies.")
        if self.side and not model.card.paired:
            raise InputError(
                f"This model's {model.card.name} is not paired. Give no side, or train it with ",
                Parameter("paired", True),
                ".",
            )
        if self.side == "both" and not model.appearance:
            raise InputError("A model trained without images cannot search for both sides. Give one side and a point.")
