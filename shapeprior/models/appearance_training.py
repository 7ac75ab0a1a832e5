"""Learns a model's appearance from the specimens that have images."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import SimpleITK as sitk

from shapeprior.appearance import regions
from shapeprior.appearance.appearance import Appearance
from shapeprior.appearance.examples import LabelledScan
from shapeprior.appearance.intensities import Preprocessing, Survey
from shapeprior.appearance.learning import Lessons, working_spacing
from shapeprior.appearance.locator import Locator
from shapeprior.errors import InputError
from shapeprior.imaging.distances import equivalent_radius
from shapeprior.imaging.geometry import corners_of
from shapeprior.imaging.grids import MIRROR, cropped_image, mirrored_image
from shapeprior.imaging.masks import volume_ml
from shapeprior.models.finding import ENOUGH_SUPPORT, is_pair, is_roomy
from shapeprior.models.screening import Specimen
from shapeprior.progress import Reporter

BEYOND_CROPS = 0.55  # a crop's edges help to place its organ, so whole scans get about this share of its support
WITNESSES = 8  # training scans that are kept whole, to see what the trained locator makes of them


@dataclass(frozen=True)
class Pairing:
    """What the training scans show of a second side."""

    possible: bool  # the organ has a handedness, and no scan rules out a twin
    side: str | None  # set if an unlabelled twin was seen


@dataclass(frozen=True)
class Witness:
    specimen: Specimen
    overview: LabelledScan
    detail: LabelledScan


@dataclass(frozen=True)
class Scans:
    """The training images, read and checked."""

    preprocessing: Preprocessing
    lessons: Lessons
    witnesses: list[Witness]
    levels: tuple[float, float]
    spread: float

    @classmethod
    def read(cls, specimens: Sequence[Specimen], upright: bool, seed: int, report: Reporter) -> Scans:
        surveys, voxel_sizes = [], []
        for number, specimen in enumerate(specimens):
            report(0.3 * number / len(specimens), "Reading the scans")
            image = _image_of(specimen)
            survey = Survey.of(image, specimen.shape.mask)
            if survey is None:
                raise InputError(f"The image of {specimen.shape.name} is blank where its label lies.")
            surveys.append(survey)
            voxel_sizes.append(min(image.GetSpacing()))
        radius = equivalent_radius(1000 * float(np.median([volume_ml(one.shape.mask) for one in specimens])))
        preprocessing = Preprocessing.learn(surveys, working_spacing(radius, voxel_sizes))
        for specimen, survey in zip(specimens, surveys, strict=True):
            if not preprocessing.suits(survey):
                raise InputError(
                    f"The image of {specimen.shape.name} runs from {survey.lowest:.4g} to {survey.highest:.4g}, "
                    "while the others are in Hounsfield units. Correct it or leave it out."
                )

        lessons = Lessons(radius, preprocessing.spacing, preprocessing.window is not None, upright, seed)
        witnesses, levels, spreads = [], [], []
        for number, specimen in enumerate(specimens):
            report(0.3 + 0.7 * number / len(specimens), "Preparing the scans")
            overview, labelled = _prepared(specimen, preprocessing, lessons)
            lessons.add(overview, labelled)
            if number % -(-len(specimens) // WITNESSES) == 0:
                witnesses.append(Witness(specimen, overview.near_organ(12 * radius), labelled.near_organ(radius)))
            organ = regions.Gaussian.of_most(labelled.intensities)
            levels.append(organ.mean)
            spreads.append(organ.deviation / regions.contrast(labelled.near_organ(0).scan.values.array))
        return cls(preprocessing, lessons, witnesses, (min(levels), max(levels)), float(np.median(spreads)))

    def learn(self, effort: float, report: Reporter) -> tuple[Appearance, Pairing]:
        locator = self.lessons.locator(effort, report.part(0, 0.25))
        support = float(np.median([_support(locator, witness.overview) for witness in self.witnesses]))
        if support < 0.05:
            raise InputError(
                "The organ could not be found again in the training scans themselves. "
                "Check that each label belongs to its image, or raise the effort."
            )
        pairing = self._pairing(locator, support)
        if self._are_crops:
            support *= BEYOND_CROPS
        judge = self.lessons.judge(effort, report.part(0.25, 1))
        return Appearance(self.preprocessing, locator, judge, support, self.levels, self.spread), pairing

    @property
    def _are_crops(self) -> bool:
        return not self.lessons.large and all(witness.overview.is_crop for witness in self.witnesses)

    def _pairing(self, locator: Locator, support: float) -> Pairing:
        sides, symmetric = [], []
        overviews = [witness.overview for witness in self.witnesses]
        for labelled in overviews:
            for sighting in locator.sight(labelled.scan.mirrored(), count=1):
                twin, centre = sighting.centre * MIRROR, labelled.centre
                if sighting.support > ENOUGH_SUPPORT * support and is_pair(centre, twin, locator.radius):
                    sides.append("left" if centre[0] > twin[0] else "right")
                symmetric.append(sighting.support > 0.75 * support and np.linalg.norm(twin - centre) < locator.radius)
        if len(sides) > len(self.witnesses) / 2:
            return Pairing(True, max(sorted(set(sides)), key=sides.count))
        return Pairing(self._are_crops and int(sum(symmetric)) <= len(self.witnesses) / 2, None)


def _image_of(specimen: Specimen) -> sitk.Image:
    image = specimen.case.read_image()
    return mirrored_image(image) if specimen.mirrored else image


def _prepared(specimen: Specimen, fine: Preprocessing, lessons: Lessons) -> tuple[LabelledScan, LabelledScan]:
    """The whole scan, and the scan at full resolution: the same, unless that would be very large."""
    image, mask = _image_of(specimen), specimen.shape.mask
    if not is_roomy(image, fine):
        whole = LabelledScan.of(fine(image), mask, lessons.margin)
        return whole, whole
    box = corners_of(mask)
    around = cropped_image(image, box.min(0) - lessons.context, box.max(0) + lessons.context)
    detail = LabelledScan.of(fine(around), mask, lessons.margin)
    return LabelledScan(replace(fine, spacing=lessons.coarse_spacing)(image), detail.organ), detail


def _support(locator: Locator, labelled: LabelledScan) -> float:
    sightings = locator.sight(labelled.scan, labelled.centre, count=1)
    return sightings[0].support if sightings else 0.0
