"""How far an outline can be trusted, and where to look first."""

import numpy as np
from scipy import ndimage

from shapeprior.appearance.evidence import Evidence, Outline
from shapeprior.appearance.network import sigmoid
from shapeprior.errors import NotFoundError
from shapeprior.imaging.distances import dice, equivalent_radius
from shapeprior.imaging.grids import MIRROR, Volume
from shapeprior.models.result import Disagreement

SMALLEST, LARGEST = 0.2, 3.5  # of the average training volume
LEAST_QUALITY = 0.6
LEAST_WITNESSED_QUALITY = 0.45  # where a paper's energy drew on an organ that the classifier has confirmed


def quality(organ: Volume, outline: Outline, witness: Evidence | None) -> float:
    """The Dice to expect if each voxel that the scan shows is organ with the probability that the evidence gives.

    Other things may look the same, so only the outline's surroundings count. `witness` is the classifier's evidence
    for an outline that was drawn without it; all of its organ counts.
    """
    evidence = witness or outline.evidence
    inside = organ.on(evidence.log_odds, fill=-1.0).array > 0
    voxels = max(2, round(0.15 * equivalent_radius(inside.sum())))
    around = ndimage.maximum_filter(inside | witness.main_piece if witness else inside, 2 * voxels + 1)
    counted = around & evidence.seen.array
    return dice(inside[counted], sigmoid(evidence.log_odds.array[counted]))


def is_partial(organ: Volume, outline: Outline) -> bool:
    """Whether the organ has a sizeable face where the scan ends."""
    inside, seen = organ.array > 0, outline.evidence.seen.array
    beyond = np.zeros(seen.shape, bool)
    for axis in range(3):
        rows = np.moveaxis(seen, axis, 0)
        np.moveaxis(beyond, axis, 0)[:] |= ~(np.maximum.accumulate(rows) & np.maximum.accumulate(rows[::-1])[::-1])
    face = inside & seen & ndimage.binary_dilation(beyond)
    return bool(face.sum() > 0.08 * np.pi * equivalent_radius(int(np.sum(inside & seen))) ** 2)


def disagreements(outline: Outline, mirrored: bool, most: int = 5) -> list[Disagreement]:
    """Where the image is sure of one thing, well away from the fitted shape's boundary, and the shape says another."""
    log_odds, depth = outline.evidence.log_odds, outline.shape.array
    margin = max(1.5 * log_odds.spacing, 0.07 * equivalent_radius(int(np.sum(depth > 0))) * log_odds.spacing)
    sure = (np.abs(log_odds.array) > 0.5) & outline.evidence.seen.array
    found = []
    for image_says, region in (
        ("inside", sure & outline.evidence.main_piece & (depth < -margin)),
        ("outside", sure & (log_odds.array < 0) & (depth > margin)),
    ):
        pieces, voxels = ndimage.label(region)[0][region], np.argwhere(region)
        sizes = np.bincount(pieces)
        for piece in np.argsort(-sizes)[:most]:
            if sizes[piece] >= 4:
                own = voxels[pieces == piece]
                middle = log_odds.position(own[np.linalg.norm(own - own.mean(0), axis=1).argmin()])
                x, y, z = (middle * MIRROR if mirrored else middle).tolist()
                found.append(Disagreement((x, y, z), float(sizes[piece] * log_odds.spacing**3 / 1000), image_says))
    return sorted(found, key=lambda place: -place.volume_ml)[:most]


def check_plausible(name: str, volume_ml: float, usual_ml: float, partial: bool, estimate: float, least: float) -> None:
    if not SMALLEST * (0.5 if partial else 1) <= volume_ml / usual_ml <= LARGEST:
        raise NotFoundError(
            f"What was found holds {volume_ml:.4g} ml, and the model's average {name} holds {usual_ml:.4g} ml. "
            "It is probably something else, or the scan's voxel size is wrong."
        )
    if estimate < least:
        raise NotFoundError(
            f"The best outline of the {name} agrees too little with the scan: its Dice is estimated at {estimate:.2f}."
        )
