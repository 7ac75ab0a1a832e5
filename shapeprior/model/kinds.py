"""The kinds of value from which the model file's schema is built. The standard library only.

Each kind checks a value as it reads it from the manifest, and raises ValueError with the place, such as
"appearance/detector/radius_mm". A file can choose no type and run no code.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

Members = dict[str, bytes]  # the archive's arrays, by their names


class Kind(Protocol):
    def read(self, value: Any, place: str, members: Members) -> Any:
        """What a JSON value stands for."""

    def write(self, value: Any, place: str, members: Members) -> Any:
        """The JSON for a value. Arrays are added to `members`."""


def require(condition: object, place: str, expected: str) -> None:
    if not condition:
        raise ValueError(f"{place} must be {expected}")


@dataclass(frozen=True)
class Scalar:
    accepts: Callable[[Any], bool]
    expected: str
    convert: Callable[[Any], Any]

    def read(self, value: Any, place: str, members: Members) -> Any:
        require(self.accepts(value), place, self.expected)
        return self.convert(value)

    def write(self, value: Any, place: str, members: Members) -> Any:
        return self.convert(value)


def number(low: float, high: float) -> Scalar:
    return Scalar(lambda value: type(value) in (int, float) and low <= value <= high, f"{low:g} to {high:g}", float)


def whole_number(low: int, high: int) -> Scalar:
    return Scalar(lambda value: type(value) is int and low <= value <= high, f"a whole number, {low} to {high}", int)


def one_of(*words: str) -> Scalar:
    return Scalar(lambda value: value in words, " or ".join(words), str)


TEXT = Scalar(lambda value: type(value) is str, "text", str)
FLAG = Scalar(lambda value: type(value) is bool, "true or false", bool)


@dataclass(frozen=True)
class Nullable:
    kind: Kind

    def read(self, value: Any, place: str, members: Members) -> Any:
        return None if value is None else self.kind.read(value, place, members)

    def write(self, value: Any, place: str, members: Members) -> Any:
        return None if value is None else self.kind.write(value, place, members)


@dataclass(frozen=True)
class Items:
    """A list in the file, and a tuple in memory."""

    kind: Kind
    fewest: int
    most: int

    def read(self, value: Any, place: str, members: Members) -> tuple[Any, ...]:
        count = self.most if self.fewest == self.most else f"{self.fewest} to {self.most}"
        require(type(value) is list and self.fewest <= len(value) <= self.most, place, f"a list of {count}")
        return tuple(self.kind.read(item, f"{place}/{index}", members) for index, item in enumerate(value))

    def write(self, value: Any, place: str, members: Members) -> list[Any]:
        return [self.kind.write(item, f"{place}/{index}", members) for index, item in enumerate(value)]


@dataclass(frozen=True)
class Record:
    """A JSON object. `fields` gives, for each key in the file, the attribute in memory and its kind."""

    build: Callable[..., Any]
    fields: Mapping[str, tuple[str, Kind]]

    def read(self, value: Any, place: str, members: Members) -> Any:
        arguments = {
            attribute: kind.read(lookup(value, key, place), f"{place}/{key}", members)
            for key, (attribute, kind) in self.fields.items()
        }
        return self.build(**arguments)

    def write(self, value: Any, place: str, members: Members) -> dict[str, Any]:
        return {
            key: kind.write(getattr(value, attribute), f"{place}/{key}", members)
            for key, (attribute, kind) in self.fields.items()
        }


def lookup(value: Any, path: str, place: str = "the manifest") -> Any:
    """The value under a key, or under several that are joined by "/"."""
    for key in path.split("/"):
        require(type(value) is dict and key in value, place, f"an object that holds {path}")
        value = value[key]
    return value
