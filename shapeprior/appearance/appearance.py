"""The trained parts that turn a scan into evidence."""

from dataclasses import dataclass

import numpy as np

from shapeprior.appearance.detector import Detector
from shapeprior.appearance.evidence import Evidence
from shapeprior.appearance.preprocessing import PreparedScan, Preprocessing
from shapeprior.appearance.segmenter import Segmenter


@dataclass(frozen=True)
class Appearance:
    """All that a model has learned from its training images.

    Attributes
    ----------
    preprocessing : Preprocessing
    detector : Detector
    segmenter : Segmenter
    usual_score : float
        The `Detection.score` to be expected of a scan like the training scans.
    levels : (float, float)
        The lowest and the highest median intensity of the organ in the training scans, in working intensities.
    spread : float
        The standard deviation of the organ's intensities, divided by `regions.contrast` around it.
    """

    preprocessing: Preprocessing
    detector: Detector
    segmenter: Segmenter
    usual_score: float
    levels: tuple[float, float]
    spread: float

    def evidence(self, scan: PreparedScan, centre: np.ndarray) -> Evidence:
        """The evidence for the organ that was detected at `centre`, in LPS mm, in a box around it."""
        return Evidence.within(self.segmenter.evidence(scan, self.detector.rough_evidence(scan, centre), centre), scan)
