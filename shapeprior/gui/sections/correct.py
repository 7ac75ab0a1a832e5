"""Correct with points: two point lists, and a new run after each point."""

import qt
import slicer

from shapeprior.gui import controls
from shapeprior.gui.sections.point_row import PointRow
from shapeprior.gui.sections.section import Section
from shapeprior.scene import results
from shapeprior.scene.coordinates import Node
from shapeprior.scene.points import lps_points

_SETTLE_MS = 100


class CorrectSection(Section):
    title = "Correct with points"

    def build(self) -> None:
        self.form.add_row(
            controls.text_label("Where the outline is wrong, mark points as inside or outside the organ.")
        )
        volumes = self.panel.segment.volume
        self.inside = PointRow(self, volumes, "inside", "Inside points", "Points that the outline must contain.")
        self.outside = PointRow(self, volumes, "outside", "Outside points", "Points that the outline must leave out.")
        tooltip = "Segment again whenever a point is placed, moved or removed. Otherwise press Apply."
        self.automatic = self.add("", controls.check_box("Update after each point", True), tooltip, saved_as="Rerun")
        self._used: object = None
        self._timer = qt.QTimer()
        self._timer.setSingleShot(True)
        self._timer.connect("timeout()", self._rerun)

    def take_points(self) -> dict[str, Node]:
        """The lists for a run that starts now."""
        self._used = self._positions()
        return {"inside": self.inside.node, "outside": self.outside.node}

    def refresh(self) -> None:
        self.inside.refresh()
        self.outside.refresh()
        markups = slicer.vtkMRMLMarkupsNode
        events = (markups.PointPositionDefinedEvent, markups.PointEndInteractionEvent, markups.PointRemovedEvent)
        self.watch([self.inside.node, self.outside.node], events, self._on_points_changed)

    def clean_up(self) -> None:
        self._timer.stop()

    def _positions(self) -> object:
        return [lps_points(row.node).tolist() for row in (self.inside, self.outside)]

    def _on_points_changed(self, *_: object) -> None:
        self._timer.start(_SETTLE_MS)

    def _rerun(self) -> None:
        segment = self.panel.segment
        if not self.automatic.checked or self._positions() == self._used:
            return
        if segment.apply.is_running:
            self._timer.start(_SETTLE_MS)
        elif segment.apply.button.enabled and results.has_result(segment.volume.currentNode()):
            segment.apply.run(lambda: segment.start(show=False))
