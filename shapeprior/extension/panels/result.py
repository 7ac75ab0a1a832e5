"""Result: the volumes, the places to check, and the way to Segment Editor."""

from vtkmodules.vtkCommonCore import vtkCommand

from shapeprior.extension.panels import controls
from shapeprior.extension.panels.section import Section
from shapeprior.extension.scene import results, tables, volume_table

_KIND = "vtkMRMLSegmentationNode"


class ResultSection(Section):
    title = "Result"
    starts_open = True

    def build(self) -> None:
        self.table = self.add_table(volume_table.ROLE)
        self.selector = controls.node_selector([_KIND], optional=False, attribute=(_KIND, *results.RESULT_ATTRIBUTE))
        self.show_button = controls.button("Show", "", lambda: self.refusal.attempt(self.logic.show, self.state.result))
        row = controls.row_of(self.selector, self.show_button)
        self.add("Result", self.selector, "The result to check, edit, export or score.", saved_as="Result", row=row)
        self.state.listen(self._show_result, "result")

        self.places = controls.choice([])
        self.places.connect("activated(int)", self._jump)
        self.jump_button = controls.button("Go to", "", lambda: self._jump(self.places.currentIndex))
        self.add(
            "Places to check",
            self.places,
            "Places where the image and the learned shape disagree, largest first. Errors are likeliest there.",
            row=controls.row_of(self.places, self.jump_button),
        )
        self.edit_button = controls.button(
            "Open in Segment Editor", "", lambda: self.refusal.attempt(self.logic.edit, self.state.result)
        )
        self.form.add_row(self.edit_button)

    def share(self) -> None:
        self.state.update(result=self.selector.currentNode())

    def refresh(self) -> None:
        self.watch([tables.find_table(volume_table.ROLE)], [vtkCommand.ModifiedEvent], self.sync_soon)
        obstacle = self.state.result_obstacle
        places = [] if obstacle else self.logic.disagreements(self.state.result)
        controls.set_options(self.places, [f"{number}) {place}" for number, place in enumerate(places, 1)])
        self.places.enabled = bool(places)
        no_places = obstacle or ("" if places else "The image and the learned shape agree everywhere.")
        controls.enable_unless(no_places, self.jump_button, "Move the slice views to this place.")
        controls.enable_unless(obstacle, self.show_button, "Move the views to this result.")
        controls.enable_unless(
            obstacle, self.edit_button, "Correct the outline by hand. A later run will not overwrite it."
        )

    def _show_result(self) -> None:
        if self.state.result is not self.selector.currentNode():
            self.selector.setCurrentNode(self.state.result)

    def _jump(self, number: int) -> None:
        self.refusal.attempt(self.logic.show_disagreement, self.state.result, number)
