"""Reading PLY. VTK's reader crashes the whole program on a file that is short or names a missing point."""

import re
from dataclasses import dataclass

import numpy as np

_TYPES = {
    "char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4",
    "float": "f4", "double": "f8",
}  # fmt: skip


@dataclass(frozen=True)
class _Property:
    name: str
    dtype: np.dtype
    length_dtype: np.dtype | None  # of a list


def parse_ply(content: bytes) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The points, each face's number of corners, and all the corners in a row. Raises on a damaged file."""
    start, body = re.split(rb"end_header *\r?\n", content, maxsplit=1)
    header = [line.split() for line in start.decode("latin-1").splitlines() if line.strip()]
    encoding = next(words[1] for words in header if words[0] == "format")
    if encoding == "ascii":
        body = np.array(body.split(), dtype="<f8").tobytes()

    def dtype(name: str) -> np.dtype:
        stored = np.dtype("f8" if encoding == "ascii" else _TYPES.get(name, name))
        return stored.newbyteorder(">" if encoding == "binary_big_endian" else "<")

    elements: list[tuple[str, int, list[_Property]]] = []
    for keyword, *words in header:
        if keyword == "element":
            elements.append((words[0], int(words[1]), []))
        elif keyword == "property":
            elements[-1][2].append(
                _Property(words[-1], dtype(words[-2]), dtype(words[1]) if words[0] == "list" else None)
            )

    runs, offset = {}, 0
    for name, count, properties in elements:
        runs[name], offset = _read_element(body, offset, count, properties)
    points = np.column_stack([np.concatenate([run[axis] for run in runs["vertex"]]) for axis in "xyz"])
    corners = ("vertex_indices", "vertex_index")
    faces = [run[key] for run in runs.get("face", ()) for key in corners if key in (run.dtype.names or ())]
    faces = faces or [np.empty((0, 3))]
    lengths = np.concatenate([np.full(len(run), run.shape[1]) for run in faces])
    return points.astype(float), lengths, np.concatenate([run.ravel() for run in faces]).astype(np.int64)


def _read_element(body: bytes, offset: int, count: int, properties: list[_Property]) -> tuple[list[np.ndarray], int]:
    """The records, in runs whose lists have equal lengths, and the offset after them."""
    runs = []
    attempt = count
    while count > 0:
        layout = _layout(body, offset, properties)
        records = np.frombuffer(
            body, layout, max(1, min(attempt, count, (len(body) - offset) // layout.itemsize)), offset
        )
        for part in properties:
            if part.length_dtype is not None:
                lengths = records[f"{part.name} length"]
                records = records[: np.argmax(lengths != lengths[0]) or None]
        runs.append(records)
        offset, count, attempt = offset + records.nbytes, count - len(records), 2 * len(records)
    return runs, offset


def _layout(body: bytes, offset: int, properties: list[_Property]) -> np.dtype:
    """Of the record at `offset`."""
    fields: list[tuple] = []
    for part in properties:
        if part.length_dtype is None:
            fields.append((part.name, part.dtype))
        else:
            (length,) = np.frombuffer(body, part.length_dtype, 1, offset + np.dtype(fields).itemsize)
            fields += [(f"{part.name} length", part.length_dtype), (part.name, part.dtype, (int(length),))]
    return np.dtype(fields)
