"""Slicer's point lists."""

import csv
import json
import re
from pathlib import Path

import numpy as np

from shapeprior.errors import InputError
from shapeprior.geometry.affines import swap_ras_lps
from shapeprior.io.damage import reading
from shapeprior.io.frames import millimetres_per

# What a point in each space is multiplied by. Old files give the space as a number.
_TO_LPS = dict.fromkeys(("LPS", "1"), np.ones(3)) | dict.fromkeys(("RAS", "0"), swap_ras_lps(np.ones(3)))
_ERRORS = (ValueError, LookupError, TypeError, AttributeError, csv.Error)  # from a field that is missing or malformed


def read_named_points(path: str | Path) -> tuple[list[str], np.ndarray]:
    """The placed points of a .mrk.json or .fcsv file: their labels, and (n, 3) LPS millimetres."""
    path = Path(path)
    parse = {".json": _from_json, ".fcsv": _from_fcsv}.get(path.suffix.lower())
    if parse is None:
        raise InputError(f"{path} is not a Slicer point list. Use a .mrk.json or .fcsv file.")
    with reading(path, "a Slicer point list", _ERRORS):
        named = parse(path.read_text(encoding="utf-8-sig", errors="replace"), path)
        points = np.asarray_chkfinite([point for _, point in named]).reshape(len(named), 3)
    if not len(points):
        raise InputError(f"{path} holds no placed point.")
    return [name for name, _ in named], points


def _from_json(text: str, path: Path) -> list[tuple[str, np.ndarray]]:
    named = []
    for markup in json.loads(text).get("markups", ()):
        unit = markup.get("coordinateUnits", "mm")  # a name, or a code that starts with one
        scale = millimetres_per(unit if isinstance(unit, str) else unit[0], path)
        to_lps = _TO_LPS[markup.get("coordinateSystem", "LPS").upper()]
        named += [
            (str(point.get("label", "")), scale * to_lps * np.array(point["position"], dtype=float).reshape(3))
            for point in markup.get("controlPoints", ())
            if point.get("positionStatus", "defined") == "defined"
        ]
    return named


def _from_fcsv(text: str, path: Path) -> list[tuple[str, np.ndarray]]:
    declared = re.search(r"CoordinateSystem\s*=\s*(\w+)", text)
    to_lps = _TO_LPS[declared[1].upper() if declared else "RAS"]
    rows = csv.reader(line for line in text.splitlines() if line.strip(", ") and not line.lstrip('"').startswith("#"))
    return [("".join(row[11:12]), to_lps * np.array(row[1:4], dtype=float).reshape(3)) for row in rows]
