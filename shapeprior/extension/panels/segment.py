"""Segment: a volume, a model, perhaps a point, and Apply. Settings: how it is segmented, also in a batch."""

import html
from pathlib import Path

import ctk
import qt
import slicer
from vtkmodules.vtkCommonCore import vtkCommand

from shapeprior.extension.jobs.job import Job
from shapeprior.extension.panels import controls
from shapeprior.extension.panels.points import PointRow
from shapeprior.extension.panels.section import Section
from shapeprior.extension.scene import Node, frames, points, results, views
from shapeprior.formatting import PARTIAL
from shapeprior.model.catalogue import bundled

FROM_FILE = "From a file"
_SIDES = {"Automatic": None, "Left": "left", "Right": "right", "Both": "both"}
_ENERGIES = {"The model's own": None, "Learned": "learned", "Region": "region", "Edge": "edge"}
_VOLUME_TYPES = ("vtkMRMLScalarVolumeNode", "vtkMRMLMultiVolumeNode", "vtkMRMLSequenceNode")
_SEQUENCE_OF_VOLUMES = ("vtkMRMLSequenceNode", "DataNodeClassName", "vtkMRMLScalarVolumeNode")


class SegmentSection(Section):
    title = "Segment"
    starts_open = True
    _followed: Node = None  # the newest volume that has had its turn at being chosen
    _points_used: object = None  # by the latest run

    def build(self) -> None:
        volumes = controls.node_selector(_VOLUME_TYPES, optional=False, attribute=_SEQUENCE_OF_VOLUMES)
        self.volume = self.add("Volume", volumes, "The scan to segment.", saved_as="Volume")
        self.frame = self.add("Frame", controls.whole_number(0, 0, 0), "The frame to show and segment, from 0.")
        self.frame.connect(
            "valueChanged(int)", lambda frame: self.refusal.attempt(frames.show_frame, self.state.volume, frame)
        )
        self.model_choice = self.add(
            "Model",
            controls.choice([*sorted(bundled(), key=lambda name: name != self.logic.default_model), FROM_FILE]),
            "A model that comes with ShapePrior, or one that you have trained. Either method will do.",
            saved_as="Model",
        )
        self.model_file = self.add(
            "Model file",
            controls.file_picker("ShapePrior models (*.spmodel)"),
            "A .spmodel file.",
            saved_as="ModelFile",
        )
        self._build_card()
        self.side = self.add(
            "Side",
            controls.choice(list(_SIDES)),
            "Automatic takes the side at the point, or the one that a cropped scan shows, or else both.",
            saved_as="Side",
        )
        self.near = PointRow(
            self,
            "near",
            "Point near organ",
            "Optional. Without a point the organ is searched for. Of several points the last counts.",
        )
        self.apply = self.add_action(
            "Apply", "Segment the volume.", obstacle=self._obstacle, start=self._start, finish=self._finish
        )
        self.state.listen(self._show_model, "model")
        self.state.listen(self._follow_points, "points_moved", "running")
        self.addObserver(slicer.mrmlScene, slicer.mrmlScene.EndImportEvent, self._keep_saved_volume)
        self._keep_saved_volume()

    def share(self) -> None:
        side = _SIDES[self.side.currentText]
        self.state.update(volume=self.volume.currentNode(), model=self._chosen_model(), side=side, near=self.near.node)

    def refresh(self) -> None:
        self._follow_new_volume()
        self._refresh_frames()
        self._refresh_model()
        self.near.refresh()

    def _build_card(self) -> None:
        self.card_box = controls.configured(ctk.ctkCollapsibleGroupBox(), title="About this model")
        self.card_text = controls.configured(controls.text_label(), textFormat=qt.Qt.RichText)
        self.form.add_row(self.card_box)
        qt.QVBoxLayout(self.card_box).addWidget(self.card_text)
        self.card_box.collapsed = True

    def _chosen_model(self) -> str | Path | None:
        chosen = self.model_choice.currentText
        return controls.path_in(self.model_file) if chosen == FROM_FILE else chosen

    def _show_model(self) -> None:
        if isinstance(self.state.model, Path) and self.state.model != self._chosen_model():
            self.model_file.currentPath = str(self.state.model)
            self.model_choice.currentText = FROM_FILE

    def _refresh_model(self) -> None:
        card = self.state.card
        self.show_row(self.model_file, self.model_choice.currentText == FROM_FILE)
        self.show_row(self.side, card is not None and card.paired)
        self.card_box.visible = card is not None
        rows = card.rows() if card else []
        self.card_text.text = "".join(f"<p><b>{heading}:</b> {html.escape(text)}</p>" for heading, text in rows)

    def _keep_saved_volume(self, *_: object) -> None:
        """A scene's own choice wins over the volume that it happens to show."""
        if self.logic.getParameterNode().GetNodeReference("Volume") is not None:
            self._followed = _newest_volume()

    def _follow_new_volume(self) -> None:
        """Choose a scan that was just loaded and is now shown, once, so that Apply does not take the last one."""
        newest, chosen = _newest_volume(), self.volume.currentNode()
        if newest is not self._followed and newest in views.shown_scans():
            self._followed = newest
            keeper = frames.frame_keeper(newest)
            if keeper is None or chosen is None or keeper is not frames.frame_keeper(chosen):
                self.volume.setCurrentNode(newest)

    def _refresh_frames(self) -> None:
        volume = self.volume.currentNode()
        count = 1 if volume is None else frames.frame_count(volume)
        shown = frames.current_frame(volume) if count > 1 else 0
        controls.set_quietly(self.frame, maximum=max(count - 1, 0), value=shown)
        self.show_row(self.frame, count > 1)
        # The views too, since a slow load processes events between adding a volume and showing it.
        watched = [volume and frames.frame_keeper(volume), *slicer.util.getNodesByClass("vtkMRMLSliceCompositeNode")]
        self.watch(watched, [vtkCommand.ModifiedEvent], self.sync_soon)

    def _follow_points(self) -> None:
        """Run again for moved points. Those that move during a run wait for its end."""
        state = self.state
        if state.points_moved and not self.apply.is_running:
            state.update(points_moved=False)
            can_run = not (state.is_loading or state.running or self._obstacle())
            if can_run and self._corrections() != self._points_used and self.refusal.attempt(self._has_result):
                self.apply.run(lambda: self._start(show=False))

    def _has_result(self) -> bool:
        return bool(results.results_of(frames.shown_volume(self.state.volume)))

    def _corrections(self) -> object:
        return points.lps_points(self.state.inside, "inside"), points.lps_points(self.state.outside, "outside")

    def _obstacle(self) -> str:
        return "Load a scan first." if self.state.volume is None else self.state.model_obstacle

    def _start(self, show: bool = True) -> Job:
        state = self.state
        self._points_used = self._corrections()
        return self.logic.segment(
            state.volume,
            near=state.near,
            inside=state.inside,
            outside=state.outside,
            show=show,
            **state.segment_options,
        )

    def _finish(self, result: Node) -> str:
        self.state.update(result=result)
        lines = ["Done. Check the outline in the slice views."]
        if any(row.partial for row in self.logic.volumes(result)):
            lines.append(PARTIAL)
        if any(
            results.is_edited(other) for other in results.results_of(results.scan_of(result)) if other is not result
        ):
            lines.append("The result that you edited is kept. You can choose it under Result.")
        return "\n".join(lines)


class SettingsSection(Section):
    title = "Settings"

    def build(self) -> None:
        self.energy = self.add(
            "Energy",
            controls.choice(list(_ENERGIES)),
            "What tells the organ from its surroundings. Learned is the classifier that was trained with the model, "
            "and is usually best. Region uses intensities alone, and Edge their gradient.",
            saved_as="Energy",
        )
        self.refine = self.add(
            "",
            controls.check_box("Refine the boundary", True),
            "Let the boundary settle on the image near the fitted shape. Off gives the fitted shape itself.",
            saved_as="Refine",
        )
        self.seed = self.add(
            "Seed",
            controls.whole_number(0, 999_999, 0),
            "Starts the random search, in training too. The same scan, model and seed give the same result.",
            saved_as="Seed",
        )

    def share(self) -> None:
        energy = _ENERGIES[self.energy.currentText]
        self.state.update(settings={"energy": energy, "refine": self.refine.checked, "seed": self.seed.value})


def _newest_volume() -> Node | None:
    volumes = reversed(slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode"))
    return next((volume for volume in volumes if volume.GetClassName() in _VOLUME_TYPES), None)
