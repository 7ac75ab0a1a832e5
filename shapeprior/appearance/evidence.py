"""What a scan says about an organ, in the form in which every shape prior takes it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shapeprior.appearance.preprocessing import PreparedScan
from shapeprior.geometry.volume import Volume
from shapeprior.geometry.voxels import largest_component

_PADDING = 3  # voxels; where the scan cuts the organ off, its outline can run on into them


@dataclass(frozen=True)
class Evidence:
    """A classification of the voxels in a box around an organ.

    Attributes
    ----------
    log_odds : Volume
        For each voxel, log p(inside) - log p(outside), in natural logarithms.
    valid : Volume of bool
        On the same grid. False beyond the scan and where it is blanked; there `log_odds` must be ignored.
    """

    log_odds: Volume
    valid: Volume

    @classmethod
    def within(cls, log_odds: Volume, scan: PreparedScan) -> "Evidence":
        """Pad log-odds that lie on the scan's grid, and give them its valid mask."""
        margin = _PADDING * log_odds.spacing
        valid = scan.valid.crop(log_odds.origin - margin, log_odds.far_corner + margin, fill=False)
        return cls(valid.with_array(np.pad(log_odds.array, _PADDING, mode="edge").astype(np.float32)), valid)

    @cached_property
    def largest_component(self) -> np.ndarray:
        """The mask that the evidence gives without a shape prior."""
        return largest_component(self.log_odds.array > 0)
