"""What both modules do when Slicer starts."""

from pathlib import Path
from typing import Any

import slicer

from shapeprior.extension.scene import samples, volume_table
from shapeprior.extension.worker.scratch import remove_abandoned

NOTICE = "Research software, not a medical device. Check every outline before you rely on it."


def describe(module: Any, title: str, help_text: str, acknowledgement: str, sample_kind: str) -> None:
    """Fill in a ScriptedLoadableModule."""
    parent = module.parent
    parent.title = title
    parent.categories = ["Segmentation"]
    parent.dependencies = ["Markups", "Models", "Plots", "Segmentations", "Sequences", "Tables"]
    parent.contributors = ["The ShapePrior contributors"]
    parent.helpText = f"{help_text} {NOTICE}"
    parent.acknowledgementText = acknowledgement
    icon = Path(module.resourcePath(f"Icons/{module.moduleName}.png"))
    slicer.app.connect("startupCompleted()", lambda: start_services(sample_kind, icon))


def start_services(sample_kind: str, icon: Path) -> None:
    """A module that is dropped on Slicer misses the start, so its panel calls this too."""
    remove_abandoned(Path(slicer.app.temporaryPath))
    volume_table.volume_table()
    samples.register(sample_kind, icon)
