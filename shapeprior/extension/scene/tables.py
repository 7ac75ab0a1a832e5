"""Table nodes that ShapePrior fills. Each is found again by its role, also in a reloaded scene."""

from collections.abc import Iterable, Sequence
from functools import cache

import qt
import slicer
from vtkmodules.vtkCommonCore import vtkStringArray
from vtkmodules.vtkCommonDataModel import vtkTable

from shapeprior.extension.scene import Node, results

VOLUMES = "volumes"  # the role of the VolumeTable
_ROLE = "ShapePrior.Table"
_VOLUMES_HEADER = ("Scan", "Segment", "Volume (ml)", "Est. Dice", "Note")
_QUIET_MS = 250  # a brush stroke is many changes, so the table waits for a pause


def find_table(role: str) -> Node | None:
    tables = slicer.util.getNodesByClass("vtkMRMLTableNode")
    return next((table for table in tables if table.GetAttribute(_ROLE) == role), None)


def fill_table(role: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table, listed = vtkTable(), list(rows)
    for number, heading in enumerate(header):
        column = vtkStringArray(name=heading)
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


class VolumeTable:
    """Follows every result in the scene, whichever module is open."""

    def __init__(self) -> None:
        self._timer = qt.QTimer()
        self._timer.setSingleShot(True)
        self._timer.connect("timeout()", self.update)
        self._rows: dict[Node, list[results.SegmentVolume]] = {}  # of each observed result; empty when out of date
        scene = slicer.mrmlScene
        for event in (scene.NodeAddedEvent, scene.NodeRemovedEvent, scene.EndBatchProcessEvent):
            scene.AddObserver(event, self._on_scene_changed)
        self._on_scene_changed()

    def update(self) -> None:
        if slicer.mrmlScene.IsBatchProcessing():
            return
        newest_first = results.all_results()[::-1]
        changes = slicer.vtkSegmentation
        for new in set(newest_first) - set(self._rows):
            for event in (
                changes.SourceRepresentationModified,
                changes.SegmentAdded,
                changes.SegmentRemoved,
                changes.SegmentModified,
                slicer.vtkMRMLTransformableNode.TransformModifiedEvent,
            ):
                new.AddObserver(event, self._on_result_changed)  # which ends with the node
        self._rows = {result: self._rows.get(result) or _follow_edits(result) for result in newest_first}
        if self._rows or find_table(VOLUMES) is not None:
            fill_table(VOLUMES, _VOLUMES_HEADER, (_cells(row) for rows in self._rows.values() for row in rows))

    def _on_scene_changed(self, *_: object) -> None:
        if not slicer.mrmlScene.IsBatchProcessing() and set(results.all_results()) != set(self._rows):
            self._timer.start(_QUIET_MS)

    def _on_result_changed(self, result: Node, _event: str) -> None:
        self._rows[result] = []
        self._timer.start(_QUIET_MS)


volume_table = cache(VolumeTable)


def _follow_edits(result: Node) -> list[results.SegmentVolume]:
    """Measure the result and, once it is edited, show the edits in 3D."""
    rows = results.measurements(result)
    fitted_is_shown = any(surface.GetDisplayVisibility() for surface in results.surfaces_of(result))
    if fitted_is_shown and any(row.edited for row in rows):
        results.show_edits_in_3d(result)
    return rows


def _cells(row: results.SegmentVolume) -> tuple[str, ...]:
    volume = f"{row.volume_ml:.{3 if row.volume_ml < 100 else 1}f}"
    return row.scan, row.name, volume, "" if row.quality is None else f"{row.quality:.2f}", row.note
