"""The one callback through which long work reports, previews and is cancelled."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from vtkmodules.vtkCommonDataModel import vtkPolyData


@dataclass(frozen=True)
class Update:
    """How far the work is. `preview`, where given, builds the current surface in LPS when called."""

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

    def part(self, start: float, end: float) -> Reporter:
        return Reporter(self.callback, self._overall(start), self._overall(end))

    def _overall(self, fraction: float) -> float:
        return self.start + fraction * (self.end - self.start)


SILENT = Reporter()
