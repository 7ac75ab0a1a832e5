"""A button that starts a job, with the reason why it is disabled, its progress, Cancel and its outcome."""

from __future__ import annotations

import logging
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import qt

from shapeprior.errors import ShapePriorError
from shapeprior.gui import controls
from shapeprior.gui.jobs import CancelledError, Job

if TYPE_CHECKING:
    from shapeprior.gui.panel import ShapePriorWidget

# The package's messages name the command line's options.
_CONTROL_OF = {
    "--balls": "Balls",
    "--energy": "Energy",
    "--folds": "Folds",
    "--groups": "People table",
    "--images": "Scans folder",
    "--inside": "Inside points",
    "--label": "Label",
    "--near": "Point near organ",
    "--outside": "Outside points",
    "--overwrite": "Replace earlier results",
    "--paired": "Sides",
    "--points": "Points table",
    "--side": "Side",
}
_ERROR_STYLE = "QLabel { color: #d9342b; }"


class Action:
    """`start` returns the job, or None if the user backed out. `finish` takes its result and returns a message."""

    def __init__(
        self,
        panel: ShapePriorWidget,
        form: controls.Form,
        text: str,
        tooltip: str,
        *,
        obstacle: Callable[[], str],
        start: Callable[[], Job | None],
        finish: Callable[[Any], str],
    ) -> None:
        self._panel, self._tooltip = panel, tooltip
        self._obstacle, self._start, self._finish = obstacle, start, finish
        self.job: Job | None = None
        self.button = controls.button(text, tooltip, lambda: self.run())
        self.reason = controls.remark_label()
        self.progress = qt.QProgressBar()
        self.cancel_button = controls.button("Cancel", "Stop this job.", self.cancel)
        self._running_row = controls.row_of(self.progress, self.cancel_button)
        self.message = controls.text_label()
        column = qt.QWidget()
        form.add_row(column)
        layout = qt.QVBoxLayout(column)
        layout.setContentsMargins(0, 0, 0, 0)
        for widget in (self.button, self.reason, self._running_row, self.message):
            layout.addWidget(widget)
        self.say("")

    @property
    def is_running(self) -> bool:
        return self.job is not None and not self.job.done

    def run(self, start: Callable[[], Job | None] | None = None) -> None:
        job = self.attempt(start or self._start)
        if job is not None:
            self.job = job
            job.listen(self._on_job_changed)
            self._panel.refresh()

    def attempt(self, call: Callable[[], Any]) -> Any:
        """Shows a refusal under this button."""
        try:
            return call()
        except ShapePriorError as error:
            self.show_error(error)
            return None

    def cancel(self) -> None:
        if self.job is not None:
            self.job.cancel()

    def refresh(self) -> None:
        reason = "" if self.is_running else self._obstacle() or self._panel.busy_with
        self.button.enabled = not reason and not self.is_running
        self.button.toolTip = reason or self._tooltip
        controls.set_text(self.reason, reason)
        self._running_row.visible = self.is_running

    def say(self, text: str, *, is_error: bool = False) -> None:
        self.message.styleSheet = _ERROR_STYLE if is_error else ""
        controls.set_text(self.message, re.sub(r"(?<!\S)--[a-z]+\b(?: X Y Z)?", _as_control, text))

    def show_error(self, error: Exception) -> None:
        if isinstance(error, ShapePriorError):
            self.say(str(error), is_error=not isinstance(error, CancelledError))
        else:
            logging.error("ShapePrior met a fault of its own.", exc_info=error)
            self.say(
                f"ShapePrior met a fault of its own: {error!r}. Slicer's error log has the details.", is_error=True
            )

    def _on_job_changed(self, job: Job) -> None:
        if not job.done:
            self.progress.value = round(100 * job.fraction)
            self.say(job.message)
            return
        if job.error is None:
            self.say(self._finish(job.result))
        else:
            self.show_error(job.error)
        self._panel.refresh()


def _as_control(option: re.Match[str]) -> str:
    control = _CONTROL_OF.get(option[0].split()[0])
    return f'"{control}"' if control else option[0]
