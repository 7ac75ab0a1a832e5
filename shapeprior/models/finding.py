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
LEAST_VISIBLE = 0.2
ROOMY, LARGEST = 25e6, 200e6  # working voxels: beyond the first a scan is searched coarsely, beyond the second refused
OPPOSITE = {"left": "right", "right": "left", None: None}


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
    coarse = _voxels(image, fine.spacing) > ROOMY
    scan = _prepared(image, replace(fine, spacing=appearance.locator.stencil.spacing) if coarse else fine)
    finds = _choose(model, appearance, scan, request)
    if coarse:
        reach = 1.5 * np.abs(appearance.locator.voters).max() + appearance.locator.stencil.reach
        scans = [fine(cropped_image(image, find.position - reach, find.position + reach)) for find in finds]
        finds = [replace(f, scan=s.mirrored() if f.mirrored else s) for f, s in zip(finds, scans, strict=True)]
    return finds


def is_pair(first: np.ndarray, second: np.ndarray, radius: float) -> bool:
    """Whether two centres lie side by side."""
    across = abs(first[0] - second[0])
    return bool(across > 1.5 * radius and across > 1.5 * np.linalg.norm((first - second)[1:]))


def _choose(model: Model, appearance: Appearance, scan: Scan, request: Request) -> list[Find]:
    near = None if request.side == "both" else request.near
    own = _best(appearance, scan, near, False, model.card.side)
    if own.support > 2 * ENOUGH_SUPPORT and not model.card.paired:
        return [own]
    twin = _best(appearance, scan.mirrored(), near, True, OPPOSITE[model.card.side])
    finds = sorted(filter(_accepted, (own, twin)), key=lambda find: -find.support)
    if not finds:
        raise NotFoundError(_not_seen(model, scan, max(own.support, twin.support), near))
    if not model.card.paired:
        if own.support >= max(ENOUGH_SUPPORT, 0.8 * twin.support):
            return [own]
        raise NotFoundError(
            f"The {model.card.name} fits the scan's mirror image better than the scan. Its header may have "
            "left and right swapped. If this is the other side of a paired organ, train the model with --paired."
        )
    if len(finds) == 2 and is_pair(own.position, twin.position, appearance.locator.radius):
        own_side = "left" if own.position[0] > twin.position[0] else "right"
        finds = [replace(own, side=own_side), replace(twin, side=OPPOSITE[own_side])]
        if near is not None and request.side is None:
            return [min(finds, key=lambda find: np.linalg.norm(find.position - near))]
        if model.one_sided and request.side is None:
            return finds[:1]
    else:
        finds = finds[:1]
    return _on_side(model, sorted(finds, key=lambda find: str(find.side)), request.side)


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


def _best(appearance: Appearance, scan: Scan, near: np.ndarray | None, mirrored: bool, side: str | None) -> Find:
    click = near * MIRROR if mirrored and near is not None else near
    for sighting in appearance.locator.sight(scan, click):
        if sighting.visible >= LEAST_VISIBLE and _reaches(appearance.locator, sighting, click):
            return Find(scan, sighting.centre, mirrored, side, sighting.support / appearance.support)
    return Find(scan, None, mirrored, side, 0.0)


def _reaches(locator: Locator, sighting: Sighting, click: np.ndarray | None) -> bool:
    if click is None:
        return True
    return bool(np.linalg.norm(sighting.centre + locator.voters - click, axis=1).min() < 0.7 * locator.radius)


def _accepted(find: Find) -> bool:
    return find.support >= ENOUGH_SUPPORT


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
    spacing = float(np.clip(min(image.GetSpacing()), radius / 30, radius / 6))
    scan = _prepared(image, Preprocessing.untrained(image, spacing))
    if np.ptp(scan.values.array) < 1e-6:
        raise NotFoundError(f"No {model.card.name} was found: all of the scan's voxels have one value.")
    if request.side is not None and request.side == OPPOSITE[model.card.side]:
        return Find(scan.mirrored(), None if request.near is None else request.near * MIRROR, True, request.side)
    return Find(scan, request.near, False, request.side or model.card.side)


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
