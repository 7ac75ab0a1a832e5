"""A stand-in for the Slicer application: the real MRML scene of slicer-core, and real Qt widgets from PySide6."""

from importlib.util import find_spec

MISSING = "needs slicer-core and PySide6: pip install '.[slicer-test]', on Python 3.10 to 3.13"


def is_available():
    return all(find_spec(name) for name in ("slicer_core", "PySide6"))
