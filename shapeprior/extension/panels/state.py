"""What the panel's sections know of each other. It holds no widget."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

from shapeprior.errors import InputError
from shapeprior.model.card import Card
from shapeprior.model.catalogue import read_card


@dataclass(slots=True)
class PanelState:
    """Sections write it with `update` and follow it with `listen`. Each field has a value from the start."""

    volume: Any = None  # this and the next four are nodes
    near: Any = None
    inside: Any = None
    outside: Any = None
    result: Any = None
    model: str | Path | None = None  # a bundled model's name, or a file
    side: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)  # energy, refine and seed
    cases: dict[str, Any] = field(default_factory=dict)  # labels, images and label
    cases_obstacle: str = ""  # why there are no cases
    training: dict[str, Any] = field(default_factory=dict)  # the organ's name, the effort and so on
    points_moved: bool = False  # set by Correct, and cleared when Segment has followed them
    running: str = ""  # the text of the button whose job is under way
    is_loading: bool = True  # while the panel is built or a scene loads or closes, controls change by themselves
    sharers: list[Callable[[], object]] = field(default_factory=list, repr=False)  # each section's `share`
    _listeners: list[tuple[Callable[[], object], set[str]]] = field(default_factory=list, repr=False)

    def listen(self, listener: Callable[[], object], *names: str) -> None:
        """Call the listener after each change to one of the named fields or, with no names, to any."""
        self._listeners.append((listener, set(names)))

    def update(self, **values: object) -> None:
        """Set all these fields, and then tell each listener once. Values that stay the same tell nobody."""
        changed = {name for name, value in values.items() if getattr(self, name) != value}
        for name in changed:
            setattr(self, name, values[name])
        for listener, names in self._listeners:
            if changed & (names or changed):
                listener()

    @property
    def card(self) -> Card | None:
        card = self._card_or_obstacle()
        return card if isinstance(card, Card) else None

    @property
    def model_obstacle(self) -> str:
        card = self._card_or_obstacle()
        return "" if isinstance(card, Card) else card

    @property
    def result_obstacle(self) -> str:
        return "There is no result yet. Press Apply under Segment." if self.result is None else ""

    @property
    def segment_options(self) -> dict[str, Any]:
        """The model, side and settings, as keywords of the logic. A side counts only for a paired organ."""
        return {"model": self.model, "side": self.side if self.card and self.card.paired else None, **self.settings}

    def _card_or_obstacle(self) -> Card | str:
        if self.model is None:
            return "Choose a model file under Segment, or train one."
        model = self.model.absolute() if isinstance(self.model, Path) else self.model
        return _read_once(model, Path(model).stat().st_mtime_ns if Path(model).is_file() else None)


@lru_cache(maxsize=4)
def _read_once(model: str | Path, _modified: int | None) -> Card | str:
    try:
        return read_card(model)
    except InputError as error:
        return str(error)
