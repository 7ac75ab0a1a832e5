"""Small builders for the panel's controls."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import ctk
import qt
import slicer

from shapeprior.scene.coordinates import Node
from shapeprior.scene.labels import Label
from shapeprior.scene.tables import find_table

Widget = Any

_ROW_PIXELS = 31
_MOST_TABLE_ROWS = 9


def text_label(text: str = "") -> Widget:
    """Plain, so that a name or path in it is never taken for markup."""
    label = qt.QLabel(text)
    label.textFormat = qt.Qt.PlainText
    label.wordWrap = True
    label.setTextInteractionFlags(qt.Qt.TextSelectableByMouse)
    label.minimumWidth = 280  # or else a long path in it would widen the whole panel
    return label


def remark_label(text: str = "") -> Widget:
    label = text_label(text)
    label.styleSheet = "QLabel { font-style: italic; }"
    return label


def set_text(label: Widget, text: str) -> None:
    label.text = text
    label.visible = bool(text)


def button(text: str, tooltip: str, on_click: Callable[[], object]) -> Widget:
    control = qt.QPushButton(text)
    control.toolTip = tooltip
    control.connect("clicked()", on_click)
    return control


def row_of(*controls: Widget) -> Widget:
    """Side by side; the first takes the spare width."""
    row = qt.QWidget()
    layout = qt.QHBoxLayout(row)
    layout.setContentsMargins(0, 0, 0, 0)
    for number, control in enumerate(controls):
        layout.addWidget(control, 0 if number else 1)
    return row


def choice(options: Sequence[str]) -> Widget:
    control = qt.QComboBox()
    control.sizeAdjustPolicy = qt.QComboBox.AdjustToMinimumContentsLengthWithIcon
    set_options(control, options)
    return control


def set_options(control: Widget, options: Sequence[str]) -> None:
    """Keeps the choice if it is still offered. It sends no signal."""
    if list(options) != [control.itemText(number) for number in range(control.count)]:
        chosen = control.currentText
        control.blockSignals(True)
        control.clear()
        for option in options:
            control.addItem(option)
        control.currentText = chosen
        control.blockSignals(False)


def check_box(text: str, checked: bool = False) -> Widget:
    control = qt.QCheckBox(text)
    control.checked = checked
    return control


def whole_number(low: int, high: int, value: int, *, low_means: str = "") -> Widget:
    control = qt.QSpinBox()
    control.minimum, control.maximum, control.value = low, high, value
    control.specialValueText = low_means
    return control


def line_edit(placeholder: str = "", text: str = "") -> Widget:
    control = qt.QLineEdit(text)
    control.placeholderText = placeholder
    return control


def folder_picker() -> Widget:
    return _picker(ctk.ctkPathLineEdit.Dirs)


def file_picker(name_filter: str) -> Widget:
    picker = _picker(ctk.ctkPathLineEdit.Files)
    picker.nameFilters = [name_filter]
    return picker


def new_file_picker() -> Widget:
    """Has no name filter, with which it would keep silent about a name typed without its extension."""
    return _picker(ctk.ctkPathLineEdit.Files | ctk.ctkPathLineEdit.Writable)


def path_in(picker: Widget) -> Path | None:
    """Also as pasted from a file manager, which adds quotes."""
    text = picker.currentPath.strip().strip('"')
    return Path(text).expanduser() if text else None


def label_in(text: str) -> Label:
    """Values or segment names, separated by commas."""
    parts = [part.strip() for part in text.split(",") if part.strip()]
    return [int(part) if part.isdecimal() else part for part in parts] or None


def node_selector(
    node_types: Sequence[str], *, optional: bool, attribute: tuple[str, str, str] | None = None
) -> Widget:
    """`attribute` is a node type, and the name and value of an attribute that its nodes must have."""
    selector = slicer.qMRMLNodeComboBox()
    selector.nodeTypes = list(node_types)
    selector.showChildNodeTypes = False
    selector.noneEnabled = optional
    selector.addEnabled = selector.removeEnabled = False
    if attribute is not None:
        selector.addAttribute(*attribute)
    selector.setMRMLScene(slicer.mrmlScene)
    return selector


def confirm_replacing(paths: Sequence[Path]) -> bool:
    existing = "\n".join(str(path) for path in paths if path.exists())
    return not existing or slicer.util.confirmOkCancelDisplay(f"Replace these files?\n\n{existing}", "ShapePrior")


def open_file(path: Path) -> None:
    qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(str(path)))


class Form:
    """Rows of a caption and a field. In a QFormLayout, wrapped text would push rows over each other."""

    def __init__(self, parent: Widget) -> None:
        self.layout = qt.QGridLayout(parent)
        self.layout.setColumnStretch(1, 1)
        self._rows = 0

    def add_row(self, *widgets: Widget) -> None:
        """A single widget takes the whole width."""
        for column, widget in enumerate(widgets):
            self.layout.addWidget(widget, self._rows, column, 1, 2 // len(widgets))
        self._rows += 1


class TableView:
    """Shows one of ShapePrior's tables, and takes no room while there is none."""

    def __init__(self, role: str) -> None:
        self.widget = slicer.qMRMLTableView()
        self.widget.setMRMLScene(slicer.mrmlScene)
        self._role = role
        self._shown: tuple[Node, int] = (None, 0)

    def refresh(self) -> None:
        table = find_table(self._role)
        rows = 0 if table is None else table.GetNumberOfRows()
        state = (table, 0 if table is None else table.GetMTime())
        if state != self._shown:
            self._shown = state
            self.widget.setMRMLTableNode(table)  # which also fits the columns to their contents
            self.widget.setFixedHeight(_ROW_PIXELS * min(rows, _MOST_TABLE_ROWS) + 44)
        self.widget.visible = rows > 0


def _picker(filters: int) -> Widget:
    picker = ctk.ctkPathLineEdit()
    picker.filters = filters
    picker.showHistoryButton = False
    picker.sizeAdjustPolicy = ctk.ctkPathLineEdit.AdjustToMinimumContentsLength
    return picker
