"""A row that chooses a point list, places points in it and clears it."""

from shapeprior.gui import controls
from shapeprior.gui.sections.section import Section
from shapeprior.scene import frames, points
from shapeprior.scene.coordinates import Node


class PointRow:
    def __init__(self, section: Section, volumes: controls.Widget, role: str, label: str, tooltip: str) -> None:
        self._section, self._volumes, self._role = section, volumes, role
        self._volume = volumes.currentNode()
        self.selector = controls.node_selector(["vtkMRMLMarkupsFiducialNode"], optional=True)
        self.place = controls.button("Place", "", lambda: section.panel.segment.apply.attempt(self._place))
        self.clear = controls.button("Clear", "", self._clear)
        row = controls.row_of(self.selector, self.place, self.clear)
        section.add(label, self.selector, tooltip, saved_as=role.capitalize(), row=row)
        volumes.connect("currentNodeChanged(vtkMRMLNode*)", self._follow_volume)

    @property
    def node(self) -> Node | None:
        return self.selector.currentNode()

    def refresh(self) -> None:
        self.place.enabled = self._volumes.currentNode() is not None
        self.place.toolTip = "Then click in a slice view." if self.place.enabled else "Choose a volume first."
        self.clear.enabled = self.node is not None
        self.clear.toolTip = "Remove this list's points." if self.clear.enabled else "No point list is chosen."

    def _place(self) -> None:
        volume = self._volumes.currentNode()
        if self.node is None:
            self.selector.setCurrentNode(points.add_point_list(volume, self._role))
        points.start_placing(self.node, frames.shown_volume(volume), several=self._role != "near")

    def _clear(self) -> None:
        self.selector.currentNode().RemoveAllControlPoints()

    def _follow_volume(self, volume: Node | None) -> None:
        if volume is self._volume:
            return
        self._volume = volume
        found = points.find_point_list(volume, self._role)
        self.selector.setCurrentNodeID("" if found is None else found.GetID())
