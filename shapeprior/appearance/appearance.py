"""All that a model knows of how its organ looks."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from shapeprior.appearance.detector import Detector
from shapeprior.appearance.evidence import Evidence
from shapeprior.appearance.preprocessing import PreparedScan, Preprocessing
from shapeprior.appearance.segmenter import Segmenter


@dataclass(frozen=True)
class Appearance:
    preprocessing: Preprocessing
    detector: Detector
    segmenter: Segmenter
    usual_score: float  # what the detector can be expected to give a usual scan
    levels: tuple[float, float]  # the range of the organ's median intensity
    spread: float  # of the organ's intensities, relative to the contrast around it

    def evidence(self, scan: PreparedScan, centre: np.ndarray) -> Evidence:
        """For the organ that was detected at `centre`."""
        return Evidence.within(self.segmenter.evidence(scan, self.detector.rough_evidence(scan, centre), centre), scan)
