"""The packages that Slicer lacks, and their install into a private folder in which only the worker finds them."""

import io
import runpy
import shutil
import sys
import sysconfig
from collections.abc import Sequence
from contextlib import closing, redirect_stderr, redirect_stdout
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

from shapeprior.errors import InputError
from shapeprior.extension.worker.scratch import try_lock
from shapeprior.progress import Progress, Update

# The project's dependencies, less VTK and SimpleITK, which are Slicer's own. numpy and scipy come again, since numba
# may need other versions than Slicer has.
REQUIREMENTS = (
    "beautifulsoup4>=4.12",
    "cma>=4.0",
    "imagecodecs>=2024.9.22",
    "joblib>=1.4",
    "matplotlib>=3.8",
    "nibabel>=5.2",
    "numba>=0.60",
    "numpy>=2.0",
    "openpyxl>=3.1",
    "pydicom>=3.0",
    "pynrrd>=1.1",
    "scikit-learn>=1.5",
    "scipy>=1.13",
    "threadpoolctl>=3.5",
    "tifffile>=2024.8.30",
    "tqdm>=4.66",
    "trimesh>=4.5",
)
FOLDER_NAME = f"packages-{sys.implementation.cache_tag}-{sysconfig.get_platform()}"


def are_in(*folders: str | Path) -> bool:
    """Whether the folders hold all the packages, each new enough."""

    def is_met(requirement: Requirement) -> bool:
        found = next(iter(metadata.distributions(name=requirement.name, path=list(map(str, folders)))), None)
        return found is not None and requirement.specifier.contains(found.version, prereleases=True)

    return all(is_met(Requirement(text)) for text in REQUIREMENTS)


def offline_advice() -> str:
    quoted = " ".join(f'"{requirement}"' for requirement in REQUIREMENTS)
    return (
        "Without internet access, install from a folder of wheels. To make one, run this on a connected computer "
        "with the same operating system and Slicer version (PythonSlicer is in Slicer's bin folder):\n\n"
        f"PythonSlicer -m pip download --only-binary=:all: --dest wheels {quoted}\n\n"
        "Copy the folder here, and choose it under Packages in this module."
    )


def install(folder: str, requirements: Sequence[str], wheels: str | None, progress: Progress) -> None:
    """Install into `folder`, whole or not at all."""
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
