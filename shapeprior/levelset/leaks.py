"""Lets the prior judge lumps that hang on the organ by a neck, which a local evolution would never let go of."""

import numpy as np
from scipy import ndimage

from shapeprior.appearance.evidence import Evidence
from shapeprior.imaging.distances import dice, equivalent_radius, filled
from shapeprior.imaging.grids import Volume
from shapeprior.levelset.moments import Moments
from shapeprior.levelset.shape_fit import PosedShape
from shapeprior.levelset.space import MapSpace

VOXEL = 0.07  # of the organ's radius; a neck is up to four of these wide
SURE = 1.5  # log-odds
SMALLEST_LUMP = 0.02  # of the organ's core
CLEARLY_BETTER = 0.025  # Dice of the fitted shape


def without_leaks(space: MapSpace, evidence: Evidence) -> Evidence:
    """A lump goes only if the shape space explains the rest clearly better than the whole."""
    log_odds = evidence.log_odds
    radius = equivalent_radius(evidence.main_piece.sum() * log_odds.spacing**3)
    coarse = log_odds.holding(np.where(evidence.main_piece, log_odds.array, np.minimum(log_odds.array, 0)))
    coarse = coarse.resampled(max(log_odds.spacing, VOXEL * radius))
    cores = ndimage.label(ndimage.binary_erosion(filled(coarse.array > SURE), iterations=2))[0]
    sizes = np.bincount(cores.ravel(), minlength=2)[1:]
    large = 1 + np.argsort(-sizes)[: np.sum(sizes > SMALLEST_LUMP * sizes.max())]
    if len(large) < 2:
        return evidence
    nearest = ndimage.distance_transform_edt(~np.isin(cores, large), return_distances=False, return_indices=True)
    owners, whole = cores[tuple(nearest)], filled(coarse.array > 0)
    agreement = _agreement(space, coarse.holding(whole))
    gains = {lump: _agreement(space, coarse.holding(whole & (owners != lump))) - agreement for lump in large[1:4]}
    leaks = coarse.holding(np.isin(owners, [lump for lump, gain in gains.items() if gain > CLEARLY_BETTER]))
    if not leaks.array.any():
        return evidence
    denied = np.where(leaks.on(log_odds).array > 0.5, -np.abs(log_odds.array), log_odds.array)
    return Evidence(log_odds.holding(denied), evidence.seen)


def _agreement(space: MapSpace, mask: Volume) -> float:
    points, log_odds = mask.positions(mask.array), mask.holding(np.where(mask.array, 2, -2).astype(np.float32))
    shape = PosedShape.around(space, points)
    for _ in range(5):
        shape = shape.following(Moments.of(points)).stepped(log_odds)
    return dice(shape.distances(mask).array > 0, mask.array)
