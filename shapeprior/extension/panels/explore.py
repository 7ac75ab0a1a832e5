"""Explore: the model's shapes, live in 3D."""

import qt

from shapeprior.extension.jobs.job import CancelledError, Job
from shapeprior.extension.panels import controls
from shapeprior.extension.panels.section import Section
from shapeprior.extension.scene.shape_view import ShapeView

_MOST_SLIDERS = 8
_RANGE_SD = 3.0


class ExploreSection(Section):
    title = "Explore"
    view: ShapeView | None = None
    update_job: Job | None = None
    _asked: object = None  # of the latest update

    def build(self) -> None:
        self.open = self.add_action(
            "Show the mean shape",
            "Show the shapes of the model under Segment, and a plot of its variance.",
            obstacle=lambda: self.state.model_obstacle,
            start=self._start,
            finish=self._finish,
        )
        self._sliders_box = qt.QWidget()
        self.form.add_row(self._sliders_box)
        self.form = controls.Form(self._sliders_box)
        self.form.layout.setContentsMargins(0, 0, 0, 0)
        self.modes = [
            self.add(
                f"Mode {number}",
                controls.slider(-_RANGE_SD, _RANGE_SD, 0.1, self._update),
                "Moves the shape along this mode, in standard deviations of the training shapes.",
            )
            for number in range(1, _MOST_SLIDERS + 1)
        ]
        self.shrink = self.add(
            "Shrink factor",
            controls.slider(0.05, 0.95, 0.01, self._update),
            "Low values blend the balls into a smooth hull; high values let the surface hug each ball.",
        )
        self.balls = self.add("", controls.check_box("Show the balls", True), "The balls that carry the surface.")
        self.balls.connect("toggled(bool)", self.sync_soon)
        self.reset_button = controls.button("Back to the mean", "Set all sliders back.", self._reset)
        self.close_button = controls.button("Close", "Remove the shape and the plot from the views.", self._close)
        self.form.add_row(controls.row_of(self.reset_button, self.close_button))

    def refresh(self) -> None:
        if self.view is not None and not self.view.is_open:
            self._close()
        if self.view is not None:
            self.view.show_balls(self.balls.checked)
        shares = self.view.variance_shares if self.view else ()
        for number, slider in enumerate(self.modes):
            self.show_row(slider, number < len(shares))
        for control in (self.shrink, self.balls):
            self.show_row(control, self.view is not None and self.view.balls is not None)
        self._sliders_box.visible = self.view is not None
        for control in (*self.modes, self.shrink, self.reset_button):
            control.enabled = not self.state.running  # the worker does one thing at a time

    def clean_up(self) -> None:
        super().clean_up()
        self._close()

    def _start(self) -> Job:
        self._close()
        return self.logic.explore(self.state.model)

    def _finish(self, view: ShapeView) -> str:
        self.view = view
        for number, (slider, share) in enumerate(zip(self.modes, view.variance_shares, strict=False), 1):
            self.caption_of(slider).text = f"Mode {number} ({share:.0%}):"
        self._reset()
        return ""

    def _reset(self) -> None:
        for slider in self.modes:
            controls.set_quietly(slider, value=0.0)
        if self.view is not None and self.view.shrink is not None:
            controls.set_quietly(self.shrink, value=self.view.shrink)
        self._update()

    def _close(self) -> None:
        view, self.view = self.view, None
        if view is not None:
            view.close()
            self.sync()

    def _update(self) -> None:
        """One request at a time, so that a fast drag never builds a queue."""
        if self.view is None or (self.update_job is not None and not self.update_job.done):
            return
        coefficients = [slider.value for slider in self.modes[: len(self.view.variance_shares)]]
        asked = (self.view, coefficients, None if self.view.shrink is None else self.shrink.value)
        if asked != self._asked:
            self._asked = asked
            self.update_job = self.logic.reshape(*asked)
            self.update_job.listen(self._on_job_changed)

    def _on_job_changed(self, job: Job) -> None:
        if job.error is not None and not isinstance(job.error, CancelledError):
            self.open.message.show_error(job.error)
        elif job.done:
            self._update()
