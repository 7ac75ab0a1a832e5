"""How far an outline can be trusted, and where to look first."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from shapeprior.appearance.evidence import Evidence
from shapeprior.appearance.nn.mlp import sigmoid
from shapeprior.errors import NotFoundError
from shapeprior.geometry.affines import mirror_if
from shapeprior.geometry.volume import Volume
from shapeprior.geometry.voxels import dice, equivalent_radius, label_components
from shapeprior.model.trained import TrainedModel
from shapeprior.priors.protocol import PriorFit

_VOLUME_RATIOS = (0.2, 3.5)  # to the average training volume, which admits severe atrophy and enlargement
_LEAST_QUALITY = 0.6  # good outlines get about 0.9, and one this unsure is more likely of something else
_LEAST_PAPER_QUALITY = 0.45  # a paper's energy draws less well, and the detector has already confirmed the organ
_SURROUNDINGS = 0.15  # organ radii; further off, evidence for the organ belongs to something that looks alike
_CUT_FACE = 0.08  # of the organ's cross-section; a smaller face at the scan's edge costs under 1 % of the volume
_SURE = 0.5  # log-odds from which the image counts as disagreeing
_LEAST_DEPTH = 0.07  # organ radii from the fitted shape; a shape space does not resolve finer detail
_MOST_DISAGREEMENTS = 5


@dataclass(frozen=True)
class Disagreement:
    """A place where the image and the shape prior differ.

    Attributes
    ----------
    position : (float, float, float)
        Its middle, in LPS mm.
    volume_ml : float
    image_says : {"inside", "outside"}
    """

    position: tuple[float, ...]
    volume_ml: float
    image_says: str


@dataclass(frozen=True)
class Diagnostics:
    """What is known of an outline's reliability.

    Attributes
    ----------
    quality : float
        The Dice to expect if the network's own probabilities are right. A low value calls for a look, but a high
        one does not rule out an error.
    partial : bool
        The organ runs out of the scan, so the volume is too small.
    energy : {"learned", "region", "edge"}
        What the prior was fitted to.
    disagreements : tuple of Disagreement
        The places to check, largest first.
    """

    quality: float
    partial: bool
    energy: str
    disagreements: tuple[Disagreement, ...] = ()


def estimate_dice(field: Volume, fitted_to: Evidence, independent: Evidence | None) -> float:
    """The Dice to expect if each valid voxel around the outline is organ with the probability that the evidence gives.

    `independent` is the segmenter's evidence for an outline that was drawn without it. It then replaces `fitted_to`,
    and all of its organ counts, however far from the outline.
    """
    evidence = independent or fitted_to
    inside = field.resample_to(evidence.log_odds, fill=-1.0).array > 0
    voxels = max(2, round(_SURROUNDINGS * equivalent_radius(inside.sum())))
    organ = inside | independent.largest_component if independent else inside
    counted = ndimage.maximum_filter(organ, 2 * voxels + 1) & evidence.valid.array
    return dice(inside[counted], sigmoid(evidence.log_odds.array[counted]))


def is_partial(field: Volume, evidence: Evidence) -> bool:
    """Whether the organ has a sizeable face where the scan ends. A gap within the scan does not count."""
    valid = evidence.valid.array
    beyond = np.zeros(valid.shape, bool)
    for axis in range(3):
        rows = np.moveaxis(valid, axis, 0)
        np.moveaxis(beyond, axis, 0)[:] |= ~(np.maximum.accumulate(rows) & np.maximum.accumulate(rows[::-1])[::-1])
    inside = (field.array > 0) & valid
    face = inside & ndimage.binary_dilation(beyond)
    return bool(face.sum() > _CUT_FACE * np.pi * equivalent_radius(int(inside.sum())) ** 2)


def find_disagreements(fit: PriorFit, mirrored: bool) -> tuple[Disagreement, ...]:
    """Where the image is sure of one thing, well away from the fitted shape's boundary, and the shape says another."""
    log_odds, depth = fit.evidence.log_odds, fit.shape.array
    margin = max(1.5, _LEAST_DEPTH * equivalent_radius(int(np.sum(depth > 0)))) * log_odds.spacing
    sure = (np.abs(log_odds.array) > _SURE) & fit.evidence.valid.array
    regions = {
        "inside": sure & fit.evidence.largest_component & (depth < -margin),
        "outside": sure & (log_odds.array < 0) & (depth > margin),
    }
    found = []
    for image_says, region in regions.items():
        components, sizes = label_components(region)
        numbers, voxels = components[region], np.argwhere(region)
        for number in np.argsort(-sizes)[:_MOST_DISAGREEMENTS]:
            if sizes[number] >= 4:  # fewer voxels are noise
                own = voxels[numbers == number]
                middle = log_odds.position(own[np.linalg.norm(own - own.mean(0), axis=1).argmin()])
                volume_ml = float(sizes[number] * log_odds.spacing**3 / 1000)
                found.append(Disagreement(tuple(mirror_if(mirrored, middle).tolist()), volume_ml, image_says))
    return tuple(sorted(found, key=lambda place: -place.volume_ml)[:_MOST_DISAGREEMENTS])


def check_plausible(model: TrainedModel, volume: float, diagnostics: Diagnostics) -> None:
    """Raise NotFoundError unless an outline of `volume` mm³ can be the model's organ."""
    name, usual = model.card.name, model.prior.volume
    smallest, largest = _VOLUME_RATIOS
    if not (smallest / 2 if diagnostics.partial else smallest) <= volume / usual <= largest:
        raise NotFoundError(
            f"What was found holds {volume / 1000:.4g} ml, and the model's average {name} holds {usual / 1000:.4g} ml. "
            "It is probably something else, or the scan's voxel size is wrong."
        )
    is_confirmed = model.appearance is not None and diagnostics.energy != "learned"
    if diagnostics.quality < (_LEAST_PAPER_QUALITY if is_confirmed else _LEAST_QUALITY):
        raise NotFoundError(
            f"The best outline of the {name} agrees too little with the scan: "
            f"its Dice is estimated at {diagnostics.quality:.2f}."
        )
