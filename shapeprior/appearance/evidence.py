"""What the image says, in the form in which both methods take it, and what they give back."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shapeprior.appearance.preprocessing import PreparedScan
from shapeprior.geometry.components import largest_component
from shapeprior.geometry.volume import Volume


@dataclass(frozen=True)
class Evidence:
    """For each voxel, log p(inside) - log p(outside), and whether the scan shows that voxel at all."""

    log_odds: Volume
    valid: Volume

    @classmethod
    def within(cls, log_odds: Volume, scan: PreparedScan) -> Evidence:
        """With a rim of unseen voxels wherever the box ends with the scan, so that an outline can run on there."""
        rim = 3 * log_odds.spacing
        seen = scan.valid.crop(log_odds.origin - rim, log_odds.far_corner + rim, fill=False)
        array = np.pad(log_odds.array, 3, mode="edge").astype(np.float32)
        return cls(seen.with_array(array), seen)

    @cached_property
    def largest_component(self) -> np.ndarray:
        """The classifier's own answer: its largest component."""
        return largest_component(self.log_odds.array > 0)
