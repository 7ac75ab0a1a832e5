"""The table of volumes, which follows every result in the scene, whichever module is open."""

from functools import cache

import qt
import slicer

from shapeprior.extension.scene import Node, results, tables

ROLE = "volumes"
_HEADER = ("Scan", "Segment", "Volume (ml)", "Est. Dice", "Note")
_QUIET_MS = 250  # a brush stroke is many changes, so the table waits for a pause


class VolumeTable:
    def __init__(self) -> None:
        self._timer = qt.QTimer()
        self._timer.setSingleShot(True)
        self._timer.connect("timeout()", self.update)
        self._observers: dict[Node, list[int]] = {}
        self._rows: dict[Node, list[results.SegmentVolume]] = {}
        scene = slicer.mrmlScene
        for event in (scene.NodeAddedEvent, scene.NodeRemovedEvent, scene.EndBatchProcessEvent):
            scene.AddObserver(event, self._on_scene_changed)
        self._on_scene_changed()

    def update(self) -> None:
        if slicer.mrmlScene.IsBatchProcessing():
            return
        current = self._watch_results()
        for result in set(current) - set(self._rows):
            rows = results.measurements(result)
            fitted_is_shown = any(surface.GetDisplayVisibility() for surface in results.surfaces_of(result))
            if fitted_is_shown and any(row.edited for row in rows):
                results.show_edits_in_3d(result)
            self._rows[result] = rows
        if current or tables.find_table(ROLE) is not None:
            tables.fill_table(
                ROLE, _HEADER, (_cells(row) for result in reversed(current) for row in self._rows[result])
            )

    def _watch_results(self) -> list[Node]:
        current = results.all_results()
        for gone in set(self._observers) - set(current):
            for tag in self._observers.pop(gone):
                gone.RemoveObserver(tag)
            self._rows.pop(gone, None)
        changes = slicer.vtkSegmentation
        events = (
            changes.SourceRepresentationModified,
            changes.SegmentAdded,
            changes.SegmentRemoved,
            changes.SegmentModified,
            slicer.vtkMRMLTransformableNode.TransformModifiedEvent,
        )
        for new in set(current) - set(self._observers):
            self._observers[new] = [new.AddObserver(event, self._on_result_changed) for event in events]
        return current

    def _on_scene_changed(self, *_: object) -> None:
        if not slicer.mrmlScene.IsBatchProcessing() and set(results.all_results()) != set(self._observers):
            self._timer.start(_QUIET_MS)

    def _on_result_changed(self, result: Node, _event: str) -> None:
        self._rows.pop(result, None)
        self._timer.start(_QUIET_MS)


volume_table = cache(VolumeTable)


def _cells(row: results.SegmentVolume) -> tuple[str, ...]:
    volume = f"{row.volume_ml:.{3 if row.volume_ml < 100 else 1}f}"
    return row.scan, row.name, volume, "" if row.quality is None else f"{row.quality:.2f}", row.note
