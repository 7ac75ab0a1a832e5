"""Studies take a model, its file or a bundled model's name."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from shapeprior.models.loading import load_model

if TYPE_CHECKING:
    from shapeprior.models.model import Model


def open_model(model: Model | str | Path) -> Model:
    return load_model(model) if isinstance(model, str | Path) else model
