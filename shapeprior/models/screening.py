"""Looks over a training set before it can spoil a model: other units, other organs, the other side."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import SimpleITK as sitk

from shapeprior.balls.alignment import register, register_from
from shapeprior.balls.target import Target
from shapeprior.errors import InputError
from shapeprior.imaging.cases import Case
from shapeprior.imaging.distances import Shape, equivalent_radius
from shapeprior.imaging.grids import mirrored_image
from shapeprior.imaging.masks import crop_mask, volume_ml
from shapeprior.models.finding import is_pair
from shapeprior.progress import Reporter

FEWEST_SHAPES = 3
FEWEST_VOXELS = 20
SIZE_RATIO = 6.0
_REFLECTED = np.array([-1, 1, 1, 1])


@dataclass(frozen=True)
class Specimen:
    """One organ of a case. If `mirrored`, so is its shape, and so must its image be."""

    case: Case
    shape: Shape
    mirrored: bool = False
    whole: bool = True

    def in_mirror(self) -> Specimen:
        return replace(self, shape=Shape(self.shape.name, mirrored_image(self.shape.mask)), mirrored=not self.mirrored)


@dataclass(frozen=True)
class Screened:
    specimens: list[Specimen]
    upright: bool  # most lie in about one orientation
    paired: bool  # both sides occur
    side: str | None  # of the shapes as they now are, where the labels show it
    notes: list[str]

    @property
    def shapes(self) -> list[Shape]:
        return [specimen.shape for specimen in self.specimens if specimen.whole]


def screen(cases: Sequence[Case], paired: bool | None, report: Reporter) -> Screened:
    split = [_organs(case, paired is not False) for case in cases]
    specimens = [specimen for organs in split for specimen in organs]
    if len(specimens) < FEWEST_SHAPES:
        names = ", ".join(case.name for case in cases)
        raise InputError(f"Training needs at least {FEWEST_SHAPES} shapes, and there are {len(specimens)}: {names}.")
    _check_pieces([specimen.shape for specimen in specimens])
    _check_sizes([specimen.shape for specimen in specimens])

    notes = []
    whole = [not (specimen.case.cut and _has_cut_face(specimen.shape.mask)) for specimen in specimens]
    if FEWEST_SHAPES <= sum(whole) < len(whole) and np.mean(whole) >= 0.5:
        specimens = [replace(one, whole=is_whole) for one, is_whole in zip(specimens, whole, strict=True)]
        cut = ", ".join(one.shape.name for one in specimens if not one.whole)
        notes.append(f"Cut off by the edge of the scan, so not used for the shape: {cut}.")

    reflected, upright = _check_likeness(specimens, report)
    names = ", ".join(one.shape.name for one, flip in zip(specimens, reflected, strict=True) if flip)
    if names and paired is False:
        raise InputError(f"These are mirror images of the other cases: {names}. Check their headers.")
    if names:
        notes.append(f"Mirror images of the other cases, so mirrored back: {names}.")
    specimens = [one.in_mirror() if flip else one for one, flip in zip(specimens, reflected, strict=True)]
    has_pairs = any(len(organs) == 2 for organs in split)
    return Screened(
        specimens,
        upright,
        has_pairs or sum(reflected) >= max(2, len(specimens) / 5),
        "left" if has_pairs else None,
        notes,
    )


def _organs(case: Case, may_be_paired: bool) -> list[Specimen]:
    """A label that holds both sides of a pair gives two specimens, both as left ones."""
    pieces, statistics = sitk.ConnectedComponent(case.mask, True), sitk.LabelShapeStatisticsImageFilter()
    statistics.ComputePerimeterOff()
    statistics.Execute(pieces)
    if may_be_paired and statistics.GetNumberOfLabels() == 2:
        right, left = sorted(statistics.GetLabels(), key=lambda piece: statistics.GetCentroid(piece)[0])
        centres = [np.array(statistics.GetCentroid(piece)) for piece in (left, right)]
        if is_pair(centres[0], centres[1], 1.5 * statistics.GetEquivalentSphericalRadius(left)):
            return [
                Specimen(case, Shape(f"{case.name} (left)", crop_mask(pieces == left, 4))),
                Specimen(case, Shape(f"{case.name} (right)", crop_mask(pieces == right, 4))).in_mirror(),
            ]
    return [Specimen(case, Shape(case.name, case.mask))]


def _check_pieces(shapes: Sequence[Shape]) -> None:
    broken = [one.name for one in shapes if sitk.GetArrayFromImage(sitk.ConnectedComponent(one.mask, True)).max() > 1]
    if len(broken) > len(shapes) / 2:
        raise InputError(
            f"Most labels, such as {broken[0]}, are in several pieces that are not a left and a right side. "
            "A model outlines one piece, so train one for each."
        )


def _check_sizes(shapes: Sequence[Shape]) -> None:
    volumes = np.array([volume_ml(shape.mask) for shape in shapes])
    usual = np.median(volumes)
    for shape, volume in zip(shapes, volumes, strict=True):
        voxels = np.count_nonzero(sitk.GetArrayViewFromImage(shape.mask))
        if voxels < FEWEST_VOXELS:
            raise InputError(f"{shape.name} has only {voxels} voxels, too few to learn a shape from.")
        if not 1 / SIZE_RATIO < volume / usual < SIZE_RATIO:
            raise InputError(
                f"{shape.name} holds {volume:.4g} ml, where a usual case holds {usual:.4g} ml. "
                "It is in other units, or of another organ. Correct it or leave it out."
            )


def _has_cut_face(mask: sitk.Image) -> bool:
    voxels = sitk.GetArrayViewFromImage(mask)
    section = np.pi * equivalent_radius(1000 * volume_ml(mask)) ** 2
    for axis, step in enumerate(mask.GetSpacing()[::-1]):
        counts = np.trim_zeros(np.count_nonzero(np.moveaxis(voxels, axis, 0), axis=(1, 2)))
        if max(counts[0], counts[-1]) * np.prod(mask.GetSpacing()) / step > 0.3 * section:
            return True
    return False


def _check_likeness(specimens: Sequence[Specimen], report: Reporter) -> tuple[list[bool], bool]:
    """Which specimens are mirror images of most, and whether most lie alike. Raises for one of another shape."""
    sketches = []
    for number, specimen in enumerate(specimens):
        report(0.5 * number / len(specimens), "Checking the cases")
        sketches.append(Target.of(specimen.shape.mask).sketch)
    spreads = np.log([np.linalg.eigvalsh(np.cov(sketch[:, :3].T)) + np.mean(sketch[:, 3]) ** 2 for sketch in sketches])
    typical = sketches[int(np.abs(spreads - np.median(spreads, 0)).sum(1).argmin())]

    fits, turns = [], []
    for number, sketch in enumerate(sketches):
        report(0.5 + 0.5 * number / len(specimens), "Checking the cases")
        as_it_lies, in_mirror = (register_from(one, typical, np.eye(3)) for one in (sketch, sketch * _REFLECTED))
        at_best = register(sketch, typical)
        fits.append((as_it_lies[1], in_mirror[1], at_best[1]))
        turns.append((in_mirror if in_mirror[1] < 0.65 * as_it_lies[1] else at_best)[0].degrees)
    direct, mirror, turned = np.transpose(fits)
    upright = bool(np.mean(np.array(turns) < 40) > 0.6)
    # A shape in an unrelated pose may happen to fit the mirror better, but a turn then fits it as well.
    reflected = ((mirror < 0.65 * direct) & (mirror < (1.2 if upright else 0.7) * turned)).tolist()
    mismatches = np.minimum(turned, mirror)
    for specimen, mismatch in zip(specimens, mismatches, strict=True):
        if specimen.whole and mismatch > max(0.04, 2.5 * np.median(mismatches)):
            raise InputError(
                f"{specimen.shape.name} is {mismatch / np.median(mismatches):.1f} times as unlike the other shapes as "
                "they are unlike each other. It may be another organ. Correct it or leave it out."
            )
    minority = reflected if np.mean(reflected) <= 0.5 else [not flip for flip in reflected]
    return minority, upright
