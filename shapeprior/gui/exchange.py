"""Messages between Slicer and the worker: lines of JSON, whose arrays travel as files and are deleted on arrival."""

import json
import uuid
from pathlib import Path
from typing import Any

import numpy as np

from shapeprior.scene.plain import Mesh, Outline, Voxels

_RECORDS = {record.__name__: record for record in (Mesh, Outline, Voxels)}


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
