"""Dataclasses to and from JSON, guided by their annotations, so that a file can choose no type and run no code."""

import dataclasses
import math
from collections.abc import Callable
from types import NoneType, UnionType
from typing import Any, get_args, get_origin, get_type_hints


def stored_fields(kind: Any) -> list[str]:
    """Fields that do not count in comparisons are not saved either."""
    return [field.name for field in dataclasses.fields(kind) if field.compare]


def record(value: Any, store_array: Callable[[Any], str]) -> Any:
    if dataclasses.is_dataclass(value):
        return {name: record(getattr(value, name), store_array) for name in stored_fields(value)}
    if isinstance(value, tuple):
        return [record(item, store_array) for item in value]
    if hasattr(value, "ndim"):
        return store_array(value) if value.ndim else value.item()
    return value


def restore(kind: Any, value: Any, load_array: Callable[[str], Any] = str) -> Any:
    """Raises ValueError or TypeError where `value` is not a `kind`."""
    options = get_args(kind)
    if isinstance(kind, UnionType):
        if value is None and NoneType in options:
            return None
        fitting = [one for one in options if not dataclasses.is_dataclass(one) or set(stored_fields(one)) == set(value)]
        return restore(fitting[0], value, load_array)
    if get_origin(kind) is tuple and isinstance(value, list):
        kinds = options[:1] * len(value) if options[-1] is Ellipsis else options
        return tuple(restore(one, item, load_array) for one, item in zip(kinds, value, strict=True))
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        hints = get_type_hints(kind)
        return kind(**{name: restore(hints[name], value[name], load_array) for name in stored_fields(kind)})
    if kind.__name__ == "ndarray" and isinstance(value, str):
        return load_array(value)
    if kind is float and type(value) in (int, float) and math.isfinite(value):
        return float(value)
    if kind in (int, bool, str) and type(value) is kind:
        return value
    raise ValueError(f"found {str(value)[:40]!r} in place of a {kind.__name__}")
