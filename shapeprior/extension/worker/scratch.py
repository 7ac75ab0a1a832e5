"""The private folder through which scans reach the worker, and the lock that shows it to be in use."""

import shutil
import sqlite3
import tempfile
from contextlib import suppress
from pathlib import Path

_PREFIX = "ShapePrior-scratch-"


class ScratchFolder:
    def __init__(self, parent: Path) -> None:
        parent.mkdir(parents=True, exist_ok=True)
        remove_abandoned(parent)
        self.path = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))  # readable by its owner only
        self._lock = try_lock(self.path / "lock")

    def remove_arrays(self) -> None:
        for path in self.path.glob("*.npy"):
            with suppress(OSError):  # on Windows, while another program has it open
                path.unlink()

    def remove(self) -> None:
        if self._lock is not None:
            self._lock.close()
        shutil.rmtree(self.path, ignore_errors=True)


def remove_abandoned(parent: Path) -> None:
    """Remove what a power cut has left, or what Windows kept because a killed worker still had it open."""
    for folder in parent.glob(f"{_PREFIX}*"):
        with suppress(sqlite3.Error):  # another user's
            if lock := try_lock(folder / "lock"):
                lock.close()
                shutil.rmtree(folder, ignore_errors=True)


def try_lock(path: Path) -> sqlite3.Connection | None:
    """A lock that is held until it is closed or its holder ends, or None if another holds it.

    SQLite is the standard library's one portable file lock, and this runs before any package is installed.
    """
    connection = sqlite3.connect(path, timeout=0)
    try:
        connection.execute("BEGIN EXCLUSIVE")
    except sqlite3.OperationalError:
        connection.close()
        return None
    return connection
