"""Stand-ins for CTK's widgets. `STOOD_IN` names the properties that are Python attributes here."""

import re

from PySide6 import QtCore, QtWidgets
from PySide6.QtCore import Qt, Signal


def forwarded(part, name):
    return property(
        lambda self: getattr(self, part).property(name),
        lambda self, value: getattr(self, part).setProperty(name, value),
    )


class Collapsible(QtWidgets.QWidget):
    """For ctkCollapsibleButton and ctkCollapsibleGroupBox."""

    STOOD_IN = ("text", "title", "collapsed")
    _HEADER = 26
    contentsCollapsed = Signal(bool)
    text = title = forwarded("_header", "text")

    def __init__(self):
        super().__init__()
        self.setContentsMargins(0, self._HEADER, 0, 0)
        self._header = QtWidgets.QToolButton(self)
        self._header.setToolButtonStyle(Qt.ToolButtonTextBesideIcon)
        self._header.setArrowType(Qt.DownArrow)
        self._header.clicked.connect(lambda: setattr(self, "collapsed", not self.collapsed))

    @property
    def collapsed(self):
        return self._header.arrowType() == Qt.RightArrow

    @collapsed.setter
    def collapsed(self, collapsed):
        self._header.setArrowType(Qt.RightArrow if collapsed else Qt.DownArrow)
        self.setMinimumHeight(self._HEADER if collapsed else 0)
        self.setMaximumHeight(self._HEADER if collapsed else 100_000)
        self.contentsCollapsed.emit(collapsed)

    def resizeEvent(self, _event):
        self._header.setGeometry(0, 0, self.width(), self._HEADER)


class Row(QtWidgets.QWidget):
    def lay_out(self, *parts):
        layout = QtWidgets.QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        for part in parts:
            layout.addWidget(part)


class PathLineEdit(Row):
    STOOD_IN = ("currentPath", "filters", "nameFilters", "showHistoryButton", "sizeAdjustPolicy")
    currentPathChanged = Signal(str)
    validInputChanged = Signal(bool)
    nameFilters, _valid = (), False
    currentPath = forwarded("_edit", "text")

    def __init__(self):
        super().__init__()
        self._edit = QtWidgets.QLineEdit()
        self._edit.textChanged.connect(self._on_text_changed)
        self.lay_out(self._edit, QtWidgets.QToolButton(text="..."))

    def _on_text_changed(self, text):
        """Like the real one, it does not report a path that is empty or fails its filters."""
        endings = tuple(re.findall(r"\*(\.\w+)", " ".join(self.nameFilters))) or ("",)
        was_valid, self._valid = self._valid, bool(text) and text.endswith(endings)
        if self._valid:
            self.currentPathChanged.emit(text)
        if self._valid != was_valid:
            self.validInputChanged.emit(self._valid)


class SliderWidget(Row):
    STOOD_IN = ("decimals", "minimum", "maximum", "singleStep", "pageStep", "value")
    valueChanged = Signal(float)
    decimals, minimum, maximum, singleStep, value = (
        forwarded("_box", name) for name in ("decimals", "minimum", "maximum", "singleStep", "value")
    )

    def __init__(self):
        super().__init__()
        self._slider, self._box = QtWidgets.QSlider(Qt.Horizontal, maximum=100), QtWidgets.QDoubleSpinBox()
        self._box.setFixedWidth(64)
        self._box.valueChanged.connect(self.valueChanged)
        self.lay_out(self._slider, self._box)

    def paintEvent(self, _event):
        self._slider.setValue(round(100 * (self.value - self.minimum) / (self.maximum - self.minimum)))


class MessageBox(QtCore.QObject):
    """Records each question, and takes the next of `answers`. A question that no test expects is an error."""

    STOOD_IN = ("text", "windowTitle", "icon", "standardButtons")
    asked, answers = [], []
    text = windowTitle = icon = standardButtons = None

    def __init__(self, _parent):
        super().__init__()

    def exec_(self):
        self.asked.append(self.text)
        assert self.answers, f"An unexpected dialog: {self.text}"
        buttons = QtWidgets.QMessageBox.StandardButton
        return (buttons.Ok if self.answers.pop(0) else buttons.Cancel).value
