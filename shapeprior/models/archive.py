"""The model file: a zip of one JSON manifest and the `.npy` arrays that it names."""

import io
import json
import math
import zipfile
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from shapeprior.imaging.writing import whole_file
from shapeprior.models.catalogue import FORMAT, MANIFEST, opened
from shapeprior.models.records import record, restore

Stored = TypeVar("Stored")


def write_archive(model: Any, path: str | Path) -> None:
    """Members carry no date, so the same model gives the same bytes."""
    with whole_file(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:

        def store_array(array: np.ndarray) -> str:
            name, buffer = f"{len(archive.namelist())}.npy", io.BytesIO()
            np.lib.format.write_array(buffer, np.ascontiguousarray(array), (1, 0), allow_pickle=False)
            archive.writestr(zipfile.ZipInfo(name), buffer.getvalue(), zipfile.ZIP_DEFLATED)
            return name

        manifest = {"format": FORMAT, "model": record(model, store_array)}
        archive.writestr(zipfile.ZipInfo(MANIFEST), json.dumps(manifest, indent=1, allow_nan=False))


def read_archive(kind: type[Stored], source: str | Path) -> Stored:
    with opened(source) as (manifest, archive):
        unused = set(archive.namelist())

        def load_array(name: str) -> np.ndarray:
            unused.remove(name)  # each once, or a small file could fill the memory
            with archive.open(name) as member:
                buffer = io.BytesIO(member.read(archive.getinfo(name).file_size))
            np.lib.format.read_magic(buffer)
            try:
                shape, _, dtype = np.lib.format.read_array_header_1_0(buffer)
            except Exception as error:  # numpy passes on whatever Python's parser raises
                raise ValueError(f"{name} has no valid header") from error
            values = np.frombuffer(buffer.read(), dtype)
            if dtype.kind != "f" or not 0 < values.size == math.prod(shape) or not np.isfinite(values).all():
                raise ValueError(f"{name} does not hold the numbers that it should")
            return values.reshape(shape).copy()

        return restore(kind, manifest["model"], load_array)
