"""The table of volumes, which follows every result in the scene."""

from collections.abc import Callable

import slicer

from shapeprior.scene import results
from shapeprior.scene.coordinates import Node
from shapeprior.scene.tables import fill_table, find_table

ROLE = "volumes"
_HEADER = ("Scan", "Segment", "Volume (ml)", "Est. Dice", "Note")


class VolumeTable:
    """Calls `on_stale` whenever the table needs an `update`. A brush stroke is many changes, so that can wait."""

    def __init__(self, on_stale: Callable[[], object]) -> None:
        self._on_stale = on_stale
        self._observers: dict[Node, list[int]] = {}
        self._rows: dict[Node, list[results.Measurement]] = {}
        scene = slicer.mrmlScene
        for event in (scene.NodeAddedEvent, scene.NodeRemovedEvent, scene.EndBatchProcessEvent):
            scene.AddObserver(event, self._on_scene_changed)
        self._on_scene_changed()

    def update(self) -> Node | None:
        if slicer.mrmlScene.IsBatchProcessing():
            return None
        current = self._watch_results()
        for result in current:
            if result not in self._rows:
                rows = results.measurements(result)
                fitted_is_shown = any(surface.GetDisplayVisibility() for surface in results.surfaces_of(result))
                if fitted_is_shown and any(row.edited for row in rows):
                    results.show_edits_in_3d(result)
                self._rows[result] = rows
        if not current and find_table(ROLE) is None:
            return None
        return fill_table(ROLE, _HEADER, (_cells(row) for result in reversed(current) for row in self._rows[result]))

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
            self._on_stale()

    def _on_result_changed(self, result: Node, _event: str) -> None:
        self._rows.pop(result, None)
        self._on_stale()


def _cells(row: results.Measurement) -> tuple[str, ...]:
    volume = f"{row.volume_ml:.{3 if row.volume_ml < 100 else 1}f}"
    return row.scan, row.name, volume, "" if row.quality is None else f"{row.quality:.2f}", row.note
