"""The two coupled evolutions (Platero et al., section 4.1), from coarse to fine."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from shapeprior.appearance.evidence import Evidence
from shapeprior.errors import NotFoundError
from shapeprior.geometry.affines import transform_points
from shapeprior.geometry.distances import signed_distance
from shapeprior.geometry.volume import Volume
from shapeprior.priors.levelset.band import Band, Forces
from shapeprior.priors.levelset.moments import Moments
from shapeprior.priors.levelset.shape_fit import PosedShape
from shapeprior.priors.levelset.space import MapSpace
from shapeprior.priors.protocol import PriorFit
from shapeprior.progress import SILENT, Reporter

STEPS_PER_ROUND = 6


@dataclass(frozen=True)
class Weights:
    """ϱ₁, ϱ₂, ϱ₃ and ν of (10), in log-odds."""

    region: float = 1.0
    edge: float = 0.0
    shape: float = 1.0
    smoothing: float = 1.0


@dataclass(frozen=True)
class Problem:
    evidence: Evidence
    edges: Volume | None
    start: Volume  # a mask


def evolve(
    space: MapSpace, problem: Problem, weights: Weights, rounds: tuple[int, int], report: Reporter = SILENT
) -> PriorFit:
    """`rounds` are those on the coarse grid and those on the evidence's own."""
    evidence = problem.evidence
    fine, seen = evidence.log_odds, evidence.valid
    data = weights.region * fine.array
    if problem.edges is not None:
        data = data + weights.edge * problem.edges.array
    data = fine.with_array((data * seen.array).astype(np.float32))
    spacing = max(fine.spacing, min(2 * fine.spacing, space.mean.spacing))
    coarse_seen = seen.resample(spacing)
    # Beyond the box there is no organ, and beyond the scan no evidence.
    guide = _guide(evidence, coarse_seen)

    inside = problem.start.resample_to(coarse_seen, fill=0.0)
    is_cut = _touches(inside.array > 0.5, coarse_seen.array <= 0.5)
    shape = _first_shape(space, inside, coarse_seen, guide, 25 if is_cut else 4)
    phi = signed_distance(inside.with_array(np.where(coarse_seen.array > 0.5, inside.array, 0)))
    if weights.shape and is_cut:
        data, phi = _bridged(data, seen, phi, coarse_seen, shape)

    stages = [(data.resample(spacing), rounds[0]), (data, rounds[1])]
    for number, (force, count) in enumerate(stages):
        if not count:
            continue
        band = Band(phi.resample_to(force))
        for done in range(count):
            pull = Forces(force, weights.smoothing, shape.map, shape.to_reference, weights.shape, 2 * shape.map.spacing)
            band.advance(pull, STEPS_PER_ROUND)
            phi = band.phi
            shape = _refitted(shape, phi.resample_to(coarse_seen).array > 0, coarse_seen, guide)
            report((number + done / count) / 2, "Evolving the outline", phi.surface)
    return PriorFit(phi.resample_to(fine), shape.distances(coarse_seen).resample_to(fine), evidence)


def _touches(mask: np.ndarray, other: np.ndarray) -> bool:
    """Or comes within two voxels."""
    return bool(other.any() and (ndimage.maximum_filter(mask, 5) & other).any())


def _guide(evidence: Evidence, coarse_seen: Volume) -> Volume:
    log_odds = np.clip(evidence.log_odds.array, -2, 2) * evidence.valid.array
    return evidence.log_odds.with_array(log_odds).resample(coarse_seen.spacing)


def _first_shape(space: MapSpace, inside: Volume, seen: Volume, guide: Volume, steps: int) -> PosedShape:
    mask = inside.array > 0.5
    if mask.sum() < 8:
        raise NotFoundError("Nothing in the scan looks like the organ.")
    shape = PosedShape.around(space, inside.positions(mask))
    for _ in range(steps):
        shape = _refitted(shape, mask, seen, guide)
    return shape


def _refitted(shape: PosedShape, inside: np.ndarray, seen: Volume, guide: Volume) -> PosedShape:
    """The pose from moments, then a step of the coefficients.

    Where the scan shows nothing, the shape's own interior completes the contour's. Otherwise the prior would
    shrink and twist to the moments of a cut-off organ.
    """
    shown = seen.positions(inside & (seen.array > 0.5))
    if len(shown) < 8:
        raise NotFoundError("Nothing in the scan looks like the organ.")
    own = transform_points(shape.to_patient, shape.interior)
    hidden = own[seen.interpolate(own) <= 0.5]
    if len(hidden):
        # As many points for each cubic millimetre as the shown part has.
        count = round(len(hidden) * (shape.map.spacing * shape.millimetres / seen.spacing) ** 3)
        shown = np.vstack([shown, hidden[np.linspace(0, len(hidden) - 1, count).astype(int)]])
    return shape.following(Moments.of(shown)).stepped(guide)


def _bridged(data: Volume, seen: Volume, phi: Volume, coarse_seen: Volume, shape: PosedShape) -> tuple[Volume, Volume]:
    """Fills what the scan does not show with the fitted shape, bent to meet the contour on either side."""
    prior, shown = shape.distances(phi).array, coarse_seen.array > 0.5
    # Distances measured as if the organ went on, so that the cut itself is no boundary.
    nearest = tuple(ndimage.distance_transform_edt(~shown, return_distances=False, return_indices=True))
    own = signed_distance(phi.with_array(phi.array[nearest]), 0.0).array
    reach = 5 * shape.map.spacing
    misfit = np.where(shown, np.clip(own, -reach, reach) - np.clip(prior, -reach, reach), 0)
    smooth = misfit[nearest]
    for _ in range(30):
        smooth = np.where(shown, misfit, ndimage.uniform_filter(smooth, 3))
    completed = phi.with_array(np.where(shown, own, prior + smooth).astype(np.float32))
    pull = np.clip(2 * completed.resample_to(data).array / phi.spacing, -4, 4)
    return data.with_array(np.where(seen.array, data.array, pull)), completed
