"""Train: cases from the scene or from folders, and the model file that they make."""

from pathlib import Path
from typing import Any

import qt
import slicer

from shapeprior.gui import cases, controls
from shapeprior.gui.jobs import Job
from shapeprior.gui.sections.section import Section
from shapeprior.gui.summaries import Trained
from shapeprior.scene.labels import LABEL_NODE_TYPES
from shapeprior.scene.pairing import is_for_training

FROM_SCENE, FROM_FOLDERS = "The scene", "Folders"
_PAIRINGS: dict[str, dict[str, Any]] = {
    "Automatic": {},
    "Single organ": {"paired": False},
    "Paired; the labels are left": {"paired": True, "side": "left"},
    "Paired; the labels are right": {"paired": True, "side": "right"},
}


class TrainSection(Section):
    title = "Train"

    def build(self) -> None:
        self._build_cases()
        self._build_settings()
        picker = controls.new_file_picker()
        self.path = self.add("Save as", picker, "The .spmodel file to write.", saved_as="TrainedModel")
        self.learn = self.add_action(
            "Train",
            "Learn the organ from the cases. Twenty scans take some minutes, and Slicer stays usable.",
            obstacle=lambda: self.cases_obstacle() or ("" if controls.path_in(self.path) else "Choose a file to save."),
            start=self._start,
            finish=self._finish,
        )

    @property
    def cases(self) -> dict[str, Any]:
        label = controls.label_in(self.label.text)
        if self.source.currentText == FROM_SCENE:
            return {"labels": list(self.nodes.checkedNodes()), "label": label}
        return {"labels": controls.path_in(self.labels), "images": controls.path_in(self.images), "label": label}

    @property
    def settings(self) -> dict[str, Any]:
        size = {"balls": self.size.value or None} if self.logic.method == "balls" else {"modes": self.size.value}
        name = self.name.text.strip() or "organ"
        return {"name": name, "effort": self.effort.value, **size, **_PAIRINGS[self.pairing.currentText]}

    def cases_obstacle(self) -> str:
        if self.cases["labels"]:
            return ""
        return "Tick the labels under Train." if self.source.currentText == FROM_SCENE else "Choose a labels folder."

    def refresh(self) -> None:
        super().refresh()
        from_scene = self.source.currentText == FROM_SCENE
        self.show_row(self.nodes, from_scene)
        self.show_row(self.labels, not from_scene)
        self.show_row(self.images, not from_scene)

    def _build_cases(self) -> None:
        tooltip = "Folders are read one scan at a time, which suits large scans better."
        self.source = self.add("Cases from", controls.choice([FROM_SCENE, FROM_FOLDERS]), tooltip, saved_as="Source")
        self.nodes = slicer.qMRMLCheckableNodeComboBox()
        self.nodes.nodeTypes = list(LABEL_NODE_TYPES)
        self.nodes.setMRMLScene(slicer.mrmlScene)
        self.all_button = controls.button("All", "Tick every label that ShapePrior has not made.", self._tick_all)
        tooltip = (
            "Segmentations, label maps or models. Each is paired with the volume that it refers to or is named for."
        )
        self.add("Labels", self.nodes, tooltip, saved_as="Labels", row=controls.row_of(self.nodes, self.all_button))
        tooltip = "A folder of label maps, segmentations or meshes."
        self.labels = self.add("Labels folder", controls.folder_picker(), tooltip, saved_as="LabelsFolder")
        tooltip = "Optional. Scans pair with labels by file name; a label with no scan still teaches shape."
        self.images = self.add("Scans folder", controls.folder_picker(), tooltip, saved_as="ScansFolder")
        tooltip = "The organ's segment names or label values, separated by commas. Needed where labels hold several."
        self.label = self.add("Label", controls.line_edit("The only one"), tooltip, saved_as="Label")
        self.check = self.add_action(
            "Check cases",
            "List how each case would be used, without training.",
            obstacle=self.cases_obstacle,
            start=lambda: self.logic.check_cases(**self.cases),
            finish=_counted,
        )
        self.table = self.add_table(cases.TABLE)

    def _build_settings(self) -> None:
        tooltip = "Names the model's segments."
        self.name = self.add("Organ", controls.line_edit("organ"), tooltip, saved_as="Organ")
        tooltip = "A paired organ's model finds the other side by mirroring."
        self.pairing = self.add("Sides", controls.choice(list(_PAIRINGS)), tooltip, saved_as="Pairing")
        if self.logic.method == "balls":
            tooltip = "How many balls make a shape. More follow finer detail, and train more slowly."
            size = controls.whole_number(0, 300, 0, low_means="Automatic")
            self.size = self.add("Balls", size, tooltip, saved_as="Balls")
        else:
            tooltip = "How many modes of variation the model keeps, at most."
            self.size = self.add("Modes", controls.whole_number(1, 100, 10), tooltip, saved_as="Modes")
        effort = qt.QDoubleSpinBox()
        effort.minimum, effort.maximum, effort.singleStep, effort.value = 0.05, 10.0, 0.25, 1.0
        tooltip = "Scales the training time. Less gives a quick trial model; more may give a better one."
        self.effort = self.add("Effort", effort, tooltip, saved_as="Effort")

    def _tick_all(self) -> None:
        for node in [self.nodes.nodeFromIndex(number) for number in range(self.nodes.nodeCount())]:
            if is_for_training(node):
                self.nodes.check(node)

    def _start(self) -> Job | None:
        path = controls.path_in(self.path)
        assert path is not None
        path = path if path.suffix == ".spmodel" else Path(f"{path}.spmodel")
        if not controls.confirm_replacing([path]):
            return None
        seed = self.panel.settings.values["seed"]
        return self.logic.train(path=path, overwrite=path.exists(), seed=seed, **self.cases, **self.settings)

    def _finish(self, trained: Trained) -> str:
        self.panel.segment.use_model(trained.path)
        return "\n".join([f"Saved {trained.path.name}. It is now the model under Segment.", *trained.notes])


def _counted(listed: cases.CaseList) -> str:
    usable = [row for row in listed.rows if not row.problem]
    with_scan = sum(bool(row.scan) for row in usable)
    count = f"{len(usable)} of {len(listed.rows)} cases can be used, {with_scan} of them with a scan."
    return "\n".join([count, *listed.left_out, *listed.notes])
