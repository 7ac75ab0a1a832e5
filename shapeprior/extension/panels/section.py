"""What every section has."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import ctk
import qt
from slicer.util import VTKObservationMixin

from shapeprior.extension.logic import ShapePriorLogic
from shapeprior.extension.panels.action import Action, MessageLine
from shapeprior.extension.panels.controls import Form, TableView, Widget, configured, single_shot_timer
from shapeprior.extension.panels.saved import CHANGE_SIGNALS, SavedChoice
from shapeprior.extension.panels.state import PanelState


class Section(VTKObservationMixin):
    """A collapsible box of controls. It knows no other section: a subclass fills in `build`, `share` and `refresh`."""

    title: str
    starts_open = False

    def __init__(self, logic: ShapePriorLogic, state: PanelState) -> None:
        super().__init__()
        self.logic, self.state = logic, state
        self.box = configured(ctk.ctkCollapsibleButton(), text=self.title)
        self.form = Form(self.box)
        self.refusal = MessageLine()  # for the controls that start no job
        self._parts: list[TableView | Action] = []  # which refresh themselves
        self._rows: dict[int, tuple[Widget, Widget]] = {}
        self._saved: list[SavedChoice] = []
        self._sync_timer = single_shot_timer(self.sync)
        self.build()
        self.form.add_row(self.refusal.label)
        self.box.collapsed = not self.starts_open
        # While it is collapsed, CTK can miss that a row was hidden.
        self.box.connect("contentsCollapsed(bool)", self.sync_soon)
        state.listen(self._refresh_all)
        state.sharers.append(self.share)

    @property
    def actions(self) -> list[Action]:
        return [part for part in self._parts if isinstance(part, Action)]

    def build(self) -> None:
        """Add the controls."""

    def share(self) -> None:
        """Write to the state the choices that other sections need."""

    def refresh(self) -> None:
        """Bring the controls in line with the state and the scene."""

    def sync(self) -> None:
        if not self.state.is_loading:
            self.share()
            self._refresh_all()

    def sync_soon(self, *_: object) -> None:
        self._sync_timer.start(0)

    def restore(self) -> None:
        """Take the scene's saved choices, in the order in which the controls were added."""
        parameters = self.logic.getParameterNode()
        for choice in self._saved:
            choice.restore(parameters)
            choice.save(parameters)
        self.share()

    def clean_up(self) -> None:
        self.removeObservers()
        for action in self.actions:
            action.cancel()

    def add(self, label: str, control: Widget, tooltip: str, *, saved_as: str = "", row: Widget = None) -> Widget:
        """Add a row with a caption, and return the control. `row` is a widget that holds the control among others."""
        caption = qt.QLabel(f"{label}:" if label else "")
        caption.toolTip = control.toolTip = tooltip
        self._rows[id(control)] = caption, control if row is None else row
        self.form.add_row(*self._rows[id(control)])
        if saved_as:
            choice = SavedChoice(saved_as, control)
            self._saved.append(choice)
            for signal in CHANGE_SIGNALS[type(control)]:
                control.connect(signal, lambda *_: self._on_choice_changed(choice))
        return control

    def caption_of(self, control: Widget) -> Widget:
        return self._rows[id(control)][0]

    def show_row(self, control: Widget, visible: bool) -> None:
        for widget in self._rows[id(control)]:
            widget.visible = visible

    def add_action(self, text: str, tooltip: str, **behaviour: Any) -> Action:
        return self._add_part(Action(self.state, text, tooltip, **behaviour))

    def add_table(self, role: str) -> TableView:
        return self._add_part(TableView(role))

    def watch(self, nodes: Iterable[Any], events: Sequence[int], callback: Callable[..., None]) -> None:
        """Observe these nodes in place of those that the callback had before."""
        self.removeObservers(callback)
        for node in set(nodes) - {None}:
            for event in events:
                self.addObserver(node, event, callback)

    def _add_part(self, part: Any) -> Any:
        self._parts.append(part)
        self.form.add_row(part.widget)
        return part

    def _on_choice_changed(self, choice: SavedChoice) -> None:
        if not self.state.is_loading:
            choice.save(self.logic.getParameterNode())
            self.sync()

    def _refresh_all(self) -> None:
        if not self.state.is_loading:
            self.refresh()
            for part in self._parts:
                part.refresh()
