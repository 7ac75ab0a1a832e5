"""All that a model knows of how its organ looks."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from shapeprior.appearance.evidence import Evidence
from shapeprior.appearance.intensities import Preprocessing, Scan
from shapeprior.appearance.judge import Judge
from shapeprior.appearance.locator import Locator


@dataclass(frozen=True)
class Appearance:
    preprocessing: Preprocessing
    locator: Locator
    judge: Judge
    support: float  # what the locator can be expected to give a usual scan
    levels: tuple[float, float]  # the range of the organ's median intensity
    spread: float  # of the organ's intensities, relative to the contrast around it

    def __post_init__(self) -> None:
        locator = self.locator
        if {network.widths for network in locator.networks} != {locator.widths}:
            raise ValueError("a network does not match its stencil")
        if not locator.radius / 100 < self.preprocessing.spacing <= locator.stencil.spacing < locator.radius:
            raise ValueError("the voxels do not match the organ's size")
        if self.locator.voters.shape[1:] != (3,) or not min(self.support, self.locator.voting_volume) > 0:
            raise ValueError("the locator is incomplete")

    def evidence(self, scan: Scan, centre: np.ndarray) -> Evidence:
        """For the organ that was sighted at `centre`."""
        return Evidence.within(self.judge.evidence(scan, self.locator.rough_evidence(scan, centre), centre), scan)
