"""What every section has."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import ctk
import qt

from shapeprior.gui.action import Action
from shapeprior.gui.controls import Form, TableView, Widget
from shapeprior.scene.coordinates import Node

if TYPE_CHECKING:
    from shapeprior.gui.panel import ShapePriorWidget


class Section:
    title: str
    starts_open = False

    def __init__(self, panel: ShapePriorWidget) -> None:
        self.panel, self.logic = panel, panel.logic
        self.box = ctk.ctkCollapsibleButton()
        self.box.text = self.title
        panel.layout.addWidget(self.box)
        self.form = Form(self.box)
        self._labels: dict[int, tuple[Widget, Widget]] = {}
        self._tables: list[TableView] = []
        self._watched: dict[Callable[..., None], list[tuple[Node, int]]] = {}
        self.build()
        self.box.collapsed = not self.starts_open
        # While it is collapsed, CTK can miss that a row was hidden.
        self.box.connect("contentsCollapsed(bool)", panel.refresh_soon)
        panel.sections.append(self)

    def build(self) -> None:
        raise NotImplementedError

    def refresh(self) -> None:
        """Brings the controls in line with the scene and with each other."""
        for table in self._tables:
            table.refresh()

    def clean_up(self) -> None:
        """Called when Slicer quits or reloads the module."""

    def add(self, label: str, control: Widget, tooltip: str, *, saved_as: str = "", row: Widget = None) -> Widget:
        """Adds a labelled row. `row` is a widget that holds the control among others."""
        caption = qt.QLabel(f"{label}:" if label else "")
        caption.toolTip = control.toolTip = tooltip
        field = control if row is None else row
        self.form.add_row(caption, field)
        self._labels[id(control)] = caption, field
        if saved_as:
            self.panel.saved.add(saved_as, control)
        return control

    def caption_of(self, control: Widget) -> Widget:
        return self._labels[id(control)][0]

    def show_row(self, control: Widget, visible: bool) -> None:
        for widget in self._labels[id(control)]:
            widget.visible = visible

    def add_action(self, text: str, tooltip: str, **behaviour: Any) -> Action:
        action = Action(self.panel, self.form, text, tooltip, **behaviour)
        self.panel.actions.append(action)
        return action

    def add_table(self, role: str) -> TableView:
        table = TableView(role)
        self.form.add_row(table.widget)
        self._tables.append(table)
        return table

    def watch(self, nodes: Iterable[Node | None], events: Iterable[int], callback: Callable[..., None]) -> None:
        """Observes these nodes in place of those that the callback had before."""
        wanted = [(node, event) for node in dict.fromkeys(nodes) if node is not None for event in events]
        before = self._watched.get(callback, [])
        for node, event in before:
            if (node, event) not in wanted:
                self.panel.removeObserver(node, event, callback)
        for node, event in wanted:
            if (node, event) not in before:
                self.panel.addObserver(node, event, callback)
        self._watched[callback] = wanted
