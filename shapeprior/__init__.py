"""Learn an organ's shape and appearance from about twenty labelled scans, then segment new ones."""

from importlib import import_module
from typing import Any

from shapeprior.errors import InputError, NotFoundError, ShapePriorError

__version__ = "0.1.0"

# Slicer imports this package when it starts, so the numerics load on first use.
_MODULE_OF = {
    "compare": "study.comparison",
    "inspect": "study.inspection",
    "load_model": "models.loading",
    "score": "study.measures",
    "segment_many": "study.batch",
    "train_balls": "models.training",
    "train_levelset": "models.training",
    "validate": "study.validation",
}

__all__ = ["InputError", "NotFoundError", "ShapePriorError", *_MODULE_OF]


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'shapeprior' has no attribute {name!r}")
    return getattr(import_module(f"shapeprior.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
