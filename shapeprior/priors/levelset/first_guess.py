"""A first outline from region growing, edges and morphology, with no classifier (Platero et al., section 5)."""

import numpy as np
from scipy import ndimage

from shapeprior.appearance.regions import Gaussian
from shapeprior.errors import NotFoundError
from shapeprior.geometry.components import fill_cavities
from shapeprior.geometry.volume import Volume

Seed = tuple[np.intp, ...]
SEEDS = 3


def first_guess(
    image: Volume, thickness: float, volume: float, levels: tuple[float, float] | None, near: np.ndarray | None
) -> Volume:
    """Of the regions grown from a few seeds in the filtered `image`, the one nearest the organ's volume.

    `thickness` is the radius of the largest ball in an average organ, and `levels` the range in which its
    intensity lies, if training saw images.
    """
    voxels, expected = thickness / image.spacing, volume / image.spacing**3
    edges = np.linalg.norm(np.gradient(image.array), axis=0)
    cost, regions = _seed_cost(image, voxels, levels, near), []
    for _ in range(SEEDS):
        seed = np.unravel_index(cost.argmin(), cost.shape)
        region = _grown_from(seed, image.array, edges, voxels, expected)
        if region.any():
            regions.append(region)
        if 0.6 < region.sum() / expected < 1.6:
            break
        cost[region] = cost[_around(seed, voxels)] = np.inf
    if not regions:
        raise NotFoundError("The scan has no even region of the organ's size.")
    return image.with_array(min(regions, key=lambda region: abs(np.log(region.sum() / expected))))


def _seed_cost(image: Volume, voxels: float, levels: tuple[float, float] | None, near: np.ndarray | None) -> np.ndarray:
    """Least in an even patch of the organ's thickness whose level suits the organ."""
    width = 2 * max(1, round(0.55 * voxels)) + 1
    mean = ndimage.uniform_filter(image.array, width)
    unevenness = ndimage.uniform_filter(np.abs(image.array - mean), width) + 0.01
    low, high = levels or (np.percentile(mean, 2) + 0.25 * np.ptp(mean), np.inf)
    cost = unevenness + np.maximum(low - mean, 0) + np.maximum(mean - high, 0)
    if near is None:
        return cost
    away = np.linalg.norm(image.positions(np.ones(mean.shape, bool)) - near, axis=1).reshape(mean.shape)
    return (cost if levels else unevenness) * (1 + (away / (0.7 * voxels * image.spacing)) ** 4)


def _around(seed: Seed, voxels: float) -> tuple[slice, ...]:
    reach = max(1, round(voxels))
    return tuple(slice(max(0, n - reach), n + reach + 1) for n in seed)


def _grown_from(seed: Seed, values: np.ndarray, edges: np.ndarray, voxels: float, expected: float) -> np.ndarray:
    sample = values[_around(seed, 0.4 * voxels)]
    for _ in range(2):
        organ = Gaussian.of_most(sample)
        tolerance = max(3 * organ.deviation, 0.07)
        alike = (np.abs(values - organ.mean) < tolerance) & (edges < 2 * tolerance)
        region = _opened(ndimage.uniform_filter(alike.astype(np.float32), 3) > 0.45, seed, voxels, expected)
        if not region.any():
            break
        sample = values[region]
    return region


def _opened(alike: np.ndarray, seed: Seed, voxels: float, expected: float) -> np.ndarray:
    """Opened until the seed's piece has parted from its neighbours, then closed over vessels."""
    depth = ndimage.distance_transform_edt(alike)
    for bridge in voxels * np.array([0.2, 0.28, 0.36, 0.45]):
        pieces = ndimage.label(depth > bridge)[0]
        near_seed = pieces[_around(seed, voxels)]
        if not near_seed.any():
            return np.zeros(alike.shape, bool)
        core = pieces == 1 + np.bincount(near_seed.ravel())[1:].argmax()
        region = ndimage.binary_dilation(core, iterations=round(3 * bridge) + 1, mask=alike)
        if region.sum() < 1.4 * expected:
            break
    return fill_cavities(region | ndimage.binary_closing(region, iterations=max(1, round(0.2 * voxels))))
