"""The one callback through which long work reports, previews and is cancelled."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from vtkmodules.vtkCommonDataModel import vtkPolyData

Item = TypeVar("Item")


@dataclass(frozen=True)
class Update:
    """How far the work is.

    Attributes
    ----------
    fraction : float
        From 0 to 1.
    message : str
        The current step, for a person.
    preview : callable or None
        Where given, builds the current outline as a `vtkPolyData` in LPS mm.
    """

    fraction: float
    message: str
    preview: Callable[[], vtkPolyData] | None = None


Progress = Callable[[Update], object]
"""Called on the caller's thread. An exception raised in it cancels the work and propagates."""


@dataclass(frozen=True)
class Reporter:
    """Maps one step's 0 to 1 onto its share of the whole job."""

    callback: Progress | None = None
    start: float = 0.0
    end: float = 1.0

    def __call__(self, fraction: float, message: str, preview: Callable[[], vtkPolyData] | None = None) -> None:
        if self.callback is not None:
            self.callback(Update(self._overall(fraction), message, preview))

    def each(self, items: Sequence[Item], message: str) -> Iterator[Item]:
        """The items, with a report before each."""
        for done, item in enumerate(items):
            self(done / len(items), message)
            yield item

    def part(self, start: float, end: float) -> Reporter:
        """The reporter of a step that runs from `start` to `end` of this one."""
        return Reporter(self.callback, self._overall(start), self._overall(end))

    def _overall(self, fraction: float) -> float:
        return self.start + fraction * (self.end - self.start)


SILENT = Reporter()
