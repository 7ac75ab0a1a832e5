"""Getting the user's consent to install the packages, and the steps that do it."""

import sys
from pathlib import Path

import slicer

from shapeprior.errors import InputError
from shapeprior.extension.jobs.job import CancelledError, Steps, TaskCall
from shapeprior.extension.jobs.queue import job_queue, packages_folder
from shapeprior.extension.worker import packages


def are_ready() -> bool:
    return job_queue().has_packages or packages.are_in(packages_folder()) or packages.are_in(*sys.path)


def with_packages(steps: Steps, wheels: str | Path | None) -> Steps:
    # The question is asked now, not when the job's turn comes.
    return steps if are_ready() else _install_first(steps, wheels, agreed=ask(wheels))


def ask(wheels: str | Path | None) -> bool:
    source = f"taken from {wheels}" if wheels else "downloaded from the Python Package Index (about 180 MB)"
    return slicer.util.confirmOkCancelDisplay(
        f"ShapePrior needs Python packages that Slicer lacks: {', '.join(packages.REQUIREMENTS)}.\n\n"
        f"They will be {source} and put in {packages_folder()}. Slicer's own packages are not changed.\n\n"
        "Install them now?",
        windowTitle="ShapePrior",
    )


def install(wheels: str | Path | None) -> Steps:
    if wheels and not any(Path(wheels).glob("*.whl")):
        raise InputError(f"{wheels} holds no .whl files.\n\n{packages.offline_advice()}")
    arguments = {"folder": packages_folder(), "requirements": packages.REQUIREMENTS, "wheels": wheels}
    yield TaskCall("install", arguments, "Installing packages")
    return packages_folder()


def _install_first(steps: Steps, wheels: str | Path | None, agreed: bool) -> Steps:
    if not agreed:
        raise CancelledError(f"ShapePrior cannot run without its packages.\n\n{packages.offline_advice()}")
    if not are_ready():  # an earlier job may have installed them meanwhile
        yield from install(wheels)
    return (yield from steps)
