"""Mirrors a control in the module's parameter node, which is saved with the scene.

The keys and the JSON of the values are in users' saved scenes, so they must not change.
"""

import json
from typing import Any

import ctk
import qt
import slicer

from shapeprior.extension.panels.controls import Widget, offered_nodes

# By Qt class: the signals that tell of the user's change. A path that is emptied sends only its second.
CHANGE_SIGNALS = {
    qt.QCheckBox: ["toggled(bool)"],
    qt.QComboBox: ["currentTextChanged(QString)"],
    qt.QDoubleSpinBox: ["valueChanged(double)"],
    qt.QLineEdit: ["textChanged(QString)"],
    qt.QSpinBox: ["valueChanged(int)"],
    ctk.ctkPathLineEdit: ["currentPathChanged(QString)", "validInputChanged(bool)"],
    slicer.qMRMLCheckableNodeComboBox: ["checkedNodesChanged()"],
    slicer.qMRMLNodeComboBox: ["currentNodeChanged(vtkMRMLNode*)"],
}
_VALUE_PROPERTIES = {
    qt.QCheckBox: "checked",
    qt.QComboBox: "currentText",
    qt.QDoubleSpinBox: "value",
    qt.QLineEdit: "text",
    qt.QSpinBox: "value",
    ctk.ctkPathLineEdit: "currentPath",
}


class SavedChoice:
    """A value is kept as a parameter, and chosen nodes as references. A scene without the key gives the default."""

    def __init__(self, key: str, control: Widget) -> None:
        self._key = key
        self._control = control
        self._property = _VALUE_PROPERTIES.get(type(control))
        self._default = self._property and getattr(control, self._property)

    def save(self, parameters: Any) -> None:
        if self._property:
            parameters.SetParameter(self._key, json.dumps(getattr(self._control, self._property)))
        elif type(self._control) is slicer.qMRMLNodeComboBox:
            parameters.SetNodeReferenceID(self._key, self._control.currentNodeID or None)
        else:
            parameters.RemoveNodeReferenceIDs(self._key)
            for node in self._control.checkedNodes():
                parameters.AddNodeReferenceID(self._key, node.GetID())

    def restore(self, parameters: Any) -> None:
        key, control = self._key, self._control
        if self._property:
            value = json.loads(parameters.GetParameter(key) or json.dumps(self._default))
            if value != getattr(control, self._property):
                setattr(control, self._property, value)
        elif type(control) is slicer.qMRMLNodeComboBox:
            if parameters.GetNodeReference(key) is not None or control.noneEnabled:
                control.setCurrentNodeID(parameters.GetNodeReferenceID(key) or "")
        else:
            saved = [parameters.GetNthNodeReference(key, n) for n in range(parameters.GetNumberOfNodeReferences(key))]
            for node in offered_nodes(control):
                (control.check if node in saved else control.uncheck)(node)
