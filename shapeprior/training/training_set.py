"""Reads the training scans, and learns the organ's appearance from them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from shapeprior.appearance import regions
from shapeprior.appearance.appearance import Appearance
from shapeprior.appearance.detector import LEAST_SCORE, Detector, are_side_by_side
from shapeprior.appearance.examples import LabelledScan
from shapeprior.appearance.preprocessing import IntensityStats, Preprocessing
from shapeprior.appearance.trainer import Trainer
from shapeprior.errors import InputError
from shapeprior.geometry.affines import MIRROR
from shapeprior.geometry.grids import corners_of, cropped_image
from shapeprior.geometry.masks import volume_ml
from shapeprior.geometry.voxels import equivalent_radius
from shapeprior.priors.shapes import TrainingShape
from shapeprior.progress import Reporter
from shapeprior.training.screening import TrainingCase

CALIBRATION_CASES = 8  # enough for a median, and few enough to hold in memory
_CALIBRATION_REACH = 12  # organ radii of each that are kept, so that a twin on the other side is among them
_SCORE_BEYOND_CROPS = 0.55  # a crop's edges help to place its organ, so whole scans get about this share of its score
_LEAST_TRAINING_SCORE = 0.05  # below it the detector has learned nothing
_SYMMETRIC_SCORE = 0.75  # of the usual score, if the organ's mirror image gets it


@dataclass(frozen=True)
class Pairing:
    """What the training scans show of a second side."""

    possible: bool  # the organ differs from its mirror image, and no scan rules out a twin
    side: str | None  # the labelled one, if an unlabelled twin was seen


@dataclass(frozen=True)
class CalibrationCase:
    """A training scan that is kept, to see what the trained parts make of it."""

    shape: TrainingShape
    overview: LabelledScan  # wide, and coarse if the scan is large
    detail: LabelledScan  # around the organ, on the working grid


@dataclass(frozen=True)
class TrainingSet:
    """The training scans, read and checked."""

    preprocessing: Preprocessing
    trainer: Trainer
    calibration: list[CalibrationCase]
    levels: tuple[float, float]  # as in Appearance
    spread: float

    @classmethod
    def read(cls, cases: Sequence[TrainingCase], upright: bool, seed: int, reporter: Reporter) -> TrainingSet:
        """Each scan is read twice, first to choose the preprocessing, so that only one is in memory at a time."""
        radius = equivalent_radius(1000 * float(np.median([volume_ml(case.shape.mask) for case in cases])))
        preprocessing = _choose_preprocessing(cases, radius, reporter.part(0, 0.3))
        trainer = Trainer(radius, preprocessing.spacing, preprocessing.window is not None, upright, seed)

        calibration, levels, spreads = [], [], []
        for number, case in enumerate(reporter.part(0.3, 1).each(cases, "Preparing the scans")):
            overview, detail = _prepare(case, preprocessing, trainer)
            trainer.add(overview, detail)
            if number % math.ceil(len(cases) / CALIBRATION_CASES) == 0:
                kept = overview.near_organ(_CALIBRATION_REACH * radius), detail.near_organ(radius)
                calibration.append(CalibrationCase(case.shape, *kept))
            organ = regions.Gaussian.of_most(detail.intensities)
            levels.append(organ.mean)
            spreads.append(organ.deviation / regions.contrast(detail.near_organ(0).scan.values.array))
        return cls(preprocessing, trainer, calibration, (min(levels), max(levels)), float(np.median(spreads)))

    def learn_appearance(self, effort: float, reporter: Reporter) -> tuple[Appearance, Pairing]:
        """Train the detector, calibrate its score, and train the segmenter."""
        detector = self.trainer.train_detector(effort, reporter.part(0, 0.25))
        score = float(np.median([_score_at_label(detector, case.overview) for case in self.calibration]))
        if score < _LEAST_TRAINING_SCORE:
            raise InputError(
                "The organ could not be found again in the training scans themselves. "
                "Check that each label belongs to its image, or raise the effort."
            )
        pairing = self._pairing(detector, score)
        usual_score = score * _SCORE_BEYOND_CROPS if self._are_crops else score
        segmenter = self.trainer.train_segmenter(effort, reporter.part(0.25, 1))
        return Appearance(self.preprocessing, detector, segmenter, usual_score, self.levels, self.spread), pairing

    @property
    def _are_crops(self) -> bool:
        return not self.trainer.large and all(case.overview.is_crop for case in self.calibration)

    def _pairing(self, detector: Detector, usual_score: float) -> Pairing:
        """Look for the organ in each scan's mirror image: beside the label it is a twin, and on it a symmetry."""
        sides, symmetric = [], 0
        for case in self.calibration:
            centre = case.overview.centre
            for found in detector.detect(case.overview.scan.mirrored(), count=1):
                twin = found.centre * MIRROR
                if found.score > LEAST_SCORE * usual_score and are_side_by_side(centre, twin, detector.half_width):
                    sides.append("left" if centre[0] > twin[0] else "right")
                if found.score > _SYMMETRIC_SCORE * usual_score and np.linalg.norm(twin - centre) < detector.radius:
                    symmetric += 1
        if len(sides) > len(self.calibration) / 2:
            return Pairing(True, max(("left", "right"), key=sides.count))
        return Pairing(self._are_crops and symmetric <= len(self.calibration) / 2, None)


def _choose_preprocessing(cases: Sequence[TrainingCase], radius: float, reporter: Reporter) -> Preprocessing:
    statistics, voxel_sizes = [], []
    for case in reporter.each(cases, "Reading the scans"):
        image = case.read_image()
        found = IntensityStats.of(image, case.shape.mask)
        if found is None:
            raise InputError(f"The image of {case.shape.name} is blank where its label lies.")
        statistics.append(found)
        voxel_sizes.append(min(image.GetSpacing()))

    preprocessing = Preprocessing.learn(statistics, Preprocessing.spacing_for(radius, float(np.median(voxel_sizes))))
    for case, own in zip(cases, statistics, strict=True):
        if not preprocessing.suits(own):
            raise InputError(
                f"The image of {case.shape.name} runs from {own.lowest:.4g} to {own.highest:.4g}, "
                "while the others are in Hounsfield units. Correct it or leave it out."
            )
    return preprocessing


def _prepare(case: TrainingCase, fine: Preprocessing, trainer: Trainer) -> tuple[LabelledScan, LabelledScan]:
    """The whole scan, and the scan on the working grid. They are the same, unless that would be very large."""
    image, mask = case.read_image(), case.shape.mask
    if not fine.needs_coarse_search(image):
        whole = LabelledScan.of(fine(image), mask, trainer.margin)
        return whole, whole
    box = corners_of(mask)
    around = cropped_image(image, box.min(0) - trainer.context, box.max(0) + trainer.context)
    detail = LabelledScan.of(fine(around), mask, trainer.margin)
    return LabelledScan(replace(fine, spacing=trainer.coarse_spacing)(image), detail.organ), detail


def _score_at_label(detector: Detector, labelled: LabelledScan) -> float:
    return max((found.score for found in detector.detect(labelled.scan, labelled.centre, count=1)), default=0.0)
