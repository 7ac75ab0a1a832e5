"""Segment: a volume, a model, perhaps a point, and Apply."""

import html
from pathlib import Path

import ctk
import qt
import slicer
from vtkmodules.vtkCommonCore import vtkCommand

from shapeprior.errors import InputError
from shapeprior.gui import controls
from shapeprior.gui.jobs import Job
from shapeprior.gui.sections.point_row import PointRow
from shapeprior.gui.sections.section import Section
from shapeprior.model.card import Card
from shapeprior.model.catalogue import bundled
from shapeprior.scene import frames, results, views
from shapeprior.scene.coordinates import Node

FROM_FILE = "From a file"
_VOLUME_TYPES = ("vtkMRMLScalarVolumeNode", "vtkMRMLMultiVolumeNode", "vtkMRMLSequenceNode")


class SegmentSection(Section):
    title = "Segment"
    starts_open = True

    def build(self) -> None:
        self.card: Card | None = None
        self.model_obstacle = ""
        self._card_of: object = ()
        self._followed: Node | None = None
        self.keep_saved_volume()
        of_volumes = ("vtkMRMLSequenceNode", "DataNodeClassName", "vtkMRMLScalarVolumeNode")
        volumes = controls.node_selector(_VOLUME_TYPES, optional=False, attribute=of_volumes)
        self.volume = self.add("Volume", volumes, "The scan to segment.", saved_as="Volume")
        self.frame = self.add("Frame", controls.whole_number(0, 0, 0), "The frame to show and segment, from 0.")
        self.frame.connect("valueChanged(int)", self._show_frame)

        names = sorted(bundled(), key=lambda name: name != self.logic.default_model)
        tooltip = "A model that comes with ShapePrior, or one that you have trained. Either method will do."
        self.model_choice = self.add("Model", controls.choice([*names, FROM_FILE]), tooltip, saved_as="Model")
        picker = controls.file_picker("ShapePrior models (*.spmodel)")
        self.model_file = self.add("Model file", picker, "A .spmodel file.", saved_as="ModelFile")
        self._build_card()

        tooltip = "Automatic takes the side at the point, or the one that a cropped scan shows, or else both."
        self.side = self.add("Side", controls.choice(["Automatic", "Left", "Right", "Both"]), tooltip, saved_as="Side")
        tooltip = "Optional. Without a point the organ is searched for. Of several points the last counts."
        self.near = PointRow(self, self.volume, "near", "Point near organ", tooltip)
        self.apply = self.add_action(
            "Apply", "Segment the volume.", obstacle=self._obstacle, start=self.start, finish=self._finish
        )

    @property
    def model(self) -> str | Path | None:
        chosen = self.model_choice.currentText
        return controls.path_in(self.model_file) if chosen == FROM_FILE else chosen

    @property
    def chosen_side(self) -> str | None:
        paired = self.card is not None and self.card.paired
        return self.side.currentText.lower() if paired and self.side.currentIndex > 0 else None

    def use_model(self, path: Path) -> None:
        self.model_file.currentPath = str(path)
        self.model_choice.currentText = FROM_FILE

    def keep_saved_volume(self) -> None:
        """A scene's own choice wins over the volume that it happens to show."""
        if self.logic.getParameterNode().GetNodeReference("Volume") is not None:
            self._followed = _newest_volume()

    def start(self, show: bool = True) -> Job:
        return self.logic.segment(
            self.volume.currentNode(),
            self.model,
            near=self.near.node,
            side=self.chosen_side,
            show=show,
            **self.panel.correct.take_points(),
            **self.panel.settings.values,
        )

    def refresh(self) -> None:
        self._follow_new_volume()
        self._refresh_frames()
        self._refresh_card()
        self.show_row(self.model_file, self.model_choice.currentText == FROM_FILE)
        self.show_row(self.side, self.card is not None and self.card.paired)
        self.card_box.visible = self.card is not None
        self.near.refresh()

    def _follow_new_volume(self) -> None:
        """Chooses a scan that was just loaded and is now shown, once, so that Apply does not take the last one."""
        # A slow load processes events between adding the volume and showing it.
        composites = slicer.util.getNodesByClass("vtkMRMLSliceCompositeNode")
        self.watch(composites, [vtkCommand.ModifiedEvent], self._on_views_changed)
        newest, chosen = _newest_volume(), self.volume.currentNode()
        if newest is not self._followed and newest in views.shown_scans():
            self._followed = newest
            keeper = frames.frame_keeper(newest)
            if keeper is None or chosen is None or keeper is not frames.frame_keeper(chosen):
                self.volume.setCurrentNode(newest)

    def _on_views_changed(self, *_: object) -> None:
        self.panel.refresh_soon()

    def _build_card(self) -> None:
        self.card_box = ctk.ctkCollapsibleGroupBox()
        self.card_box.title = "About this model"
        self.card_text = controls.text_label()
        self.card_text.textFormat = qt.Qt.RichText
        self.form.add_row(self.card_box)
        qt.QVBoxLayout(self.card_box).addWidget(self.card_text)
        self.card_box.collapsed = True

    def _refresh_card(self) -> None:
        model = self.model
        state = (model, model.stat().st_mtime_ns if isinstance(model, Path) and model.is_file() else None)
        if state == self._card_of:
            return
        self._card_of, self.card, self.model_obstacle = state, None, ""
        if model is None:
            self.model_obstacle = "Choose a model file under Segment, or train one."
        else:
            try:
                self.card = self.logic.card(model)
            except InputError as error:
                self.model_obstacle = str(error)
        rows = self.card.rows() if self.card else []
        self.card_text.text = "".join(f"<p><b>{heading}:</b> {html.escape(text)}</p>" for heading, text in rows)

    def _refresh_frames(self) -> None:
        volume = self.volume.currentNode()
        count = 1 if volume is None else frames.frame_count(volume)
        self.watch([volume and frames.frame_keeper(volume)], [vtkCommand.ModifiedEvent], self.panel.refresh_soon)
        self.frame.blockSignals(True)
        self.frame.maximum = max(count - 1, 0)
        self.frame.value = frames.current_frame(volume) if count > 1 else 0
        self.frame.blockSignals(False)
        self.show_row(self.frame, count > 1)

    def _show_frame(self, frame: int) -> None:
        self.apply.attempt(lambda: frames.show_frame(self.volume.currentNode(), frame))

    def _obstacle(self) -> str:
        return "Load a scan first." if self.volume.currentNode() is None else self.model_obstacle

    def _finish(self, result: Node) -> str:
        self.panel.result.selector.setCurrentNode(result)
        lines = ["Done. Check the outline in the slice views."]
        if any(row.partial for row in self.logic.volumes(result)):
            lines.append("The organ runs out of the scan, so its volume is partial.")
        if any(map(results.is_edited, results.others_of_its_scan(result))):
            lines.append("The result that you edited is kept. You can choose it under Result.")
        return "\n".join(lines)


def _newest_volume() -> Node | None:
    volumes = reversed(slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode"))
    return next((volume for volume in volumes if volume.GetClassName() in _VOLUME_TYPES), None)
