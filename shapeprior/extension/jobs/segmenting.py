"""Segmenting one scan, and correcting it without segmenting it again.

The worker holds the latest scan's uncorrected result. Slicer gives it a key, made of everything that the result
depends on, and while that key stays the same it sends only the points.
"""

import zlib
from functools import cache
from typing import Any

import numpy as np
import slicer

from shapeprior.extension.jobs.job import Steps, TaskCall
from shapeprior.extension.jobs.queue import job_queue
from shapeprior.extension.scene import Node, surfaces, volumes
from shapeprior.model.catalogue import find_model


class HeldResult:
    """What the worker was last asked to hold. It is released when its scan leaves the scene."""

    def __init__(self) -> None:
        self.key = ""
        self.volume: Node = None
        slicer.mrmlScene.AddObserver(slicer.mrmlScene.NodeRemovedEvent, self._on_node_removed)  # on closing too

    def _on_node_removed(self, *_: object) -> None:
        if self.volume is not None and not slicer.mrmlScene.IsNodePresent(self.volume):
            self.key = ""
            self.volume = None
            job_queue().enqueue(_release())  # not submitted, since no job may write into a scene that is closing


held_result = cache(HeldResult)


def segment(
    volume: Node, frame: int | None, settings: dict[str, Any], points: dict[str, Any], preview: surfaces.Preview
) -> Steps:
    """Return the volumes.ScanFrame that was read, and the worker's segments and places to check.

    `settings` are all that `worker.tasks.Tasks.segment` takes but the scan and the inside and outside `points`.
    """
    held = held_result()
    scan = volumes.read_scan(volume, frame)
    if held.volume is scan.node and held.key == _key(scan, settings):
        found = yield TaskCall("correct", {"key": held.key, **points}, "Correcting", needs=[scan.node])
        if found is not None:
            return scan, found
        scan = volumes.read_scan(volume, scan.frame)  # it may have changed while the worker answered
    held.key = _key(scan, settings)
    held.volume = scan.node
    arguments = {"key": held.key, "scan": scan.voxels, **settings, **points}
    return scan, (yield TaskCall("segment", arguments, "Starting", needs=[scan.node], on_preview=preview.show))


def _key(scan: volumes.ScanFrame, settings: dict[str, Any]) -> str:
    # The voxels themselves are read, since a script can change them without telling VTK.
    voxels = scan.voxels
    arrays = [np.ascontiguousarray(part) for part in (voxels.array, voxels.ijk_to_lps, voxels.warp) if part is not None]
    content = [(array.shape, array.dtype, zlib.crc32(array.data)) for array in arrays]
    return repr((scan.frame, voxels.size, content, zlib.crc32(find_model(settings["model"]).read_bytes()), settings))


def _release() -> Steps:
    process = job_queue().process
    if process is not None and process.is_alive:
        yield TaskCall("release")
