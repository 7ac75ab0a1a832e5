"""One run of the worker process, seen from Slicer.

Python threads starve in Slicer and pipes cannot be polled on every system, so the worker answers into a file.
Requests go down its standard input, whose closing also tells it that Slicer has crashed.
"""

import os
import shutil
import signal
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Any

from shapeprior.extension.jobs.job import WorkerError
from shapeprior.extension.worker import exchange
from shapeprior.extension.worker.scratch import ScratchFolder

_NO_CONSOLE = getattr(subprocess, "CREATE_NO_WINDOW", 0)  # Windows only
_KILL = getattr(signal, "SIGKILL", signal.SIGTERM)  # on Windows, SIGTERM kills


class WorkerProcess:
    def __init__(self, temporary: Path, packages: Path | None) -> None:
        python = shutil.which("PythonSlicer")
        if python is None:
            raise WorkerError("PythonSlicer, which is part of Slicer, was not found. Start Slicer by its launcher.")
        self.pid: int | None = None  # PythonSlicer is a launcher, so the worker tells its own
        self.scratch = ScratchFolder(temporary)
        self._log = self.scratch.path / "log"
        answers = self.scratch.path / "answers"
        self._answers = answers.open("a+b", buffering=0)
        self._unread = b""
        # Slicer 5.10's launcher garbles an argument that is not ASCII, so the folder is escaped.
        root = str(Path(__file__).parents[3])
        start = f"import sys; sys.path[0] = {root!a}; from shapeprior.extension.worker.start import main; main()"
        with self._log.open("wb") as log:
            self._launcher = subprocess.Popen(
                [python, "-X", "utf8", "-c", start],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                creationflags=_NO_CONSOLE,
            )
        self._requests: Any = self._launcher.stdin
        # As JSON, which is ASCII, the paths pass the launcher whatever the system's code page.
        self.send({"answers": answers, "packages": packages})

    @property
    def is_alive(self) -> bool:
        return self._launcher.poll() is None

    def send(self, message: dict[str, Any]) -> None:
        line = exchange.encode(message, self.scratch.path)
        with suppress(OSError):  # it has died, which the next poll reports
            self._requests.write(line)
            self._requests.flush()

    def receive(self) -> dict[str, Any] | None:
        """The next whole message, without waiting."""
        self._unread += self._answers.read()
        if b"\n" not in self._unread:
            return None
        line, self._unread = self._unread.split(b"\n", 1)
        message = exchange.decode(line, self.scratch.path)
        if "pid" not in message:
            return message
        self.pid = message["pid"]
        return self.receive()

    def last_words(self) -> str:
        lines = self._log.read_text(encoding="utf-8", errors="replace").splitlines()
        return "\n".join([f"Exit status {self._launcher.returncode}.", *lines[-8:]])

    def stop(self) -> None:
        self.send({"stop": True})  # for a worker that has not yet told its pid
        if self.is_alive and self.pid is not None:
            with suppress(OSError):
                os.kill(self.pid, _KILL)
            with suppress(subprocess.TimeoutExpired):
                self._launcher.wait(0.3)
        self._launcher.kill()
        self._launcher.wait()
        self._answers.close()
        with suppress(OSError):
            self._requests.close()
        self.scratch.remove()
