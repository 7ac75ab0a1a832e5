"""What the image says, in the form in which both methods take it, and what they give back."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shapeprior.appearance.intensities import Scan
from shapeprior.imaging.distances import largest_piece
from shapeprior.imaging.grids import Volume

ENERGIES = ("region", "edge", "learned")


@dataclass(frozen=True)
class Evidence:
    """For each voxel, log p(inside) - log p(outside), and whether the scan shows that voxel at all."""

    log_odds: Volume
    seen: Volume

    @classmethod
    def within(cls, log_odds: Volume, scan: Scan) -> Evidence:
        """With a rim of unseen voxels wherever the box ends with the scan, so that an outline can run on there."""
        rim = 3 * log_odds.spacing
        seen = scan.seen.window(log_odds.origin - rim, log_odds.far_corner + rim, fill=False)
        array = np.pad(log_odds.array, 3, mode="edge").astype(np.float32)
        return cls(seen.holding(array), seen)

    @cached_property
    def main_piece(self) -> np.ndarray:
        """The classifier's own answer: its largest component."""
        return largest_piece(self.log_odds.array > 0)


@dataclass(frozen=True)
class Outline:
    """Both fields are positive inside."""

    settled: Volume  # the boundary after it has settled on the evidence
    shape: Volume  # the fitted member of the shape space, in millimetres
    evidence: Evidence
