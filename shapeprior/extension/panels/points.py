"""The rows that place points, and the section Correct with points."""

import slicer

from shapeprior.extension.panels import controls
from shapeprior.extension.panels.section import Section
from shapeprior.extension.scene import Node, frames, points

_SETTLE_MS = 100  # clearing a list is one event for each point


class PointRow:
    """Chooses a point list, places points in it and clears it. Each volume has its own lists."""

    def __init__(self, section: Section, role: str, label: str, tooltip: str) -> None:
        self._state, self._role = section.state, role
        self.selector = controls.node_selector(["vtkMRMLMarkupsFiducialNode"], optional=True)
        self.place = controls.button("Place", "", lambda: section.refusal.attempt(self._place))
        self.clear = controls.button("Clear", "", lambda: self.node.RemoveAllControlPoints())
        row = controls.row_of(self.selector, self.place, self.clear)
        section.add(label, self.selector, tooltip, saved_as=role.capitalize(), row=row)
        self._state.listen(self._follow_volume, "volume")

    @property
    def node(self) -> Node:
        return self.selector.currentNode()

    def refresh(self) -> None:
        no_volume = "Choose a volume first." if self._state.volume is None else ""
        controls.enable_unless(no_volume, self.place, "Then click in a slice view.")
        no_list = "No point list is chosen." if self.node is None else ""
        controls.enable_unless(no_list, self.clear, "Remove this list's points.")

    def _place(self) -> None:
        volume = self._state.volume
        if self.node is None:
            self.selector.setCurrentNode(points.add_point_list(volume, self._role))
        points.start_placing(self.node, frames.shown_volume(volume), several=self._role != "near")

    def _follow_volume(self) -> None:
        if not self._state.is_loading:  # a scene's saved choice wins
            found = points.find_point_list(self._state.volume, self._role)
            self.selector.setCurrentNodeID("" if found is None else found.GetID())


class CorrectSection(Section):
    title = "Correct with points"

    def build(self) -> None:
        self.form.add_row(
            controls.text_label("Where the outline is wrong, mark points as inside or outside the organ.")
        )
        self.inside = PointRow(self, "inside", "Inside points", "Points that the outline must contain.")
        self.outside = PointRow(self, "outside", "Outside points", "Points that the outline must leave out.")
        self.automatic = self.add(
            "",
            controls.check_box("Update after each point", True),
            "Segment again whenever a point is placed, moved or removed. Otherwise press Apply.",
            saved_as="Rerun",
        )
        self._timer = controls.single_shot_timer(lambda: self.state.update(points_moved=self.automatic.checked))

    def share(self) -> None:
        self.state.update(inside=self.inside.node, outside=self.outside.node)

    def refresh(self) -> None:
        self.inside.refresh()
        self.outside.refresh()
        markups = slicer.vtkMRMLMarkupsNode
        events = (markups.PointPositionDefinedEvent, markups.PointEndInteractionEvent, markups.PointRemovedEvent)
        self.watch([self.inside.node, self.outside.node], events, self._on_points_changed)

    def _on_points_changed(self, *_: object) -> None:
        self._timer.start(_SETTLE_MS)
