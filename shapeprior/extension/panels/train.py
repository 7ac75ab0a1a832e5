"""Train: cases from the scene or from folders, and the model file that they make."""

from pathlib import Path
from typing import Any

import qt
import slicer

from shapeprior.extension.jobs import cases, summaries
from shapeprior.extension.jobs.job import Job
from shapeprior.extension.panels import controls
from shapeprior.extension.panels.action import CAPTIONS
from shapeprior.extension.panels.section import Section
from shapeprior.extension.scene import labels, pairing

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
        self.path = self.add(
            "Save as", controls.new_file_picker(), "The .spmodel file to write.", saved_as="TrainedModel"
        )
        self.learn = self.add_action(
            "Train",
            "Learn the organ from the cases. Twenty scans take some minutes, and Slicer stays usable.",
            obstacle=self._obstacle,
            start=self._start,
            finish=self._finish,
        )

    def share(self) -> None:
        if self.source.currentText == FROM_SCENE:
            sources: dict[str, Any] = {"labels": list(self.nodes.checkedNodes())}
            advice = "Tick the labels under Train."
        else:
            sources = {"labels": controls.path_in(self.labels), "images": controls.path_in(self.images)}
            advice = "Choose a labels folder."
        size = {"balls": self.size.value or None} if self.logic.method == "balls" else {"modes": self.size.value}
        name = self.name.text.strip() or "organ"
        self.state.update(
            cases={**sources, "label": controls.label_in(self.label.text)},
            cases_obstacle="" if sources["labels"] else advice,
            training={"name": name, "effort": self.effort.value, **size, **_PAIRINGS[self.pairing.currentText]},
        )

    def refresh(self) -> None:
        from_scene = self.source.currentText == FROM_SCENE
        self.show_row(self.nodes, from_scene)
        self.show_row(self.labels, not from_scene)
        self.show_row(self.images, not from_scene)

    def _build_cases(self) -> None:
        self.source = self.add(
            "Cases from",
            controls.choice([FROM_SCENE, FROM_FOLDERS]),
            "Folders are read one scan at a time, which suits large scans better.",
            saved_as="Source",
        )
        self.nodes = controls.configured(slicer.qMRMLCheckableNodeComboBox(), nodeTypes=list(labels.LABEL_NODE_TYPES))
        self.nodes.setMRMLScene(slicer.mrmlScene)
        self.all_button = controls.button("All", "Tick every label that ShapePrior has not made.", self._tick_all)
        self.add(
            "Labels",
            self.nodes,
            "Segmentations, label maps or models. Each is paired with the volume that it refers to or is named for.",
            saved_as="Labels",
            row=controls.row_of(self.nodes, self.all_button),
        )
        self.labels = self.add(
            "Labels folder",
            controls.folder_picker(),
            "A folder of label maps, segmentations or meshes.",
            saved_as="LabelsFolder",
        )
        self.images = self.add(
            "Scans folder",
            controls.folder_picker(),
            "Optional. Scans pair with labels by file name; a label with no scan still teaches shape.",
            saved_as="ScansFolder",
        )
        self.label = self.add(
            "Label",
            controls.line_edit("The only one"),
            "The organ's segment names or label values, separated by commas. Needed where labels hold several.",
            saved_as="Label",
        )
        self.check = self.add_action(
            "Check cases",
            "List how each case would be used, without training.",
            obstacle=lambda: self.state.cases_obstacle,
            start=lambda: self.logic.check_cases(**self.state.cases, wording=CAPTIONS),
            finish=_counted,
        )
        self.table = self.add_table(cases.TABLE)

    def _build_settings(self) -> None:
        self.name = self.add("Organ", controls.line_edit("organ"), "Names the model's segments.", saved_as="Organ")
        self.pairing = self.add(
            "Sides",
            controls.choice(list(_PAIRINGS)),
            "A paired organ's model finds the other side by mirroring.",
            saved_as="Pairing",
        )
        if self.logic.method == "balls":
            self.size = self.add(
                "Balls",
                controls.whole_number(0, 300, 0, low_means="Automatic"),
                "How many balls make a shape. More follow finer detail, and train more slowly.",
                saved_as="Balls",
            )
        else:
            self.size = self.add(
                "Modes",
                controls.whole_number(1, 100, 10),
                "How many modes of variation the model keeps, at most.",
                saved_as="Modes",
            )
        self.effort = self.add(
            "Effort",
            controls.configured(qt.QDoubleSpinBox(), minimum=0.05, maximum=10.0, singleStep=0.25, value=1.0),
            "Scales the training time. Less gives a quick trial model; more may give a better one.",
            saved_as="Effort",
        )

    def _tick_all(self) -> None:
        for node in filter(pairing.is_for_training, controls.offered_nodes(self.nodes)):
            self.nodes.check(node)

    def _obstacle(self) -> str:
        return self.state.cases_obstacle or ("" if controls.path_in(self.path) else "Choose a file to save.")

    def _start(self) -> Job | None:
        path = controls.path_in(self.path)
        path = path if path.suffix == ".spmodel" else Path(f"{path}.spmodel")
        if not controls.confirm_replacing([path]):
            return None
        return self.logic.train(
            path=path,
            overwrite=path.exists(),
            wording=CAPTIONS,
            seed=self.state.settings["seed"],
            **self.state.cases,
            **self.state.training,
        )

    def _finish(self, trained: summaries.TrainingSummary) -> str:
        self.state.update(model=trained.path)
        return "\n".join([f"Saved {trained.path.name}. It is now the model under Segment.", *trained.notes])


def _counted(listed: cases.CaseList) -> str:
    usable = [row for row in listed.rows if not row.problem]
    with_scan = sum(bool(row.scan) for row in usable)
    count = f"{len(usable)} of {len(listed.rows)} cases can be used, {with_scan} of them with a scan."
    return "\n".join([count, *listed.remarks])
