"""The panel that both modules show: its sections, and their life with the scene."""

import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleWidget
from slicer.util import VTKObservationMixin

from shapeprior.extension.jobs.queue import job_queue
from shapeprior.extension.logic import ShapePriorLogic
from shapeprior.extension.module import NOTICE, start_services
from shapeprior.extension.panels import controls, explore, packages, points, result, segment, studies, train
from shapeprior.extension.panels.state import PanelState

# From top to bottom. Each becomes an attribute of the widget, for scripts and tests.
SECTIONS = {
    "segment": segment.SegmentSection,
    "result": result.ResultSection,
    "correct": points.CorrectSection,
    "settings": segment.SettingsSection,
    "export": result.ExportSection,
    "score": result.ScoreSection,
    "train": train.TrainSection,
    "explore": explore.ExploreSection,
    "batch": studies.BatchSection,
    "validate": studies.ValidateSection,
    "packages": packages.PackagesSection,
}
_BEFORE_SELECTORS, _AFTER_SELECTORS = 1.0, -1.0  # priorities among the scene's observers


class ShapePriorWidget(ScriptedLoadableModuleWidget, VTKObservationMixin):
    logic_class: type[ShapePriorLogic]

    def setup(self) -> None:
        super().setup()
        self.logic = self.logic_class()
        start_services(self, self.logic.sample_kind)
        self.state = PanelState()
        self.sections = [section_class(self.logic, self.state) for section_class in SECTIONS.values()]
        for name, section in zip(SECTIONS, self.sections, strict=True):
            setattr(self, name, section)
            self.layout.addWidget(section.box)
        self.layout.addWidget(controls.remark_label(NOTICE))
        self.layout.addStretch(1)

        scene = slicer.mrmlScene
        self.addObserver(scene, scene.StartBatchProcessEvent, self._pause, priority=_BEFORE_SELECTORS)
        self.addObserver(scene, scene.EndBatchProcessEvent, self._restore, priority=_AFTER_SELECTORS)
        self.addObserver(scene, scene.EndCloseEvent, self._clear_messages)
        self.addObserver(scene, scene.NodeAddedEvent, self._on_nodes_changed)
        self.addObserver(scene, scene.NodeRemovedEvent, self._on_nodes_changed)
        self._restore()

    def enter(self) -> None:
        for section in self.sections:
            section.sync()
        self.logic.warm_up(self.state.model)

    def exit(self) -> None:
        """Jobs go on while another module is open."""

    def cleanup(self) -> None:
        self._pause()
        self.removeObservers()
        for section in self.sections:
            section.clean_up()
        if not job_queue().has_work:
            job_queue().shut_down()

    def _pause(self, *_: object) -> None:
        self.state.update(is_loading=True)

    def _restore(self, *_: object) -> None:
        self._pause()
        try:
            for section in self.sections:
                section.restore()
        finally:
            self.state.update(is_loading=False)

    def _on_nodes_changed(self, *_: object) -> None:
        for section in self.sections:
            section.sync_soon()

    def _clear_messages(self, *_: object) -> None:
        for section in self.sections:
            for line in (section.refusal, *(action.message for action in section.actions if not action.is_running)):
                line.say("")
