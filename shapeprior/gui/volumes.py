"""Keeps the table of volumes up to date, whichever module is open."""

from functools import cache

import qt

from shapeprior.scene.volume_table import VolumeTable

_QUIET_MS = 250


@cache
def volume_table() -> VolumeTable:
    timer = qt.QTimer()
    timer.setSingleShot(True)
    timer.interval = _QUIET_MS
    table = VolumeTable(on_stale=lambda: timer.start())
    timer.connect("timeout()", table.update)
    return table
