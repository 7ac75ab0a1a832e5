"""Nodes as plain arrays, in LPS: all that the worker, which has no scene, ever sees of them."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Voxels:
    """An image on a rectangular grid.

    Without `warp`, `array` is that image. With it, the image is still to be resampled from `array`: `warp` holds
    the (i, j, k) in `array` of each point of a coarse lattice that spans the grid from corner to corner.
    """

    array: np.ndarray  # [k, j, i]
    ijk_to_lps: np.ndarray
    size: tuple[int, ...]  # i, j, k
    warp: np.ndarray | None = None  # [k, j, i, 3]


@dataclass(frozen=True)
class Mesh:
    points: np.ndarray  # (n, 3)
    triangles: np.ndarray  # (m, 3)


@dataclass(frozen=True)
class Outline:
    """One segment of a result."""

    mask: np.ndarray  # [k, j, i], the box around the organ
    corner: tuple[int, ...]  # the (i, j, k) of that box in the scan
    surface: Mesh
    side: str | None
    quality: float
    partial: bool
