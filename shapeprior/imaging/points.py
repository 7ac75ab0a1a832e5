"""Points: reading Slicer's lists, and naming a position for a person."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np


def read_points(path: str | Path) -> np.ndarray:
    markup = json.loads(Path(path).read_bytes())["markups"][0]
    points = np.array([point["position"] for point in markup["controlPoints"]], dtype=float)
    return points * (-1, -1, 1) if markup.get("coordinateSystem") == "RAS" else points


def describe_point(lps: Sequence[float] | np.ndarray) -> str:
    """Such as "R 12.0 A 3.5 S 40.1", which means the same in LPS and RAS."""
    return " ".join(f"{ends[int(mm >= 0)]} {abs(mm):.1f}" for ends, mm in zip(("RL", "AP", "IS"), lps, strict=True))
