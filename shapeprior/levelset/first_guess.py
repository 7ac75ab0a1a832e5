"""A first outline from region growing, edges and morphology, with no classifier (Platero et al., section 5)."""

import numpy as np
from scipy import ndimage

from shapeprior.appearance.regions import Gaussian
from shapeprior.errors import NotFoundError
from shapeprior.imaging.distances import filled
from shapeprior.imaging.grids import Volume


def first_guess(
    image: Volume, thickness: float, volume: float, levels: tuple[float, float] | None, near: np.ndarray | None
) -> tuple[Volume, Gaussian]:
    """The region, and its intensities in the filtered `image`.

    `thickness` is the radius of the largest ball in an average organ, `volume` its volume, and `levels` the
    range in which its intensity lies, if training saw images.
    """
    values, voxels = image.array, thickness / image.spacing
    seed = _seed(image, voxels, volume, levels, near)
    reach = max(1, round(0.4 * voxels))
    organ = Gaussian.of_most(values[tuple(slice(max(0, n - reach), n + reach + 1) for n in seed)])
    edges = np.linalg.norm(np.gradient(values), axis=0)
    region = np.zeros(values.shape, bool)
    for _ in range(2):
        tolerance = max(2.5 * organ.deviation, 0.04)
        alike = (np.abs(values - organ.mean) < tolerance) & (edges < 1.5 * tolerance)
        region = _grown(
            ndimage.uniform_filter(alike.astype(np.float32), 3) > 0.5, seed, voxels, volume / image.spacing**3
        )
        organ = Gaussian.of_most(values[region])
    return image.holding(region), organ


def _seed(
    image: Volume, voxels: float, volume: float, levels: tuple[float, float] | None, near: np.ndarray | None
) -> tuple[int, ...]:
    """The most even patch of the organ's thickness whose level suits the organ."""
    width = 2 * max(1, round(0.55 * voxels)) + 1
    mean = ndimage.uniform_filter(image.array, width)
    unevenness = ndimage.uniform_filter(np.abs(image.array - mean), width) + 0.01
    low, high = levels or (np.percentile(mean, 2) + 0.25 * np.ptp(mean), np.inf)
    cost = unevenness + np.maximum(low - mean, 0) + np.maximum(mean - high, 0)
    if near is not None:
        away = np.linalg.norm(image.positions(np.ones(mean.shape, bool)) - near, axis=1).reshape(mean.shape)
        cost = (cost if levels else unevenness) * (1 + (away / (0.7 * voxels * image.spacing)) ** 4)
    return tuple(int(n) for n in np.unravel_index(cost.argmin(), cost.shape))


def _grown(alike: np.ndarray, seed: tuple[int, ...], voxels: float, expected: float) -> np.ndarray:
    """Opened until the seed's piece has parted from its neighbours, then closed over vessels."""
    depth = ndimage.distance_transform_edt(alike)
    for bridge in voxels * np.array([0.2, 0.28, 0.36, 0.45]):
        pieces = ndimage.label(depth > bridge)[0]
        near_seed = pieces[tuple(slice(max(0, n - round(voxels)), n + round(voxels) + 1) for n in seed)]
        if not near_seed.any():
            raise NotFoundError("The scan has no even region of the organ's size.")
        core = pieces == 1 + np.bincount(near_seed.ravel())[1:].argmax()
        region = ndimage.binary_dilation(core, iterations=round(2 * bridge) + 1, mask=alike)
        if region.sum() < 1.4 * expected:
            break
    return filled(region | ndimage.binary_closing(region, iterations=max(1, round(0.2 * voxels))))
