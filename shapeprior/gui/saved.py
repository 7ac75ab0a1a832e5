"""Mirrors the panel's controls in the module's parameter node, which is saved with the scene."""

import json
from collections.abc import Callable
from functools import partial
from typing import Any

import ctk
import qt
import slicer

from shapeprior.scene.coordinates import Node

# By Qt class: the property that holds the user's choice, and the signal that tells of a change.
_CHOICES = {
    qt.QCheckBox: ("checked", "toggled(bool)"),
    qt.QComboBox: ("currentText", "currentTextChanged(QString)"),
    qt.QDoubleSpinBox: ("value", "valueChanged(double)"),
    qt.QLineEdit: ("text", "textChanged(QString)"),
    qt.QSpinBox: ("value", "valueChanged(int)"),
    ctk.ctkPathLineEdit: ("currentPath", "currentPathChanged(QString)"),
}


class SavedChoices:
    """Controls are restored in the order in which they were added."""

    def __init__(self, parameter_node: Callable[[], Node], on_change: Callable[[], object]) -> None:
        self.paused = True  # while the scene loads or closes, when selectors change by themselves
        self._parameter_node = parameter_node
        self._on_change = on_change
        self._savers: list[Callable[[Node], None]] = []
        self._restorers: list[Callable[[Node], None]] = []

    def add(self, name: str, control: Any) -> None:
        kind = type(control)
        if kind is slicer.qMRMLCheckableNodeComboBox:
            signal = "checkedNodesChanged()"
            save, restore = partial(_save_nodes, name, control), partial(_restore_nodes, name, control)
        elif kind is slicer.qMRMLNodeComboBox:
            signal = "currentNodeChanged(vtkMRMLNode*)"
            save, restore = partial(_save_node, name, control), partial(_restore_node, name, control)
        else:
            field, signal = _CHOICES[kind]
            save = partial(_save_value, name, control, field)
            restore = partial(_restore_value, name, control, field, getattr(control, field))
        self._savers.append(save)
        self._restorers.append(restore)
        control.connect(signal, lambda *_: self._changed(save))
        if kind is ctk.ctkPathLineEdit:  # the only signal that it sends when it is emptied
            control.connect("validInputChanged(bool)", lambda _valid: self._changed(save))

    def restore(self) -> None:
        self.paused = True
        node = self._parameter_node()
        try:
            for restore in self._restorers:
                restore(node)
        finally:
            self.paused = False
        for save in self._savers:
            save(node)
        self._on_change()

    def _changed(self, save: Callable[[Node], None]) -> None:
        if not self.paused:
            save(self._parameter_node())
            self._on_change()


def _save_value(name: str, control: Any, field: str, node: Node) -> None:
    node.SetParameter(name, json.dumps(getattr(control, field)))


def _restore_value(name: str, control: Any, field: str, default: object, node: Node) -> None:
    saved = node.GetParameter(name)
    value = json.loads(saved) if saved else default
    if value != getattr(control, field):
        setattr(control, field, value)


def _save_node(name: str, selector: Any, node: Node) -> None:
    node.SetNodeReferenceID(name, selector.currentNodeID or None)


def _restore_node(name: str, selector: Any, node: Node) -> None:
    if node.GetNodeReference(name) is not None or selector.noneEnabled:
        selector.setCurrentNodeID(node.GetNodeReferenceID(name) or "")


def _save_nodes(name: str, selector: Any, node: Node) -> None:
    node.RemoveNodeReferenceIDs(name)
    for checked in selector.checkedNodes():
        node.AddNodeReferenceID(name, checked.GetID())


def _restore_nodes(name: str, selector: Any, node: Node) -> None:
    saved = [node.GetNthNodeReference(name, number) for number in range(node.GetNumberOfNodeReferences(name))]
    for offered in map(selector.nodeFromIndex, range(selector.nodeCount())):
        (selector.check if offered in saved else selector.uncheck)(offered)
