"""Messages between Slicer and the worker: lines of JSON, whose arrays travel as files and are deleted on arrival.

The records here are all that the worker ever sees of the scene. Their positions are LPS millimetres.
"""

import json
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from shapeprior.errors import Parameter, as_keyword


@dataclass(frozen=True)
class VoxelArrays:
    """An image on a rectangular grid.

    Without `warp`, `array` is that image. With it, the image is still to be resampled from `array`: `warp` holds
    the (i, j, k) in `array` of each point of a coarse lattice that spans the grid from corner to corner.
    """

    array: np.ndarray  # [k, j, i]
    ijk_to_lps: np.ndarray
    size: tuple[int, ...]  # i, j, k
    warp: np.ndarray | None = None  # [k, j, i, 3]


@dataclass(frozen=True)
class MeshArrays:
    points: np.ndarray  # (n, 3)
    triangles: np.ndarray  # (m, 3)


@dataclass(frozen=True)
class SegmentArrays:
    mask: np.ndarray  # [k, j, i], the box around the organ
    corner: tuple[int, ...]  # the (i, j, k) of that box in the scan
    surface: MeshArrays
    side: str | None
    quality: float
    partial: bool


@dataclass(frozen=True)
class Captions:
    """The `errors.Wording` of a panel. It is a record so that it can travel, and word the rows of a table."""

    by_parameter: dict[str, str]

    def __call__(self, parameter: Parameter) -> str:
        if parameter.name in self.by_parameter:
            return f'"{self.by_parameter[parameter.name]}"'
        return f"{as_keyword(parameter)} (an option in Python, which this panel lacks)"


_RECORDS = {record.__name__: record for record in (Captions, MeshArrays, Parameter, SegmentArrays, VoxelArrays)}


def encode(message: dict[str, Any], folder: Path) -> bytes:
    def plain(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            name = f"{uuid.uuid4().hex}.npy"
            np.save(folder / name, np.ascontiguousarray(value), allow_pickle=False)
            return {"$array": name}
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, Path):
            return str(value)
        if type(value) in _RECORDS.values():
            return {"$record": type(value).__name__, **vars(value)}
        raise TypeError(f"A {type(value).__name__} cannot be sent between Slicer and the worker.")

    return json.dumps(message, default=plain).encode() + b"\n"


def decode(line: bytes, folder: Path) -> dict[str, Any]:
    def restored(fields: dict[str, Any]) -> Any:
        if "$array" in fields:
            path = folder / fields["$array"]
            array = np.load(path, allow_pickle=False)
            path.unlink()
            return array
        return _RECORDS[fields.pop("$record")](**fields) if "$record" in fields else fields

    return json.loads(line, object_hook=restored)
