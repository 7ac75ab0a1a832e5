"""Explore: the model's shapes, live in 3D."""

import ctk
import qt

from shapeprior.gui import controls
from shapeprior.gui.jobs import CancelledError, Job
from shapeprior.gui.sections.section import Section
from shapeprior.scene.shape_view import ShapeView

_MOST_SLIDERS = 8
_RANGE_SD = 3.0


class ExploreSection(Section):
    title = "Explore"

    def build(self) -> None:
        self.view: ShapeView | None = None
        self.update_job: Job | None = None
        self._asked: object = None
        self.open = self.add_action(
            "Show the mean shape",
            "Show the shapes of the model under Segment, and a plot of its variance.",
            obstacle=lambda: self.panel.segment.model_obstacle,
            start=self._start,
            finish=self._finish,
        )
        self._sliders_box = qt.QWidget()
        self.form.add_row(self._sliders_box)
        self.form = controls.Form(self._sliders_box)
        self.form.layout.setContentsMargins(0, 0, 0, 0)
        tooltip = "Moves the shape along this mode, in standard deviations of the training shapes."
        self.modes = [
            self.add(f"Mode {number}", self._slider(-_RANGE_SD, _RANGE_SD, 0.1), tooltip)
            for number in range(1, _MOST_SLIDERS + 1)
        ]
        tooltip = "Low values blend the balls into a smooth hull; high values let the surface hug each ball."
        self.shrink = self.add("Shrink factor", self._slider(0.05, 0.95, 0.01), tooltip)
        self.balls = self.add("", controls.check_box("Show the balls", True), "The balls that carry the surface.")
        self.balls.connect("toggled(bool)", self._show_balls)
        self.reset_button = controls.button("Back to the mean", "Set all sliders back.", self._reset)
        self.close_button = controls.button("Close", "Remove the shape and the plot from the views.", self._close)
        self.form.add_row(controls.row_of(self.reset_button, self.close_button))

    def refresh(self) -> None:
        if self.view is not None and not self.view.is_open:
            self.clean_up()
        shares = self.view.variance_shares if self.view else ()
        for number, slider in enumerate(self.modes):
            self.show_row(slider, number < len(shares))
        for control in (self.shrink, self.balls):
            self.show_row(control, self.view is not None and self.view.balls is not None)
        self._sliders_box.visible = self.view is not None
        # The worker does one thing at a time.
        for control in (*self.modes, self.shrink, self.reset_button):
            control.enabled = not self.panel.busy_with

    def clean_up(self) -> None:
        view, self.view = self.view, None
        if view is not None:
            view.close()

    def _slider(self, low: float, high: float, step: float) -> controls.Widget:
        slider = ctk.ctkSliderWidget()
        slider.decimals = 2
        slider.minimum, slider.maximum, slider.singleStep, slider.pageStep = low, high, step, 10 * step
        slider.connect("valueChanged(double)", lambda _value: self._update())
        return slider

    def _start(self) -> Job:
        self.clean_up()
        return self.logic.explore(self.panel.segment.model)

    def _finish(self, view: ShapeView) -> str:
        self.view = view
        for number, (slider, share) in enumerate(zip(self.modes, view.variance_shares, strict=False), 1):
            self.caption_of(slider).text = f"Mode {number} ({share:.0%}):"
        self._show_balls(self.balls.checked)
        self._reset()
        return ""

    def _reset(self) -> None:
        assert self.view is not None
        for slider, value in (*((slider, 0.0) for slider in self.modes), (self.shrink, self.view.shrink or 0.5)):
            slider.blockSignals(True)
            slider.value = value
            slider.blockSignals(False)
        self._update()

    def _close(self) -> None:
        self.clean_up()
        self.panel.refresh()

    def _show_balls(self, visible: bool) -> None:
        if self.view is not None:
            self.view.show_balls(visible)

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
            self.open.show_error(job.error)
        elif job.done:
            self._update()
