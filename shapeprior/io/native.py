"""Calling ITK and VTK without their habits: printing to the terminal, and failing on unusual file names."""

import os
import shutil
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

_STDERR = 2
_ASCII_ONLY = sys.platform == "win32"
_lock = threading.Lock()
_quiet_callers = 0
_restore = ExitStack()


@contextmanager
def quiet() -> Iterator[None]:
    """Discard standard error. The C libraries under ITK print there directly, past every switch."""
    global _quiet_callers
    try:
        with _lock:
            _quiet_callers += 1
            if _quiet_callers == 1:
                with suppress(OSError), open(os.devnull, "wb") as nowhere:  # a windowed program has no standard error
                    terminal = os.dup(_STDERR)
                    _restore.callback(os.close, terminal)
                    _restore.callback(os.dup2, terminal, _STDERR)
                    os.dup2(nowhere.fileno(), _STDERR)
        yield
    finally:
        with _lock:
            _quiet_callers -= 1
            if not _quiet_callers:
                _restore.close()


def is_plain(path: Path) -> bool:
    """Whether ITK can open the path: on Windows it takes ASCII alone, elsewhere any valid Unicode."""
    return str(path).isascii() if _ASCII_ONLY else not any("\ud800" <= c <= "\udfff" for c in str(path))


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A private temporary folder with a plain path, even under a Windows account with a non-Latin name."""
    parent = None if is_plain(Path(tempfile.gettempdir())) else os.environ.get("PUBLIC")
    with tempfile.TemporaryDirectory(prefix="shapeprior-", dir=parent, ignore_cleanup_errors=True) as folder:
        yield Path(folder)


@contextmanager
def plain_name(path: Path, extension: str) -> Iterator[str]:
    """A name under which ITK can read a single file: its own, or that of a copy that ends in `extension`."""
    if is_plain(path) and path.name.endswith(extension):
        yield str(path)
    else:
        with scratch_folder() as folder:
            yield str(shutil.copyfile(path, folder / f"copy{extension}"))
