"""Learn an organ's shape and appearance from a few labelled scans, then segment new ones."""

from importlib import import_module
from typing import TYPE_CHECKING

from shapeprior.errors import InputError, NotFoundError, ShapePriorError
from shapeprior.version import __version__ as __version__

__all__ = [
    "InputError",
    "Model",
    "NotFoundError",
    "Result",
    "ShapePriorError",
    "compare",
    "inspect",
    "load_model",
    "read_image",
    "score",
    "segment_many",
    "train_balls",
    "train_levelset",
    "validate",
]

# Slicer imports this package when it starts, so the numerics load on first use. Editors and mypy read the imports.
if TYPE_CHECKING:
    from shapeprior.analysis.metrics import score
    from shapeprior.api.batch import segment_many
    from shapeprior.api.comparison import compare
    from shapeprior.api.inspection import inspect
    from shapeprior.api.model import Model, load_model
    from shapeprior.api.training import train_balls, train_levelset
    from shapeprior.api.validation import validate
    from shapeprior.inference.result import Result
    from shapeprior.io.reading import read_image
else:
    _MODULE_OF = {
        "Model": "api.model",
        "Result": "inference.result",
        "compare": "api.comparison",
        "inspect": "api.inspection",
        "load_model": "api.model",
        "read_image": "io.reading",
        "score": "analysis.metrics",
        "segment_many": "api.batch",
        "train_balls": "api.training",
        "train_levelset": "api.training",
        "validate": "api.validation",
    }

    def __getattr__(name: str) -> object:
        if name not in _MODULE_OF:
            raise AttributeError(f"module 'shapeprior' has no attribute {name!r}")
        return getattr(import_module(f"shapeprior.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
