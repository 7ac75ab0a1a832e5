"""Checks a training set for cases that would spoil a model: other units, another organ, the other side."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import SimpleITK as sitk

from shapeprior.appearance.detector import are_side_by_side
from shapeprior.datasets.cases import MARGIN, Case
from shapeprior.errors import InputError
from shapeprior.geometry.affines import MIRROR, transform_points
from shapeprior.geometry.grids import index_to_lps, mirrored_image
from shapeprior.geometry.masks import count_voxels, crop_mask, split_mask, volume_ml
from shapeprior.geometry.voxels import equivalent_radius, indices_where
from shapeprior.priors.registration import register, register_from
from shapeprior.priors.shapes import TrainingShape, interior_balls_of, most_typical
from shapeprior.progress import Reporter

FEWEST_SHAPES = 3  # two leave nothing from which to tell how a new shape will differ
_FEWEST_VOXELS = 20
_SIZE_RATIO = 6.0  # to the median volume. Disease stays within it, and a slip of the units does not
_CUT_FACE = 0.3  # of the organ's cross-section: a rounded end that only touches the scan's edge has less
# Mismatches are those of `priors.registration`: mean squared distances, relative to the shape's size.
_CLEARLY_LESS = 0.65  # one mismatch over another, where noise alone would not explain it
_USUAL_MISMATCH = 0.04  # what two shapes of one organ may always have
_OUTLIER_RATIO = 2.5  # to the median mismatch
_UPRIGHT_DEGREES = 40  # the pose of an organ in patients who lie alike, with the registration's own error
_UPRIGHT_SHARE = 0.6  # of the cases


@dataclass(frozen=True)
class TrainingCase:
    """One organ of a case. A label that holds both sides of a pair gives two."""

    source: Case
    shape: TrainingShape
    mirrored: bool = False  # the shape has been reflected, so its image must be too
    whole: bool = True  # false if the scan cuts it off, so that it teaches appearance alone

    def in_mirror(self) -> TrainingCase:
        shape = TrainingShape(self.shape.name, mirrored_image(self.shape.mask))
        return replace(self, shape=shape, mirrored=not self.mirrored)

    def read_image(self) -> sitk.Image:
        image = self.source.read_image()
        return mirrored_image(image) if self.mirrored else image


@dataclass(frozen=True)
class Screened:
    """The cases to train on, all showing the same side."""

    cases: list[TrainingCase]
    upright: bool  # most lie in about one orientation
    paired: bool  # both sides occurred
    side: str | None  # the one that they now show, where the labels prove it
    notes: list[str]

    @property
    def shapes(self) -> list[TrainingShape]:
        return [case.shape for case in self.cases if case.whole]


def screen(sources: Sequence[Case], paired: bool | None, reporter: Reporter) -> Screened:
    """Split pairs, mirror the other side, set cut-off shapes aside, and raise InputError for a case that is unlike."""
    cases = [case for source in sources for case in _split_sides(source, paired is not False)]
    has_pairs = len(cases) > len(sources)
    if len(cases) < FEWEST_SHAPES:
        names = ", ".join(source.name for source in sources)
        raise InputError(f"Training needs at least {FEWEST_SHAPES} shapes, and there are {len(cases)}: {names}.")
    _check_masks([case.shape for case in cases])

    notes = []
    whole = [not (case.source.cut and _has_cut_face(case.shape.mask)) for case in cases]
    if max(FEWEST_SHAPES, len(cases) / 2) <= sum(whole) < len(cases):  # if most are cut, that is the protocol
        cases = [replace(case, whole=is_whole) for case, is_whole in zip(cases, whole, strict=True)]
        names = ", ".join(case.shape.name for case in cases if not case.whole)
        notes.append(f"Cut off by the edge of the scan, so not used for the shape: {names}.")

    reflected, upright = _compare_shapes(cases, reporter)
    if names := ", ".join(case.shape.name for case, flip in zip(cases, reflected, strict=True) if flip):
        if paired is False:
            raise InputError(f"These are mirror images of the other cases: {names}. Check their headers.")
        notes.append(f"Mirror images of the other cases, so mirrored back: {names}.")
    cases = [case.in_mirror() if flip else case for case, flip in zip(cases, reflected, strict=True)]
    # A few mirror images are wrong headers. A fifth of the cases are the other side.
    both_sides_occur = has_pairs or sum(reflected) >= max(2, len(cases) / 5)
    return Screened(cases, upright, both_sides_occur, "left" if has_pairs else None, notes)


def _split_sides(source: Case, may_be_paired: bool) -> list[TrainingCase]:
    """A label that holds both sides of a pair gives two cases, both as left ones."""
    parts = split_mask(source.mask)
    if may_be_paired and len(parts) == 2:
        right, left = sorted(parts, key=lambda part: _centroid(part)[0])
        # The larger radius keeps the halves of one organ from passing for a pair.
        if are_side_by_side(_centroid(left), _centroid(right), 1.5 * equivalent_radius(1000 * volume_ml(left))):
            return [
                TrainingCase(source, TrainingShape(f"{source.name} (left)", crop_mask(left, MARGIN))),
                TrainingCase(source, TrainingShape(f"{source.name} (right)", crop_mask(right, MARGIN))).in_mirror(),
            ]
    return [TrainingCase(source, TrainingShape(source.name, source.mask))]


def _centroid(mask: sitk.Image) -> np.ndarray:
    return transform_points(index_to_lps(mask), indices_where(sitk.GetArrayViewFromImage(mask)).mean(0)[::-1])


def _check_masks(shapes: Sequence[TrainingShape]) -> None:
    broken = [shape.name for shape in shapes if len(split_mask(shape.mask)) > 1]
    if len(broken) > len(shapes) / 2:
        raise InputError(
            f"Most labels, such as {broken[0]}, are in several pieces that are not a left and a right side. "
            "A model outlines one piece, so train one for each."
        )
    usual_ml = np.median([volume_ml(shape.mask) for shape in shapes])
    for shape in shapes:
        if count_voxels(shape.mask) < _FEWEST_VOXELS:
            raise InputError(f"{shape.name} has only {count_voxels(shape.mask)} voxels, too few to learn a shape from.")
        if not 1 / _SIZE_RATIO < volume_ml(shape.mask) / usual_ml < _SIZE_RATIO:
            raise InputError(
                f"{shape.name} holds {volume_ml(shape.mask):.4g} ml, where a usual case holds {usual_ml:.4g} ml. "
                "It is in other units, or of another organ. Correct it or leave it out."
            )


def _has_cut_face(mask: sitk.Image) -> bool:
    voxels = sitk.GetArrayViewFromImage(mask)
    section = np.pi * equivalent_radius(1000 * volume_ml(mask)) ** 2
    for axis, step in enumerate(mask.GetSpacing()[::-1]):
        counts = np.trim_zeros(np.count_nonzero(np.moveaxis(voxels, axis, 0), axis=(1, 2)))
        if max(counts[0], counts[-1]) * np.prod(mask.GetSpacing()) / step > _CUT_FACE * section:
            return True
    return False


def _compare_shapes(cases: Sequence[TrainingCase], reporter: Reporter) -> tuple[list[bool], bool]:
    """Which cases are mirror images of most, and whether most lie alike. Raises InputError for another organ."""
    samples = [interior_balls_of(case.shape.mask) for case in reporter.part(0, 0.5).each(cases, "Checking the cases")]
    spreads = [np.linalg.eigvalsh(np.cov(balls[:, :3].T)) + np.mean(balls[:, 3]) ** 2 for balls in samples]
    typical = samples[most_typical(np.log(spreads))]

    rows = []
    for balls in reporter.part(0.5, 1).each(samples, "Checking the cases"):
        _, direct = register_from(balls, typical, np.eye(3))
        mirror_pose, mirror = register_from(balls * [*MIRROR, 1], typical, np.eye(3))
        best_pose, turned = register(balls, typical)
        rows.append((direct, mirror, turned, (mirror_pose if mirror < _CLEARLY_LESS * direct else best_pose).degrees))
    direct_mismatch, mirror_mismatch, turned_mismatch, degrees = np.transpose(rows)

    mismatches = np.minimum(turned_mismatch, mirror_mismatch)
    for case, mismatch in zip(cases, mismatches, strict=True):
        if case.whole and mismatch > max(_USUAL_MISMATCH, _OUTLIER_RATIO * np.median(mismatches)):
            raise InputError(
                f"{case.shape.name} is {mismatch / np.median(mismatches):.1f} times as unlike the other shapes as "
                "they are unlike each other. It may be another organ. Correct it or leave it out."
            )

    upright = bool(np.mean(degrees < _UPRIGHT_DEGREES) > _UPRIGHT_SHARE)
    # A shape in an unrelated pose may happen to fit the mirror better, but a turn then fits it as well. Among
    # upright cases a mirror image is the likelier, so it need only be about as good as the best turn.
    beats_a_turn = mirror_mismatch < (1.2 if upright else 0.7) * turned_mismatch
    reflected = (mirror_mismatch < _CLEARLY_LESS * direct_mismatch) & beats_a_turn
    return (reflected if reflected.mean() <= 0.5 else ~reflected).tolist(), upright
