"""What a user asks of training, checked before any work starts."""

from dataclasses import dataclass
from numbers import Integral, Real

from shapeprior.errors import InputError, Parameter
from shapeprior.model.card import METHOD_TITLES

_METHOD_OF = {"balls": "balls", "modes": "levelset"}  # of the settings that only one method takes


@dataclass(frozen=True)
class TrainingOptions:
    """`api.training.train_balls` and `train_levelset` describe each setting."""

    method: str
    balls: int | None = None
    modes: int | None = None
    name: str = "organ"
    side: str | None = None
    paired: bool | None = None
    effort: float = 1.0
    seed: int = 0

    def __post_init__(self) -> None:
        for name, is_valid, expected in (
            ("method", self.method in METHOD_TITLES, " or ".join(METHOD_TITLES)),
            ("balls", self.balls is None or _is_whole(self.balls, 4, 300), "between 4 and 300"),
            ("modes", self.modes is None or _is_whole(self.modes, 1, 100), "between 1 and 100"),
            ("side", self.side in (None, "left", "right"), "left or right"),
            ("effort", isinstance(self.effort, Real) and 0 < self.effort <= 100, "above 0 and at most 100"),
            ("seed", _is_whole(self.seed, 0, float("inf")), "a whole number, 0 or more"),
        ):
            if not is_valid:
                raise InputError(Parameter(name), f" must be {expected}, not {getattr(self, name)!r}.")
            if getattr(self, name) is not None and _METHOD_OF.get(name, self.method) != self.method:
                raise InputError(Parameter(name), f" does not apply to the method {self.method}.")


def _is_whole(value: object, low: float, high: float) -> bool:
    return isinstance(value, Integral) and low <= int(value) <= high
