"""Result: the volumes, the places to check, and the way to Segment Editor."""

from collections.abc import Callable

from vtkmodules.vtkCommonCore import vtkCommand

from shapeprior.gui import controls
from shapeprior.gui.sections.section import Section
from shapeprior.scene import results, volume_table
from shapeprior.scene.coordinates import Node
from shapeprior.scene.tables import find_table

_NO_RESULT = "There is no result yet. Press Apply under Segment."


class ResultSection(Section):
    title = "Result"
    starts_open = True

    def build(self) -> None:
        self.table = self.add_table(volume_table.ROLE)
        kind = "vtkMRMLSegmentationNode"
        self.selector = controls.node_selector([kind], optional=False, attribute=(kind, *results.RESULT_ATTRIBUTE))
        self.show_button = controls.button("Show", "", lambda: self._on_result(self.logic.show))
        row = controls.row_of(self.selector, self.show_button)
        self.add("Result", self.selector, "The result to check, edit, export or score.", saved_as="Result", row=row)

        self.places = controls.choice([])
        self.places.connect("activated(int)", self._jump)
        self.jump_button = controls.button("Go to", "", lambda: self._jump(self.places.currentIndex))
        tooltip = "Places where the image and the learned shape disagree, largest first. Errors are likeliest there."
        self.add("Places to check", self.places, tooltip, row=controls.row_of(self.places, self.jump_button))
        self.edit_button = controls.button("Open in Segment Editor", "", lambda: self._on_result(self.logic.edit))
        self.form.add_row(self.edit_button)

    @property
    def node(self) -> Node | None:
        return self.selector.currentNode()

    @property
    def obstacle(self) -> str:
        return _NO_RESULT if self.node is None else ""

    def refresh(self) -> None:
        super().refresh()
        self.watch([find_table(volume_table.ROLE)], [vtkCommand.ModifiedEvent], self._on_table_changed)
        places = [] if self.node is None else self.logic.disagreements(self.node)
        controls.set_options(self.places, [f"{number}) {place}" for number, place in enumerate(places, 1)])
        no_places = self.obstacle or ("" if places else "The image and the learned shape agree everywhere.")
        self.places.enabled = bool(places)
        for button, obstacle, tooltip in (
            (self.show_button, self.obstacle, "Move the views to this result."),
            (self.jump_button, no_places, "Move the slice views to this place."),
            (self.edit_button, self.obstacle, "Correct the outline by hand. A later run will not overwrite it."),
        ):
            button.enabled, button.toolTip = not obstacle, obstacle or tooltip

    def _on_table_changed(self, *_: object) -> None:
        self.panel.refresh_soon()

    def _jump(self, number: int) -> None:
        self._on_result(lambda result: self.logic.show_disagreement(result, number))

    def _on_result(self, call: Callable[[Node], None]) -> None:
        self.panel.segment.apply.attempt(lambda: call(self.node))
