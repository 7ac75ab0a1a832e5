"""What is done with a result: Result checks and edits it, Export saves it, and Score compares it with a reference."""

import slicer
from vtkmodules.vtkCommonCore import vtkCommand

from shapeprior.extension.jobs import exporting, summaries
from shapeprior.extension.jobs.job import Job
from shapeprior.extension.panels import controls
from shapeprior.extension.panels.section import Section
from shapeprior.extension.scene import labels, results, segments, tables, volumes
from shapeprior.io.formats import MASK_OUTPUTS, SURFACE_OUTPUTS

_KIND = "vtkMRMLSegmentationNode"


class ResultSection(Section):
    title = "Result"
    starts_open = True

    def build(self) -> None:
        self.table = self.add_table(tables.VOLUMES)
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
        self.watch([tables.find_table(tables.VOLUMES)], [vtkCommand.ModifiedEvent], self.sync_soon)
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


class ExportSection(Section):
    title = "Export"

    def build(self) -> None:
        self.folder = self.add("Folder", controls.folder_picker(), "Where the files go.", saved_as="ExportFolder")
        self.mask_format = self.add(
            "Mask",
            controls.choice(sorted(MASK_OUTPUTS, key=lambda end: end != ".seg.nrrd")),
            "The mask has the scan's grid. A .seg.nrrd also keeps its name, colour and terminology.",
            saved_as="MaskFormat",
        )
        self.surface_format = self.add(
            "Surface",
            controls.choice(SURFACE_OUTPUTS),
            "The surface is closed, in LPS millimetres.",
            saved_as="SurfaceFormat",
        )
        self.save = self.add_action(
            "Export",
            "Save each segment's mask, surface and one-page report, with your edits.",
            obstacle=lambda: (
                self.state.result_obstacle or ("" if controls.path_in(self.folder) else "Choose a folder.")
            ),
            start=self._start,
            finish=lambda paths: f"Saved {', '.join(path.name for path in paths)}.",
        )

    def _start(self) -> Job | None:
        result, folder = self.state.result, controls.path_in(self.folder)
        formats = {"mask_format": self.mask_format.currentText, "surface_format": self.surface_format.currentText}
        paths = [path for three in exporting.planned_paths(result, folder, **formats).values() for path in three]
        return (
            self.logic.export(result, folder, overwrite=True, **formats) if controls.confirm_replacing(paths) else None
        )


class ScoreSection(Section):
    title = "Score"

    def build(self) -> None:
        self.reference = self.add(
            "Reference",
            controls.node_selector(labels.LABEL_NODE_TYPES, optional=True),
            "The true outline: a segmentation, a label map or a model.",
            saved_as="Reference",
        )
        # Also while a scene loads, so that its saved segment is on offer.
        self.reference.connect("currentNodeChanged(vtkMRMLNode*)", lambda _node: self._list_segments())
        self.segment = self.add("Segment", controls.choice([]), "The reference's segment.", saved_as="ReferenceSegment")
        self.label = self.add(
            "Label",
            controls.line_edit("All but 0"),
            "The organ's values in the label map, separated by commas.",
            saved_as="ReferenceLabel",
        )
        self.measure = self.add_action(
            "Score",
            "Measure the result's overlap with the reference and its distance from it.",
            obstacle=self._obstacle,
            start=self._start,
            finish=lambda _measures: "",
        )
        self.table = self.add_table(summaries.SCORE)

    def refresh(self) -> None:
        self._list_segments()
        self.show_row(self.segment, self._reference_is("vtkMRMLSegmentationNode"))
        self.show_row(self.label, self._reference_is("vtkMRMLLabelMapVolumeNode"))
        changes = slicer.vtkSegmentation
        events = (changes.SegmentAdded, changes.SegmentRemoved, changes.SegmentModified)
        self.watch([self.reference.currentNode()], events, self.sync_soon)

    def _reference_is(self, class_name: str) -> bool:
        return volumes.is_a(self.reference.currentNode(), class_name)

    def _list_segments(self) -> None:
        has_segments = self._reference_is("vtkMRMLSegmentationNode")
        found = segments.segments_of(self.reference.currentNode()) if has_segments else {}
        controls.set_options(self.segment, [segment.GetName() for segment in found.values()])

    def _obstacle(self) -> str:
        return self.state.result_obstacle or ("Choose a reference." if self.reference.currentNode() is None else "")

    def _start(self) -> Job:
        label = self.segment.currentText if self.segment.count else controls.label_in(self.label.text)
        return self.logic.score(self.state.result, self.reference.currentNode(), label)
