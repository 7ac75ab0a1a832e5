"""Score: the result against a reference."""

import slicer

from shapeprior.gui import controls, summaries
from shapeprior.gui.jobs import Job
from shapeprior.gui.sections.section import Section
from shapeprior.scene.labels import LABEL_NODE_TYPES, segments_of
from shapeprior.scene.volumes import is_a


class ScoreSection(Section):
    title = "Score"

    def build(self) -> None:
        references = controls.node_selector(LABEL_NODE_TYPES, optional=True)
        tooltip = "The true outline: a segmentation, a label map or a model."
        self.reference = self.add("Reference", references, tooltip, saved_as="Reference")
        references.connect("currentNodeChanged(vtkMRMLNode*)", lambda _node: self._list_segments())
        self.segment = self.add("Segment", controls.choice([]), "The reference's segment.", saved_as="ReferenceSegment")
        tooltip = "The organ's values in the label map, separated by commas."
        self.label = self.add("Label", controls.line_edit("All but 0"), tooltip, saved_as="ReferenceLabel")
        self.measure = self.add_action(
            "Score",
            "Measure the result's overlap with the reference and its distance from it.",
            obstacle=self._obstacle,
            start=self._start,
            finish=lambda _measures: "",
        )
        self.table = self.add_table(summaries.SCORE)

    def refresh(self) -> None:
        super().refresh()
        self._list_segments()
        self.show_row(self.segment, self._reference_is("vtkMRMLSegmentationNode"))
        self.show_row(self.label, self._reference_is("vtkMRMLLabelMapVolumeNode"))
        changes = slicer.vtkSegmentation
        events = (changes.SegmentAdded, changes.SegmentRemoved, changes.SegmentModified)
        self.watch([self.reference.currentNode()], events, self._on_segments_changed)

    def _reference_is(self, class_name: str) -> bool:
        return is_a(self.reference.currentNode(), class_name)

    def _segments(self) -> dict[str, str]:
        """The reference's segment names by their IDs."""
        found = segments_of(self.reference.currentNode()) if self._reference_is("vtkMRMLSegmentationNode") else {}
        return {segment_id: segment.GetName() for segment_id, segment in found.items()}

    def _list_segments(self) -> None:
        controls.set_options(self.segment, list(self._segments().values()))

    def _on_segments_changed(self, *_: object) -> None:
        self.panel.refresh_soon()

    def _obstacle(self) -> str:
        return self.panel.result.obstacle or ("Choose a reference." if self.reference.currentNode() is None else "")

    def _start(self) -> Job:
        label = self.segment.currentText if self._segments() else controls.label_in(self.label.text)
        return self.logic.score(self.panel.result.node, self.reference.currentNode(), label)
