"""Which organs a scan shows, and on which side. The other side of a pair is the model's own, seen in a mirror."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import SimpleITK as sitk

from shapeprior.appearance.appearance import Appearance
from shapeprior.appearance.intensities import Preprocessing, Scan
from shapeprior.appearance.locator import Locator, Sighting
from shapeprior.errors import NotFoundError
from shapeprior.imaging.distances import equivalent_radius
from shapeprior.imaging.geometry import corners_of
from shapeprior.imaging.grids import MIRROR, cropped_image
from shapeprior.imaging.points import describe_point
from shapeprior.models.request import Request

if TYPE_CHECKING:
    from shapeprior.models.model import Model

ENOUGH_SUPPORT = 0.35  # of what the training scans had
CLOSE_RIVAL = 0.8  # of the best support: too close to choose between
LEAST_VISIBLE = 0.2
ROOMY = 25e6  # working voxels, beyond which a scan is searched coarsely
LARGEST = 40e6  # coarse voxels, beyond which a search would take minutes
OPPOSITE = {"left": "right", "right": "left", None: None}


class AmbiguousError(NotFoundError):
    """Several structures look like the organ."""


@dataclass(frozen=True)
class Find:
    """An organ to outline. If `mirrored`, both `scan` and `centre` are reflected in x = 0."""

    scan: Scan
    centre: np.ndarray | None
    mirrored: bool
    side: str | None
    support: float = 1.0  # relative to the training scans

    @property
    def position(self) -> np.ndarray:
        assert self.centre is not None
        return self.centre * MIRROR if self.mirrored else self.centre


def find_organs(model: Model, image: sitk.Image, request: Request) -> list[Find]:
    name, radius = model.card.name, equivalent_radius(model.prior.volume)
    if max(image.GetSpacing()) > 1.5 * radius or min(image.GetSpacing()) > radius / 2:
        raise NotFoundError(f"Voxels of {_sizes(image.GetSpacing())} mm are too coarse to show the {name}.")
    if np.ptp(corners_of(image), axis=0).max() < radius:
        raise NotFoundError(f"The scan measures {_extent(image)} mm, less than the {name}. Check its voxel size.")
    if request.near is not None and request.side != "both":
        image = cropped_image(image, request.near - 8 * radius, request.near + 8 * radius)
    if model.appearance is None:
        return [_unsighted(model, image, request)]

    appearance, fine = model.appearance, model.appearance.preprocessing
    if not is_roomy(image, fine):
        return _choose(model, appearance, fine(image), request)
    overview = _prepared(image, replace(fine, spacing=appearance.locator.stencil.spacing))
    reach, finds = 1.5 * np.abs(appearance.locator.voters).max() + appearance.locator.stencil.reach, []
    for find in _choose(model, appearance, overview, request):
        detail = fine(cropped_image(image, find.position - reach, find.position + reach))
        finds.append(replace(find, scan=detail.mirrored() if find.mirrored else detail))
    return finds


def is_roomy(image: sitk.Image, preprocessing: Preprocessing) -> bool:
    """Whether a scan should be searched coarsely, and only the organ's surroundings prepared finely."""
    return _voxels(image, preprocessing.spacing) > ROOMY


def is_pair(first: np.ndarray, second: np.ndarray, radius: float) -> bool:
    """Whether two centres lie side by side."""
    across = abs(first[0] - second[0])
    return bool(across > 1.5 * radius and across > 1.5 * np.linalg.norm((first - second)[1:]))


def _choose(model: Model, appearance: Appearance, scan: Scan, request: Request) -> list[Find]:
    near, radius = None if request.side == "both" else request.near, appearance.locator.radius
    seen = _sighted(appearance, scan, near, False, model.card.side)
    own = max((find.support for find in seen), default=0.0)
    if model.card.paired or own < 2 * ENOUGH_SUPPORT:
        twins = _sighted(appearance, scan.mirrored(), near, True, OPPOSITE[model.card.side])
        if model.card.paired:
            seen += twins
        elif any(twin.support > max(ENOUGH_SUPPORT, own / CLOSE_RIVAL) for twin in twins):
            raise NotFoundError(
                f"The {model.card.name} fits the scan's mirror image better than the scan. Its header may have left "
                "and right swapped. If this is the other side of a paired organ, train the model with --paired."
            )
    finds: list[Find] = []
    for find in sorted(seen, key=lambda find: -find.support):
        if find.support >= ENOUGH_SUPPORT and not any(_same_place(appearance.locator, find, other) for other in finds):
            finds.append(find)
    if not finds:
        raise NotFoundError(_not_seen(model, scan, max((find.support for find in seen), default=0.0), near))

    first = finds[0] if near is None else min(finds, key=lambda find: _apart(find, near))
    twins = [find for find in finds if model.card.paired and is_pair(first.position, find.position, radius)][:1]
    rivals = [f for f in finds if f.support > CLOSE_RIVAL * first.support and all(f is not twin for twin in twins)]
    if near is None and len(rivals) > 1:
        places = " and ".join(describe_point(rival.position) for rival in rivals)
        raise AmbiguousError(
            f"More than one structure looks like the {model.card.name}: at {places}. Give a point in it."
        )
    if not twins:
        return _on_side(model, [first], request.side)
    left, right = sorted([first, *twins], key=lambda find: -find.position[0])
    pair = [replace(left, side="left"), replace(right, side="right")]
    if near is not None and request.side is None:
        return [pair[first is right]]
    return _on_side(model, pair, request.side or (model.card.side if model.one_sided else None))


def _same_place(locator: Locator, first: Find, second: Find) -> bool:
    """Measured by the organ's own extent, since votes spread along a long one."""
    assert first.centre is not None
    shift = first.centre - (second.position * MIRROR if first.mirrored else second.position)
    return bool(shift @ np.linalg.solve(np.cov(locator.voters.T), shift) < 4)


def _apart(find: Find, point: np.ndarray) -> float:
    return float(np.linalg.norm(find.position - point))


def _on_side(model: Model, finds: list[Find], side: str | None) -> list[Find]:
    if side is None or (side == "both" and len(finds) == 2):
        return finds
    if side != "both":
        # A model that was never told its side takes the user's word for a scan that shows only one.
        matching = [replace(find, side=side) for find in finds if find.side in (side, None)]
        if matching:
            return matching
    found = f"{finds[0].side or 'one'} {model.card.name}"
    raise NotFoundError(
        f"The scan shows only {'the ' if finds[0].side else ''}{found}, at {describe_point(finds[0].position)}."
    )


def _sighted(
    appearance: Appearance, scan: Scan, near: np.ndarray | None, mirrored: bool, side: str | None
) -> list[Find]:
    click = near * MIRROR if mirrored and near is not None else near
    return [
        Find(scan, sighting.centre, mirrored, side, sighting.support / appearance.support)
        for sighting in appearance.locator.sight(scan, click)
        if sighting.visible >= LEAST_VISIBLE and _reaches(appearance.locator, sighting, click)
    ]


def _reaches(locator: Locator, sighting: Sighting, click: np.ndarray | None) -> bool:
    if click is None:
        return True
    return bool(np.linalg.norm(sighting.centre + locator.voters - click, axis=1).min() < 0.7 * locator.radius)


def _not_seen(model: Model, scan: Scan, support: float, near: np.ndarray | None) -> str:
    where = "in the scan" if near is None else f"near {describe_point(near)}"
    window = model.appearance.preprocessing.window if model.appearance else None
    low, high = scan.values.array.min(), scan.values.array.max()
    if high - low < 1e-6 and not (window and high in (0, 1)):
        seen = "All of its voxels have one value."
    elif window and (low > 0.1 or high < 0.3):
        shown = " to ".join(f"{window[0] + value * (window[1] - window[0]):.4g}" for value in (low, high))
        seen = (
            f"The model expects Hounsfield units that span {window[0]:.4g} to {window[1]:.4g}, and of that range "
            f"the scan has only {shown}. It may have been rescaled, or not be a CT."
        )
    else:
        size = _sizes(scan.values.shape * scan.values.spacing)
        seen = (
            f"The best match has {support:.0%} of the support that the training scans had, and {ENOUGH_SUPPORT:.0%} "
            f"is needed. Check the body part, the kind of scan, its orientation and its size ({size} mm searched)."
        )
    return f"No {model.card.name} was found {where}. {seen}"


def _unsighted(model: Model, image: sitk.Image, request: Request) -> Find:
    """With no classifier, the method itself must place the organ."""
    radius = equivalent_radius(model.prior.volume)
    affordable = np.cbrt(_voxels(image, 1e-3 * radius) / 8e6) * 1e-3 * radius
    spacing = float(np.clip(max(min(image.GetSpacing()), affordable), radius / 30, radius / 6))
    scan = _prepared(image, Preprocessing.untrained(image, spacing))
    if np.ptp(scan.values.array) < 1e-6:
        raise NotFoundError(f"No {model.card.name} was found: all of the scan's voxels have one value.")
    if request.side is not None and request.side == OPPOSITE[model.card.side]:
        return Find(scan.mirrored(), None if request.near is None else request.near * MIRROR, True, request.side)
    return Find(scan, request.near, False, request.side)


def _prepared(image: sitk.Image, preprocessing: Preprocessing) -> Scan:
    if _voxels(image, preprocessing.spacing) > LARGEST:
        raise NotFoundError(
            f"The scan measures {_extent(image)} mm, too much to search for this organ. "
            "Check its voxel size, or give a point near the organ."
        )
    return preprocessing(image)


def _voxels(image: sitk.Image, spacing: float) -> float:
    return float(np.prod(np.ptp(corners_of(image), axis=0) / spacing + 1))


def _extent(image: sitk.Image) -> str:
    return _sizes(np.multiply(image.GetSize(), image.GetSpacing()))


def _sizes(values: np.ndarray) -> str:
    return " x ".join(f"{value:.4g}" for value in values)
