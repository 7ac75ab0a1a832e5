"""Bends an outline so that it honours the user's inside and outside points."""

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from shapeprior.appearance.evidence import Evidence
from shapeprior.appearance.judge import CERTAIN
from shapeprior.imaging.distances import signed_distance
from shapeprior.imaging.geometry import indices_of
from shapeprior.imaging.grids import Volume


def corrected(
    organ: Volume, values: Volume, evidence: Evidence, inside: np.ndarray, outside: np.ndarray, radius: float
) -> Volume:
    """`organ` is positive inside, `values` is the scan, and `radius` the organ's."""
    reach = 0.6 * radius
    points = np.vstack([inside, outside, organ.origin + reach, organ.far_corner - reach])
    organ = organ.window(points.min(0) - reach, points.max(0) + reach, fill=-organ.spacing)
    clicks = [(point, 1) for point in inside] + [(point, -1) for point in outside]
    for point, sign in clicks:
        if sign * organ.at(point[None])[0] <= 0:
            local = organ.window(point - reach, point + reach)
            others = np.array([other for other, its_sign in clicks if its_sign != sign]).reshape(-1, 3)
            changed = _flooded(local.holding(sign * local.array), values, evidence, point, sign, others, reach)
            start = np.round(organ.index(local.origin)).astype(int)
            organ.array[tuple(map(slice, start, start + local.shape))] = sign * changed
    return organ


def stamped(mask: sitk.Image, inside: np.ndarray, outside: np.ndarray) -> sitk.Image:
    """The points' own voxels, which may be finer than the working grid, are set whatever else happened."""
    mask = sitk.Image(mask)
    for points, value in ((inside, 1), (outside, 0)):
        for index in np.floor(indices_of(points, mask) + 0.5).astype(int):
            mask[index.tolist()] = value
    return mask


def _flooded(
    field: Volume, values: Volume, evidence: Evidence, point: np.ndarray, sign: int, others: np.ndarray, reach: float
) -> np.ndarray:
    """Grows the side that is positive in `field` to take in `point` and what looks like it."""
    distance = signed_distance(field, 0.0)
    gap = max(-float(distance.at(point[None])[0]), 0.0)
    everywhere = field.positions(np.ones(field.array.shape, bool))
    away = np.linalg.norm(everywhere - point, axis=1).reshape(field.array.shape)
    smooth = field.holding(ndimage.gaussian_filter(values.on(field).array, 0.8))
    against = field.holding(-sign * evidence.log_odds.on(field, fill=-CERTAIN).array)
    # An error is mostly a flat cap with the click near its middle: wide, but not much deeper than the click.
    score = (
        1
        - (away / min(reach, 4.5 * gap + 0.55 * reach)) ** 2
        - (np.maximum(-distance.array - gap, 0) / (0.7 * gap + 2 * field.spacing)) ** 2
        - ((smooth.array - smooth.at(point[None])[0]) / max(0.7 * float(smooth.array.std()), 0.01)) ** 2
        - np.maximum(against.array - against.at(point[None])[0], 0) / 3
    )
    score = np.maximum(ndimage.gaussian_filter(np.maximum(score, -1), 0.7), 1 - away / (1.2 * field.spacing))
    for other in others:
        spared = np.linalg.norm(everywhere - other, axis=1).reshape(away.shape) - away
        score = np.minimum(score, spared / (2 * field.spacing))
    pieces = ndimage.label((score > 0) & (field.array <= field.spacing))[0]
    own = pieces[tuple(np.clip(np.round(field.index(point)).astype(int), 0, field.shape - 1))]
    taken = ndimage.binary_dilation(pieces == own) if own else np.zeros(away.shape, bool)
    grown = np.where(taken, np.maximum(field.array, 2 * field.spacing * score), field.array)
    # What this has cut off from the other side changes with it.
    rest = ndimage.label(np.pad(grown <= 0, 1, constant_values=True))[0][1:-1, 1:-1, 1:-1]
    kept = [0, 1, *rest[tuple(np.clip(np.round(field.index(others)).astype(int), 0, field.shape - 1).T)]]
    kept.append(np.bincount(rest.ravel(), minlength=2)[1:].argmax() + 1)
    return np.where(np.isin(rest, kept), grown, field.spacing)
