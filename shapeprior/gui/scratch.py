"""The private folder through which scans reach the worker."""

import shutil
import tempfile
from contextlib import suppress
from pathlib import Path
from sqlite3 import Error as LockError

from shapeprior.gui.locks import try_lock

_PREFIX = "ShapePrior-scratch-"


class Scratch:
    def __init__(self, parent: Path) -> None:
        parent.mkdir(parents=True, exist_ok=True)
        self.path = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))  # readable by its owner only
        self._lock = try_lock(self.path / "lock")

    def remove_arrays(self) -> None:
        for path in self.path.glob("*.npy"):
            with suppress(OSError):  # Windows, while a killed worker still has it open
                path.unlink()

    def remove(self) -> None:
        if self._lock is not None:
            self._lock.close()
        shutil.rmtree(self.path, ignore_errors=True)


def remove_abandoned(parent: Path) -> None:
    """Removes what is left when Slicer and its worker end together, as in a power cut."""
    for folder in parent.glob(f"{_PREFIX}*"):
        with suppress(LockError):  # another user's
            lock = try_lock(folder / "lock")
            if lock is not None:
                lock.close()
                shutil.rmtree(folder, ignore_errors=True)
