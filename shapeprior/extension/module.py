"""What both modules do when Slicer starts."""

from pathlib import Path
from typing import Any

import slicer

from shapeprior.extension.scene import samples, tables
from shapeprior.extension.worker.scratch import remove_abandoned

NOTICE = "Research software, not a medical device. Check every outline before you rely on it."


def describe(module: Any, title: str, help_text: str, acknowledgement: str, sample_kind: str) -> None:
    parent = module.parent
    parent.title = title
    parent.categories = ["Segmentation"]
    parent.dependencies = ["Markups", "Models", "Plots", "Segmentations", "Sequences", "Tables"]
    parent.contributors = ["The ShapePrior contributors"]
    parent.helpText = f"{help_text} {NOTICE}"
    parent.acknowledgementText = acknowledgement
    slicer.app.connect("startupCompleted()", lambda: start_services(module, sample_kind))


def start_services(module_or_panel: Any, sample_kind: str) -> None:
    """A module that is dropped on Slicer misses the start, so its panel calls this too."""
    remove_abandoned(Path(slicer.app.temporaryPath))
    tables.volume_table()
    samples.register(sample_kind, Path(module_or_panel.resourcePath(f"Icons/{module_or_panel.moduleName}.png")))
