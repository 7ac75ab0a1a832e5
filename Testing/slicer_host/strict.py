"""Shows Qt objects as Slicer's PythonQt does, and rejects what it would reject.

pythonqt.json lists, class by class, the names that Python can reach in Slicer 5.12.3: the properties, signals, slots
and invokable methods in the headers of Slicer, CTK and Qt 5.15, and the methods in PythonQt's generated wrappers.
"""

import json
import sys
from enum import Enum
from functools import cache
from pathlib import Path

_API = json.loads(Path(__file__).with_name("pythonqt.json").read_text()) | {
    # Not in the table. Each of these names is used in this way by Slicer's own scripted modules.
    "QLayout": {"methods": ["addWidget", "setContentsMargins"]},
    "QVBoxLayout": {"bases": ["QLayout"], "methods": ["addStretch"]},
    "QHBoxLayout": {"bases": ["QLayout"]},
    "QGridLayout": {"bases": ["QLayout"], "methods": ["setColumnStretch"]},
    "qSlicerMainWindow": {"bases": ["QWidget"], "methods": ["moduleSelector"]},
}
_API["QDialog"]["methods"].append("exec_")
_API["qSlicerAbstractCoreModule"]["methods"].append("widgetRepresentation")

_PYTHON_TYPES = {"QString": str, "bool": bool, "int": int, "double": (int, float), "QStringList": (list, tuple)}

slot_errors = []  # Qt would print these and go on, so the tests look here


@cache
def _rules(name):
    """A class's own entry joined with its bases'. A property hides a method of the same name."""
    entry = _API[name]
    rules = {"properties": {}, "enums": {}, "readonly": set(), "signals": set(), "methods": set()}
    for base in entry.get("bases", []):
        for key, inherited in _rules(base).items():
            rules[key].update(inherited)
    rules["readonly"] -= set(entry.get("properties", ()))
    for key, own in rules.items():
        own.update(entry.get(key, ()))
    return rules


class _StrictClass(type):
    def __getattr__(cls, name):
        if name in _rules(cls.__name__)["enums"]:
            return _rules(cls.__name__)["enums"][name]
        raise AttributeError(f"PythonQt's {cls.__name__} has no attribute {name!r}")


class Strict:
    def __init__(self, *args):
        object.__setattr__(self, "real", self.make(*map(_unwrapped, args)))

    def __getattr__(self, name):
        rules = _rules(type(self).__name__)
        if name in rules["properties"]:
            return getattr(self.real, name) if self._is_stood_in(name) else _plain(self.real.property(name))
        if name in rules["methods"]:
            return lambda *args: getattr(self.real, name)(*map(_unwrapped, args))
        return getattr(type(self), name)

    def __setattr__(self, name, value):
        rules, owner = _rules(type(self).__name__), type(self).__name__
        if name not in rules["properties"] or name in rules["readonly"]:
            raise AttributeError(f"PythonQt cannot set {name!r} on a {owner}")
        if not isinstance(value, _PYTHON_TYPES.get(rules["properties"][name], object)):
            raise TypeError(f"{owner}.{name} is a {rules['properties'][name]}, and cannot be {value!r}")
        if self._is_stood_in(name):
            setattr(self.real, name, value)
        elif not self.real.setProperty(name, value):
            raise NotImplementedError(f"The test host cannot set {owner}.{name} to {value!r}")

    def connect(self, signature, slot):
        if signature not in _rules(type(self).__name__)["signals"]:
            raise AttributeError(f"{type(self).__name__} has no signal {signature!r}")
        name, parameters = signature[:-1].split("(")
        count = len(parameters.split(",")) if parameters else 0

        def call(*args):
            try:
                slot(*args[:count])
            except Exception as error:
                slot_errors.append(error)
                sys.excepthook(type(error), error, error.__traceback__)

        getattr(self.real, name).connect(call)

    def _is_stood_in(self, name):
        return name in getattr(self.real, "STOOD_IN", ())


def strict_class(name, make):
    return _StrictClass(name, (Strict,), {"make": staticmethod(make)})


def strict(name, real):
    """One object, shown as the class `name`."""
    return strict_class(name, lambda: real)()


def _unwrapped(value):
    return value.real if isinstance(value, Strict) else value


def _plain(value):
    return value.value if isinstance(value, Enum) else value
