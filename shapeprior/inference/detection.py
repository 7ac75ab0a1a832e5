"""Which organs a scan shows, and on which side.

A model holds one side of a paired organ. The other side is found in the scan's mirror image.
"""

from dataclasses import dataclass, replace

import numpy as np
import SimpleITK as sitk

from shapeprior.appearance.appearance import Appearance
from shapeprior.appearance.detector import LEAST_SCORE, Detector, are_side_by_side
from shapeprior.appearance.preprocessing import PreparedScan, Preprocessing, working_voxels
from shapeprior.errors import NotFoundError, Parameter
from shapeprior.formatting import describe_point
from shapeprior.geometry.affines import mirror_if
from shapeprior.geometry.grids import corners_of, cropped_image
from shapeprior.geometry.voxels import equivalent_radius
from shapeprior.model.card import Card
from shapeprior.model.trained import TrainedModel

_RIVAL_SCORE = 0.8  # of the best score: too close to choose between
_LEAST_VISIBLE = 0.2  # of the organ; the votes of less say little about its centre
_CLICK_REACH = 0.7  # organ radii by which a click may miss the voxels that vote
_SEARCH_REACH = 8  # organ radii around a click; enough for a long organ and the detector's context
_THICKEST_SLICE = 1.5  # organ radii, so that more than one slice cuts the organ
_MOST_SEARCHED = 40e6  # coarse voxels, beyond which a search would take minutes
_MOST_WITHOUT_DETECTOR = 8e6  # working voxels that the papers' own searches get through in seconds
_OPPOSITE = {"left": "right", "right": "left", None: None}


class AmbiguousError(NotFoundError):
    """Several structures look like the organ."""


@dataclass(frozen=True)
class Candidate:
    """An organ that was detected, and is still to be outlined.

    Attributes
    ----------
    scan : PreparedScan
    centre : ndarray (3,) or None
        In mm. It is None only for a model that has no detector, where the user gave no point either.
    mirrored : bool
        `scan` and `centre` are reflected in x = 0, so that the organ is the model's own side.
    side : {"left", "right", None}
    relative_score : float
        The detection score over that of the training scans.
    clicked : bool
        The user's point chose it.
    """

    scan: PreparedScan
    centre: np.ndarray | None
    mirrored: bool
    side: str | None
    relative_score: float
    clicked: bool

    @property
    def position(self) -> np.ndarray:
        """The centre in the patient, in LPS mm."""
        assert self.centre is not None
        return mirror_if(self.mirrored, self.centre)


def detect_organs(model: TrainedModel, image: sitk.Image, side: str | None, near: np.ndarray | None) -> list[Candidate]:
    """Find the organ, or both sides of a pair.

    Parameters
    ----------
    model : TrainedModel
    image : SimpleITK.Image
    side : {"left", "right", "both", None}
        What the user asked for.
    near : ndarray (3,) or None
        A point in or near the organ, in LPS mm.

    Raises
    ------
    NotFoundError
        With the reason. It is an AmbiguousError if a point would settle it.
    """
    radius = equivalent_radius(model.prior.volume)
    _check_scale(image, model.card.name, radius)
    if side == "both":
        near = None
    if near is not None:
        image = cropped_image(image, near - _SEARCH_REACH * radius, near + _SEARCH_REACH * radius)
    appearance = model.appearance
    if appearance is None:
        return [_without_detector(model.card, image, radius, side, near)]

    fine, detector = appearance.preprocessing, appearance.detector
    is_large = fine.needs_coarse_search(image)
    scan = _prepare(image, replace(fine, spacing=detector.stencil.spacing) if is_large else fine)
    candidates = _choose(model, _detect_both_ways(model.card, appearance, scan, near), detector.half_width, side, near)
    return [_at_full_resolution(one, image, appearance) for one in candidates] if is_large else candidates


def _check_scale(image: sitk.Image, name: str, radius: float) -> None:
    if max(image.GetSpacing()) > _THICKEST_SLICE * radius or min(image.GetSpacing()) > radius / 2:
        raise NotFoundError(f"Voxels of {_sizes(image.GetSpacing())} mm are too coarse to show the {name}.")
    if np.ptp(corners_of(image), axis=0).max() < radius:
        raise NotFoundError(f"The scan measures {_extent(image)} mm, less than the {name}. Check its voxel size.")


def _detect_both_ways(
    card: Card, appearance: Appearance, scan: PreparedScan, near: np.ndarray | None
) -> list[Candidate]:
    """The distinct places that score enough, best first, in the scan and for a paired organ in its mirror image."""
    found = _detect(appearance, scan, near, False, card.side)
    best = max((candidate.relative_score for candidate in found), default=0.0)
    if card.paired:
        found += _detect(appearance, scan.mirrored(), near, True, _OPPOSITE[card.side])
    elif best < 2 * LEAST_SCORE:  # a weak match may be a scan with left and right swapped
        in_mirror = _detect(appearance, scan.mirrored(), near, True, None)
        if any(candidate.relative_score > max(LEAST_SCORE, best / _RIVAL_SCORE) for candidate in in_mirror):
            raise NotFoundError(
                f"The {card.name} fits the scan's mirror image better than the scan. Its header may have left "
                "and right swapped. If this is the other side of a paired organ, train the model with ",
                Parameter("paired", True),
                ".",
            )

    distinct: list[Candidate] = []
    for candidate in sorted(found, key=lambda candidate: -candidate.relative_score):
        is_new = not any(_are_one_organ(appearance.detector, candidate, other) for other in distinct)
        if candidate.relative_score >= LEAST_SCORE and is_new:
            distinct.append(candidate)
    if not distinct:
        where = "in the scan" if near is None else f"near {describe_point(near)}"
        reason = _why_not_found(
            scan, appearance.preprocessing.window, max((one.relative_score for one in found), default=0.0)
        )
        raise NotFoundError(f"No {card.name} was found {where}. {reason}")
    return distinct


def _detect(
    appearance: Appearance, scan: PreparedScan, near: np.ndarray | None, mirrored: bool, side: str | None
) -> list[Candidate]:
    detector = appearance.detector
    click = None if near is None else mirror_if(mirrored, near)

    def is_at_click(centre: np.ndarray) -> bool:
        reach = _CLICK_REACH * detector.radius
        return click is None or np.linalg.norm(centre + detector.voters - click, axis=1).min() < reach

    return [
        Candidate(scan, found.centre, mirrored, side, found.score / appearance.usual_score, near is not None)
        for found in detector.detect(scan, click)
        if found.visible >= _LEAST_VISIBLE and is_at_click(found.centre)
    ]


def _are_one_organ(detector: Detector, first: Candidate, second: Candidate) -> bool:
    """Whether either lies within two standard deviations of the other's extent: votes spread along a long organ."""
    precision = np.linalg.inv(np.cov(detector.voters.T))
    shifts = [mirror_if(candidate.mirrored, first.position - second.position) for candidate in (first, second)]
    return any(shift @ precision @ shift < 2**2 for shift in shifts)


def _choose(
    model: TrainedModel, candidates: list[Candidate], half_width: float, side: str | None, near: np.ndarray | None
) -> list[Candidate]:
    """The best candidate, or the one at the user's point, and its twin if that is wanted."""
    card = model.card
    best = candidates[0] if near is None else min(candidates, key=lambda one: np.linalg.norm(one.position - near))
    twin = next(
        (one for one in candidates if card.paired and are_side_by_side(best.position, one.position, half_width)), None
    )
    rivals = [one for one in candidates if one.relative_score > _RIVAL_SCORE * best.relative_score and one is not twin]
    if near is None and len(rivals) > 1:
        places = " and ".join(describe_point(rival.position) for rival in rivals)
        raise AmbiguousError(f"More than one structure looks like the {card.name}: at {places}. Give a point in it.")
    if twin is None:
        return _on_side(card, [best], side)

    right, left = sorted([best, twin], key=lambda one: one.position[0])
    pair = [replace(left, side="left"), replace(right, side="right")]
    if near is not None and side is None:
        return [pair[0] if best is left else pair[1]]
    return _on_side(card, pair, side or (card.side if model.one_sided else None))


def _on_side(card: Card, candidates: list[Candidate], side: str | None) -> list[Candidate]:
    if side is None or (side == "both" and len(candidates) == 2):
        return candidates
    # A model that was never told its side takes the user's word for a scan that shows only one.
    matching = [replace(one, side=side) for one in candidates if side != "both" and one.side in (side, None)]
    if not matching:
        only = candidates[0]
        which = f"the {only.side}" if only.side else "one"
        raise NotFoundError(f"The scan shows only {which} {card.name}, at {describe_point(only.position)}.")
    return matching


def _at_full_resolution(candidate: Candidate, image: sitk.Image, appearance: Appearance) -> Candidate:
    """Resample a candidate's surroundings at the working resolution, with room for 1.5 times the usual organ."""
    reach = 1.5 * np.abs(appearance.detector.voters).max() + appearance.detector.stencil.reach
    scan = appearance.preprocessing(cropped_image(image, candidate.position - reach, candidate.position + reach))
    return replace(candidate, scan=scan.mirrored() if candidate.mirrored else scan)


def _without_detector(
    card: Card, image: sitk.Image, radius: float, side: str | None, near: np.ndarray | None
) -> Candidate:
    """For a model that saw no images. The prior itself must then place the organ."""
    probe = radius / 1000  # any spacing that is far finer than the scan is wide
    affordable = np.cbrt(working_voxels(image, probe) / _MOST_WITHOUT_DETECTOR) * probe
    spacing = float(np.clip(max(min(image.GetSpacing()), affordable), radius / 30, radius / 6))
    scan = _prepare(image, Preprocessing.untrained(image, spacing))
    if _is_constant(scan):
        raise NotFoundError(f"No {card.name} was found: all of the scan's voxels have one value.")
    mirrored = side is not None and side == _OPPOSITE[card.side]
    centre = None if near is None else mirror_if(mirrored, near)
    return Candidate(scan.mirrored() if mirrored else scan, centre, mirrored, side, 1.0, near is not None)


def _prepare(image: sitk.Image, preprocessing: Preprocessing) -> PreparedScan:
    if working_voxels(image, preprocessing.spacing) > _MOST_SEARCHED:
        raise NotFoundError(
            f"The scan measures {_extent(image)} mm, too much to search for this organ. "
            "Check its voxel size, or give a point near the organ."
        )
    return preprocessing(image)


def _why_not_found(scan: PreparedScan, window: tuple[float, float] | None, score: float) -> str:
    low, high = scan.values.array.min(), scan.values.array.max()
    is_saturated = window and high in (0, 1)
    if _is_constant(scan) and not is_saturated:
        return "All of its voxels have one value."
    # Any CT of a body has fat or air in the lowest tenth of the window, and soft tissue above its lowest third.
    if window and (low > 0.1 or high < 0.3):
        shown = " to ".join(f"{window[0] + value * (window[1] - window[0]):.4g}" for value in (low, high))
        return (
            f"The model expects Hounsfield units that span {window[0]:.4g} to {window[1]:.4g}, and of that range "
            f"the scan has only {shown}. It may have been rescaled, or not be a CT."
        )
    return (
        f"The best match has {score:.0%} of the detection score that the training scans had, and {LEAST_SCORE:.0%} "
        "is needed. Check the body part, the kind of scan, its orientation and its size "
        f"({_sizes(scan.values.shape * scan.values.spacing)} mm searched)."
    )


def _is_constant(scan: PreparedScan) -> bool:
    return bool(np.ptp(scan.values.array) < 1e-6)


def _extent(image: sitk.Image) -> str:
    return _sizes(np.multiply(image.GetSize(), image.GetSpacing()))


def _sizes(values: np.ndarray) -> str:
    return " x ".join(f"{value:.4g}" for value in values)
