"""Table nodes that ShapePrior fills. Each is found again by its role, also in a reloaded scene."""

from collections.abc import Iterable, Sequence

import slicer
from vtkmodules.vtkCommonCore import vtkStringArray
from vtkmodules.vtkCommonDataModel import vtkTable

from shapeprior.extension.scene import Node

_ROLE = "ShapePrior.Table"


def find_table(role: str) -> Node | None:
    tables = slicer.util.getNodesByClass("vtkMRMLTableNode")
    return next((table for table in tables if table.GetAttribute(_ROLE) == role), None)


def fill_table(role: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table, listed = vtkTable(), list(rows)
    for number, heading in enumerate(header):
        column = vtkStringArray()
        column.SetName(heading)
        for row in listed:
            column.InsertNextValue(row[number])
        table.AddColumn(column)
    node = find_table(role)
    if node is None:
        node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLTableNode", f"ShapePrior {role}")
        node.SetAttribute(_ROLE, role)
        node.SetUseColumnTitleAsColumnHeader(True)
        node.SetLocked(True)
    node.SetAndObserveTable(table)
