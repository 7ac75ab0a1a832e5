"""Score: the result against a reference."""

import slicer

from shapeprior.extension.jobs import summaries
from shapeprior.extension.jobs.job import Job
from shapeprior.extension.panels import controls
from shapeprior.extension.panels.section import Section
from shapeprior.extension.scene import labels, segments, volumes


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
