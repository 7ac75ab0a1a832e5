"""Installing the packages into their private folder, whole or not at all."""

import io
import runpy
import shutil
import sys
from collections.abc import Sequence
from contextlib import closing, redirect_stderr, redirect_stdout
from pathlib import Path

from shapeprior.errors import InputError
from shapeprior.extension.worker.packages import offline_advice
from shapeprior.extension.worker.scratch import try_lock
from shapeprior.progress import Progress, Update


def install(folder: str, requirements: Sequence[str], wheels: str | None, progress: Progress) -> None:
    target, unfinished, outgoing = Path(folder), Path(f"{folder}.unfinished"), Path(f"{folder}.outgoing")
    target.parent.mkdir(parents=True, exist_ok=True)
    lock = try_lock(Path(f"{folder}.lock"))
    if lock is None:
        raise InputError("Another Slicer is installing ShapePrior's packages. Try again when it has finished.")
    with closing(lock):
        for leftover in (unfinished, outgoing):
            if leftover.exists():
                shutil.rmtree(leftover)
        options = ["--only-binary=:all:", "--ignore-installed", "--no-warn-conflicts", "--no-compile", "--retries=1"]
        source = ["--no-index", "--find-links", Path(wheels).resolve().as_uri()] if wheels else []
        output = _Output(progress)
        if _run_pip(["install", "--target", str(unfinished), *options, *source, *requirements], output):
            errors = "\n".join(line for line in output.getvalue().splitlines() if line.startswith("ERROR"))
            raise InputError(f"The packages could not be installed.\n{errors}\n\n{offline_advice()}")
        # Renames are atomic, so the folder never holds half an install.
        if target.exists():
            target.rename(outgoing)
        unfinished.rename(target)
        shutil.rmtree(outgoing, ignore_errors=True)


def _run_pip(arguments: list[str], output: io.StringIO) -> object:
    """pip's exit status. It runs in this process, which ends afterwards, so that Cancel leaves no child behind."""
    sys.argv = ["pip", *arguments, "--no-input", "--disable-pip-version-check", "--progress-bar=off"]
    try:
        with redirect_stdout(output), redirect_stderr(output):
            runpy.run_module("pip", run_name="__main__")
    except SystemExit as end:
        return end.code
    return 0


class _Output(io.StringIO):
    """Turns pip's lines into progress. Their number is not known, so the bar only ever nears its end."""

    def __init__(self, progress: Progress) -> None:
        super().__init__()
        self._progress = progress
        self._lines = 0

    def write(self, text: str) -> int:
        if text.strip():
            self._lines += 1
            self._progress(Update(self._lines / (self._lines + 25), text.strip()[:80]))
        return super().write(text)
