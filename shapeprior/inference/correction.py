"""Draws an organ's mask so that it honours the user's inside and outside points."""

from types import SimpleNamespace

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from shapeprior.appearance.segmenter import CERTAIN
from shapeprior.geometry.affines import mirror_if
from shapeprior.geometry.distances import signed_distance
from shapeprior.geometry.grids import voxels_of
from shapeprior.geometry.volume import Volume, mask_from_field
from shapeprior.geometry.voxels import label_components
from shapeprior.inference.organ import RawSegmentation

_REACH = 0.6  # organ radii; no point changes anything further away
# An error is mostly a flat cap with the click near its middle: wide, but not much deeper than the click.
_CAP = SimpleNamespace(
    width_per_gap=4.5,  # the cap's radius grows by this much with the click's distance from the outline
    least_width=0.55,  # of the reach
    depth_per_gap=0.7,  # how far it goes on beyond the click
    intensity_tolerance=0.7,  # standard deviations of the surroundings, within which a voxel looks like the clicked one
    evidence_tolerance=3,  # log-odds by which the evidence may oppose a voxel more than it does the clicked one
    scan_blur=0.8,  # voxels, so that one noisy voxel does not stand for the clicked tissue
    blur=0.7,  # voxels, so that the cap has a smooth boundary
)


def draw_mask(organ: RawSegmentation, inside: np.ndarray, outside: np.ndarray, grid: sitk.Image) -> sitk.Image:
    """The organ's mask on the scan's grid.

    Parameters
    ----------
    organ : RawSegmentation
    inside, outside : ndarray (n, 3)
        Points that the mask must hold, and must not, in LPS mm.
    grid : SimpleITK.Image
        Any image on the scan's grid.
    """
    mirrored, field = organ.candidate.mirrored, organ.field
    if len(inside) or len(outside):
        field = _bend_to_points(organ, mirror_if(mirrored, inside), mirror_if(mirrored, outside))
    mask = mask_from_field(field.mirrored() if mirrored else field, grid)
    # The scan's voxels may be finer than the working grid, so the points' own are set whatever else happened.
    for points, value in ((inside, 1), (outside, 0)):
        for index in voxels_of(points, mask):
            mask[index] = value
    return mask


def _bend_to_points(organ: RawSegmentation, inside: np.ndarray, outside: np.ndarray) -> Volume:
    reach, field = _REACH * organ.radius, organ.field
    extent = np.vstack([inside, outside, field.origin + reach, field.far_corner - reach])
    field = field.crop(extent.min(0) - reach, extent.max(0) + reach, fill=-field.spacing)
    # An outside point grows the background just as an inside point grows the organ, so the sign makes them alike.
    for points, opponents, sign in ((inside, outside, 1), (outside, inside, -1)):
        for point in points:
            if sign * field.interpolate(point[None])[0] > 0:
                continue
            local = field.crop(point - reach, point + reach)
            local = local.with_array(sign * local.array)
            grown = _grow(local, _cap_score(organ, local, point, sign, opponents, reach), point, opponents)
            start = np.round(field.index(local.origin)).astype(int)
            field.array[tuple(map(slice, start, start + local.shape))] = sign * grown
    return field


def _cap_score(
    organ: RawSegmentation, field: Volume, point: np.ndarray, sign: int, opponents: np.ndarray, reach: float
) -> np.ndarray:
    """Positive at the voxels that are near the click, no deeper than it, and like it in intensity and evidence."""
    distance = signed_distance(field, 0.0)
    gap = max(-float(distance.interpolate(point[None])[0]), 0.0)
    away = field.distances_to(point)
    scan = field.with_array(
        ndimage.gaussian_filter(organ.candidate.scan.values.resample_to(field).array, _CAP.scan_blur)
    )
    against = field.with_array(-sign * organ.evidence.log_odds.resample_to(field, fill=-CERTAIN).array)

    too_far = away / min(reach, _CAP.width_per_gap * gap + _CAP.least_width * reach)
    too_deep = np.maximum(-distance.array - gap, 0) / (_CAP.depth_per_gap * gap + 2 * field.spacing)
    unlike = (scan.array - scan.interpolate(point[None])[0]) / max(
        _CAP.intensity_tolerance * float(scan.array.std()), 0.01
    )
    opposed = np.maximum(against.array - against.interpolate(point[None])[0], 0) / _CAP.evidence_tolerance
    score = ndimage.gaussian_filter(np.maximum(1 - too_far**2 - too_deep**2 - unlike**2 - opposed, -1), _CAP.blur)
    score = np.maximum(score, 1 - away / (1.2 * field.spacing))  # the voxels that touch the click always count
    for opponent in opponents:  # and those nearer to a point of the other kind never do
        score = np.minimum(score, (field.distances_to(opponent) - away) / (2 * field.spacing))
    return score


def _grow(field: Volume, score: np.ndarray, point: np.ndarray, opponents: np.ndarray) -> np.ndarray:
    """Add to the positive side of `field` the part of the cap that hangs together with the click."""
    caps, _ = label_components((score > 0) & (field.array <= field.spacing))
    own = caps[field.nearest_voxels(point)]
    taken = ndimage.binary_dilation((caps == own) & (caps > 0))
    grown = np.where(taken, np.maximum(field.array, 2 * field.spacing * score), field.array)

    # What this has cut off from the negative side changes with it, unless the user has claimed it.
    rest = label_components(np.pad(grown <= 0, 1, constant_values=True))[0][1:-1, 1:-1, 1:-1]
    largest = np.bincount(rest.ravel(), minlength=2)[1:].argmax() + 1
    kept = np.r_[0, 1, largest, rest[field.nearest_voxels(opponents)]]  # 0 is the positive side, 1 reaches the edge
    return np.where(np.isin(rest, kept), grown, field.spacing)
