"""Opens a model."""

from pathlib import Path

from shapeprior.models.archive import read_archive
from shapeprior.models.model import Model


def load_model(source: str | Path) -> Model:
    """From a `.spmodel` file, or by the name of a bundled model: "hippocampus" or "liver"."""
    return read_archive(Model, source)
