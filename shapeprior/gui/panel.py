"""The panel that both modules show: its sections, and their life with the scene."""

from pathlib import Path

import qt
import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleWidget
from slicer.util import VTKObservationMixin

from shapeprior.gui import controls
from shapeprior.gui.action import Action
from shapeprior.gui.logic import ShapePriorLogic
from shapeprior.gui.module import NOTICE, start_services
from shapeprior.gui.saved import SavedChoices
from shapeprior.gui.sections.batch import BatchSection
from shapeprior.gui.sections.correct import CorrectSection
from shapeprior.gui.sections.explore import ExploreSection
from shapeprior.gui.sections.export import ExportSection
from shapeprior.gui.sections.packages import PackagesSection
from shapeprior.gui.sections.result import ResultSection
from shapeprior.gui.sections.score import ScoreSection
from shapeprior.gui.sections.section import Section
from shapeprior.gui.sections.segment import SegmentSection
from shapeprior.gui.sections.settings import SettingsSection
from shapeprior.gui.sections.train import TrainSection
from shapeprior.gui.sections.validate import ValidateSection
from shapeprior.gui.worker import shared_worker

_BEFORE_SELECTORS, _AFTER_SELECTORS = 1.0, -1.0  # priorities among the scene's observers


class ShapePriorWidget(ScriptedLoadableModuleWidget, VTKObservationMixin):
    logic_class: type[ShapePriorLogic]

    def setup(self) -> None:
        super().setup()
        self.logic = self.logic_class()
        start_services(self.logic.sample_kind, Path(self.resourcePath(f"Icons/{self.moduleName}.png")))
        self.saved = SavedChoices(self.logic.getParameterNode, self.refresh)
        self.sections: list[Section] = []
        self.actions: list[Action] = []
        self._refresh_timer = qt.QTimer()
        self._refresh_timer.setSingleShot(True)
        self._refresh_timer.connect("timeout()", self.refresh)

        self.segment = SegmentSection(self)
        self.result = ResultSection(self)
        self.correct = CorrectSection(self)
        self.settings = SettingsSection(self)
        self.export = ExportSection(self)
        self.score = ScoreSection(self)
        self.train = TrainSection(self)
        self.explore = ExploreSection(self)
        self.batch = BatchSection(self)
        self.validate = ValidateSection(self)
        self.packages = PackagesSection(self)
        self.layout.addWidget(controls.remark_label(NOTICE))
        self.layout.addStretch(1)

        scene = slicer.mrmlScene
        self.addObserver(scene, scene.StartBatchProcessEvent, self._on_scene_busy, priority=_BEFORE_SELECTORS)
        self.addObserver(scene, scene.EndBatchProcessEvent, self._on_scene_ready, priority=_AFTER_SELECTORS)
        self.addObserver(scene, scene.EndImportEvent, self._on_scene_imported)
        self.addObserver(scene, scene.EndCloseEvent, self._on_scene_closed)
        self.addObserver(scene, scene.NodeAddedEvent, self.refresh_soon)
        self.addObserver(scene, scene.NodeRemovedEvent, self.refresh_soon)
        self.saved.restore()

    def enter(self) -> None:
        self.refresh()
        self.logic.warm_up(self.segment.model)

    def exit(self) -> None:
        """Jobs go on while another module is open."""

    def cleanup(self) -> None:
        self.saved.paused = True
        self.removeObservers()
        for section in self.sections:
            section.clean_up()
        for action in self.actions:
            action.cancel()
        self._refresh_timer.stop()
        if not shared_worker().has_work:
            shared_worker().shut_down()

    @property
    def busy_with(self) -> str:
        """Why nothing else can start now, or ""."""
        running = [action.button.text for action in self.actions if action.is_running]
        return f'Wait for "{running[0]}" to finish, or cancel it.' if running else ""

    def refresh(self) -> None:
        if not self.saved.paused:
            for section in self.sections:
                section.refresh()
            for action in self.actions:
                action.refresh()

    def refresh_soon(self, *_: object) -> None:
        self._refresh_timer.start(0)

    def _on_scene_busy(self, *_: object) -> None:
        self.saved.paused = True

    def _on_scene_ready(self, *_: object) -> None:
        self.saved.restore()

    def _on_scene_imported(self, *_: object) -> None:
        self.segment.keep_saved_volume()

    def _on_scene_closed(self, *_: object) -> None:
        for action in self.actions:
            if not action.is_running:
                action.say("")
