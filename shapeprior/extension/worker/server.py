"""Runs Slicer's requests one after another, and reports on them."""

import os
import shutil
import tempfile
import time
import traceback
from functools import cached_property, partial
from pathlib import Path
from queue import SimpleQueue
from threading import Event, Thread
from typing import Any, BinaryIO

from shapeprior.errors import NotFoundError, Parameter, ShapePriorError
from shapeprior.extension.worker import exchange, packages
from shapeprior.progress import Update

_SECONDS_BETWEEN_REPORTS = 0.05
_SECONDS_BETWEEN_PREVIEWS = 0.2
_PREVIEW_SHARE = 0.1  # of the running time, at most


class _Cancelled(BaseException):
    """Not an Exception, so that a batch does not take it for one scan's failure."""


class Server:
    def __init__(self, requests: BinaryIO, answers: Path) -> None:
        self._requests = requests
        self._scratch = answers.parent
        self._answers = answers.open("ab", buffering=0)
        self._waiting: SimpleQueue[bytes] = SimpleQueue()
        self._cancelled = Event()
        self._next_report = self._next_preview = 0.0
        self._last_message = ""

    def serve(self) -> None:
        tempfile.tempdir = str(self._scratch)  # so that the libraries' temporary files are private and removed too
        self._answer(pid=os.getpid())
        Thread(target=self._listen, daemon=True).start()
        while True:
            self._run(self._waiting.get())

    def _listen(self) -> None:
        for line in self._requests:
            if line.startswith(b'{"stop"'):
                os._exit(0)
            elif line.startswith(b'{"cancel"'):
                self._cancelled.set()
            else:
                self._cancelled.clear()
                self._waiting.put(line)
        # Slicer has gone without a word, so it has crashed.
        shutil.rmtree(self._scratch, ignore_errors=True)
        os._exit(1)

    def _run(self, line: bytes) -> None:
        self._next_report = self._next_preview = 0.0
        try:
            request = exchange.decode(line, self._scratch)
            self._answer(result=self._task(request["task"])(**request["arguments"]))
        except _Cancelled:
            self._answer(result=None)
        except ShapePriorError as error:
            parts = [part if isinstance(part, Parameter) else str(part) for part in error.args]
            self._answer(error="not found" if isinstance(error, NotFoundError) else "input", parts=parts)
        except Exception as error:
            self._answer(error="fault", parts=[_explained(error)], traceback=traceback.format_exc())

    def _task(self, name: str) -> Any:
        return partial(packages.install, progress=self._report) if name == "install" else getattr(self._tasks, name)

    @cached_property
    def _tasks(self) -> Any:
        from shapeprior.extension.worker.tasks import Tasks  # needs the packages, which installing does without

        return Tasks(self._report)

    def _report(self, update: Update) -> None:
        if self._cancelled.is_set():
            raise _Cancelled
        now = time.monotonic()
        if update.preview is not None and now >= self._next_preview:
            from shapeprior.extension.worker.conversion import to_mesh

            self._answer(fraction=update.fraction, message=update.message, preview=to_mesh(update.preview()))
            self._next_preview = now + max(_SECONDS_BETWEEN_PREVIEWS, (time.monotonic() - now) / _PREVIEW_SHARE)
        elif now >= self._next_report or update.message != self._last_message:
            self._answer(fraction=update.fraction, message=update.message)
            self._next_report = now + _SECONDS_BETWEEN_REPORTS
        self._last_message = update.message

    def _answer(self, **message: Any) -> None:
        self._answers.write(exchange.encode(message, self._scratch))


def _explained(error: Exception) -> str:
    if isinstance(error, ImportError):
        return f"A package could not be loaded: {error}. Press Install or repair, under Packages."
    if isinstance(error, MemoryError):
        return "There is not enough memory. Close other scans or programs, or crop the volume, and run again."
    if isinstance(error, OSError):
        return f"A file could not be read or written: {error}"
    return f"ShapePrior met a fault of its own: {type(error).__name__}: {error}. Slicer's error log has the details."
