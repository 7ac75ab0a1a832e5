"""What the image says, in the form in which both methods take it, and what they give back."""

from dataclasses import dataclass

import numpy as np

from shapeprior.appearance.intensities import Scan
from shapeprior.imaging.grids import Volume

ENERGIES = ("region", "edge", "learned")


@dataclass(frozen=True)
class Evidence:
    """For each voxel, log p(inside) - log p(outside), and whether the scan shows that voxel at all."""

    log_odds: Volume
    seen: Volume

    @classmethod
    def within(cls, log_odds: Volume, scan: Scan) -> "Evidence":
        return cls(log_odds, log_odds.holding(scan.seen.on(log_odds, fill=0.0).array > 0.5))


@dataclass(frozen=True)
class Outline:
    """Both fields are positive inside."""

    settled: Volume  # the boundary after it has settled on the evidence
    shape: Volume  # the fitted member of the shape space, in millimetres
    evidence: Evidence
