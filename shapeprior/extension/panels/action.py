"""A button that starts a job, with the reason why it is disabled, its progress, Cancel and its outcome."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import qt

from shapeprior.errors import ShapePriorError
from shapeprior.extension.jobs.job import CancelledError, Job
from shapeprior.extension.panels import controls
from shapeprior.extension.panels.state import PanelState
from shapeprior.extension.worker.exchange import Captions

# The control that stands for each keyword of the package.
CAPTIONS = Captions(
    {
        "balls": "Balls",
        "effort": "Effort",
        "energy": "Energy",
        "folds": "Folds",
        "groups": "People table",
        "images": "Scans folder",
        "inside": "Inside points",
        "label": "Label",
        "labels": "Labels",
        "model": "Model",
        "modes": "Modes",
        "name": "Organ",
        "near": "Point near organ",
        "out": "Results folder",
        "outside": "Outside points",
        "overwrite": "Replace earlier results",
        "paired": "Sides",
        "points": "Points table",
        "refine": "Refine the boundary",
        "seed": "Seed",
        "side": "Side",
    }
)
_ERROR_STYLE = "QLabel { color: #d9342b; }"


class MessageLine:
    """Shows an outcome or a refusal, and takes no room while there is none."""

    def __init__(self) -> None:
        self.label = controls.text_label()
        self.say("")

    def say(self, text: str, *, is_error: bool = False) -> None:
        controls.configured(self.label, text=text, visible=bool(text), styleSheet=_ERROR_STYLE if is_error else "")

    def show_error(self, error: Exception) -> None:
        if isinstance(error, ShapePriorError):
            self.say(error.worded(CAPTIONS), is_error=not isinstance(error, CancelledError))
        else:
            logging.error("ShapePrior met a fault of its own.", exc_info=error)
            self.say(
                f"ShapePrior met a fault of its own: {error!r}. Slicer's error log has the details.", is_error=True
            )

    def attempt(self, call: Callable[..., Any], *arguments: object) -> Any:
        """What the call returns, or None if it is refused, which is then shown."""
        self.say("")
        try:
            return call(*arguments)
        except ShapePriorError as error:
            self.show_error(error)
            return None


@dataclass
class Action:
    state: PanelState
    text: str
    tooltip: str
    obstacle: Callable[[], str]  # why it cannot start, or ""
    start: Callable[[], Job | None]  # None if the user backed out
    finish: Callable[[Any], str]  # takes the job's result, and returns a message
    job: Job | None = None

    def __post_init__(self) -> None:
        self.button = controls.button(self.text, self.tooltip, lambda: self.run())
        self.reason = controls.remark_label()
        self.progress = qt.QProgressBar()
        self.cancel_button = controls.button("Cancel", "Stop this job.", self.cancel)
        self._running_row = controls.row_of(self.progress, self.cancel_button)
        self.message = MessageLine()
        self.widget = controls.column_of(self.button, self.reason, self._running_row, self.message.label)

    @property
    def is_running(self) -> bool:
        return self.job is not None and not self.job.done

    def run(self, start: Callable[[], Job | None] | None = None) -> None:
        for share in self.state.sharers:  # a file picker does not report a path that fails its filter, as in quotes
            share()
        if not self.obstacle() and (job := self.message.attempt(start or self.start)):
            self.job = job
            job.listen(self._on_job_changed)

    def cancel(self) -> None:
        if self.job is not None:
            self.job.cancel()

    def refresh(self) -> None:
        waiting = self.state.running and f'Wait for "{self.state.running}" to finish, or cancel it.'
        reason = "" if self.is_running else self.obstacle() or waiting
        controls.configured(self.button, enabled=not reason and not self.is_running, toolTip=reason or self.tooltip)
        controls.configured(self.reason, text=reason, visible=bool(reason))
        self._running_row.visible = self.is_running

    def _on_job_changed(self, job: Job) -> None:
        try:
            self.progress.value = round(100 * job.fraction)
            if job.error is not None:
                self.message.show_error(job.error)
            else:
                self.message.say(self.finish(job.result) if job.done else job.message)
        finally:
            self.state.update(running="" if job.done else self.text)
