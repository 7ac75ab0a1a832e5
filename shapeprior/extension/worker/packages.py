"""The packages that Slicer lacks, and the private folder in which only the worker finds them."""

import sys
import sysconfig
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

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


def private_folder(user_data: Path) -> Path:
    return user_data / "ShapePrior" / f"packages-{sys.implementation.cache_tag}-{sysconfig.get_platform()}"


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
