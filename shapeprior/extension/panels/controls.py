"""Small builders for the panel's controls."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import ctk
import qt
import slicer

from shapeprior.extension.scene.tables import find_table

Widget = Any

_ROW_PIXELS = 31
_HEADER_PIXELS = 44  # of a table, with its frame and scroll bar
_MOST_TABLE_ROWS = 9


def configured(control: Widget, **properties: object) -> Widget:
    """The control, with these Qt properties set in the order given."""
    for name, value in properties.items():
        setattr(control, name, value)
    return control


def set_quietly(control: Widget, **properties: object) -> None:
    control.blockSignals(True)
    configured(control, **properties)
    control.blockSignals(False)


def text_label(text: str = "") -> Widget:
    """Plain text, so that a name or path in it is never taken for markup."""
    label = qt.QLabel(text)
    label.setTextInteractionFlags(qt.Qt.TextSelectableByMouse)
    # Without a minimum width, a long path would widen the whole panel.
    return configured(label, textFormat=qt.Qt.PlainText, wordWrap=True, minimumWidth=280)


def remark_label(text: str = "") -> Widget:
    return configured(text_label(text), styleSheet="QLabel { font-style: italic; }")


def button(text: str, tooltip: str, on_click: Callable[[], object]) -> Widget:
    control = configured(qt.QPushButton(text), toolTip=tooltip)
    control.connect("clicked()", on_click)
    return control


def enable_unless(obstacle: str, control: Widget, tooltip: str) -> None:
    configured(control, enabled=not obstacle, toolTip=obstacle or tooltip)


def row_of(*controls: Widget) -> Widget:
    return _box(qt.QHBoxLayout, controls, first_stretch=1)


def column_of(*controls: Widget) -> Widget:
    return _box(qt.QVBoxLayout, controls, first_stretch=0)


def choice(options: Sequence[str]) -> Widget:
    control = configured(qt.QComboBox(), sizeAdjustPolicy=qt.QComboBox.AdjustToMinimumContentsLengthWithIcon)
    set_options(control, options)
    return control


def set_options(control: Widget, options: Sequence[str]) -> None:
    """The choice is kept if it is still offered. No signal is sent."""
    if list(options) != [control.itemText(number) for number in range(control.count)]:
        chosen = control.currentText
        control.blockSignals(True)
        control.clear()
        control.addItems(list(options))
        control.currentText = chosen
        control.blockSignals(False)


def check_box(text: str, checked: bool = False) -> Widget:
    return configured(qt.QCheckBox(text), checked=checked)


def whole_number(low: int, high: int, value: int, *, low_means: str = "") -> Widget:
    return configured(qt.QSpinBox(), minimum=low, maximum=high, value=value, specialValueText=low_means)


def slider(low: float, high: float, step: float, on_change: Callable[[], object]) -> Widget:
    control = ctk.ctkSliderWidget()
    configured(control, decimals=2, minimum=low, maximum=high, singleStep=step, pageStep=10 * step)
    control.connect("valueChanged(double)", lambda _value: on_change())
    return control


def line_edit(placeholder: str) -> Widget:
    return configured(qt.QLineEdit(""), placeholderText=placeholder)


def folder_picker() -> Widget:
    return _picker(ctk.ctkPathLineEdit.Dirs)


def file_picker(name_filter: str) -> Widget:
    return configured(_picker(ctk.ctkPathLineEdit.Files), nameFilters=[name_filter])


def new_file_picker() -> Widget:
    """It has no name filter, with which it would not report a name that is typed without its extension."""
    return _picker(ctk.ctkPathLineEdit.Files | ctk.ctkPathLineEdit.Writable)


def path_in(picker: Widget) -> Any:
    """The picker's Path, or None if it is empty. The quotes that a file manager adds to a copied path are dropped."""
    text = picker.currentPath.strip().strip('"')
    return Path(text).expanduser() if text else None


def label_in(text: str) -> list[int | str] | None:
    """Values or segment names, separated by commas."""
    parts = [part.strip() for part in text.split(",") if part.strip()]
    return [int(part) if part.isdecimal() else part for part in parts] or None


def node_selector(
    node_types: Sequence[str], *, optional: bool, attribute: tuple[str, str, str] | None = None
) -> Widget:
    """`attribute` is a node type, and the name and value of an attribute that its nodes must have."""
    selector = configured(
        slicer.qMRMLNodeComboBox(),
        nodeTypes=list(node_types),
        showChildNodeTypes=False,
        noneEnabled=optional,
        addEnabled=False,
        removeEnabled=False,
    )
    if attribute is not None:
        selector.addAttribute(*attribute)
    selector.setMRMLScene(slicer.mrmlScene)
    return selector


def offered_nodes(selector: Widget) -> list[Any]:
    return [selector.nodeFromIndex(index) for index in range(selector.nodeCount())]


def single_shot_timer(on_timeout: Callable[[], object]) -> Any:
    timer = qt.QTimer()
    timer.setSingleShot(True)
    timer.connect("timeout()", on_timeout)
    return timer


def confirm_replacing(paths: Sequence[Path]) -> bool:
    existing = "\n".join(str(path) for path in paths if path.exists())
    return not existing or slicer.util.confirmOkCancelDisplay(f"Replace these files?\n\n{existing}", "ShapePrior")


class Form:
    """Rows of a caption and a field. In a QFormLayout, wrapped text would push rows over each other."""

    def __init__(self, parent: Widget) -> None:
        self.layout = qt.QGridLayout(parent)
        self.layout.setColumnStretch(1, 1)
        self._rows = 0

    def add_row(self, *widgets: Widget) -> None:
        for column, widget in enumerate(widgets):  # a single one takes the whole width
            self.layout.addWidget(widget, self._rows, column, 1, 2 // len(widgets))
        self._rows += 1


class TableView:
    """Shows one of ShapePrior's tables, and takes no room while there is none."""

    def __init__(self, role: str) -> None:
        self.widget = slicer.qMRMLTableView()
        self.widget.setMRMLScene(slicer.mrmlScene)
        self._role = role
        self._shown: object = (None, 0)

    def refresh(self) -> None:
        table = find_table(self._role)
        rows = 0 if table is None else table.GetNumberOfRows()
        version = (table, 0 if table is None else table.GetMTime())
        if version != self._shown:
            self._shown = version
            self.widget.setMRMLTableNode(table)  # which also fits the columns to their contents
            self.widget.setFixedHeight(_ROW_PIXELS * min(rows, _MOST_TABLE_ROWS) + _HEADER_PIXELS)
        self.widget.visible = rows > 0


def _box(layout_class: Any, controls: Sequence[Widget], first_stretch: int) -> Widget:
    box = qt.QWidget()
    layout = layout_class(box)
    layout.setContentsMargins(0, 0, 0, 0)
    for index, control in enumerate(controls):
        layout.addWidget(control, 0 if index else first_stretch)
    return box


def _picker(filters: int) -> Widget:
    return configured(
        ctk.ctkPathLineEdit(),
        filters=filters,
        showHistoryButton=False,
        sizeAdjustPolicy=ctk.ctkPathLineEdit.AdjustToMinimumContentsLength,
    )
