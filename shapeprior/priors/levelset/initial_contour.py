"""The initial contour, from region growing, edges and morphology, with no network (Platero et al., section 5).

Lengths are in depths: the radius of the largest ball in an average organ. Intensities are the preprocessed ones,
from about 0 to 1.
"""

import numpy as np
from scipy import ndimage

from shapeprior.appearance.regions import Gaussian
from shapeprior.errors import NotFoundError
from shapeprior.geometry.volume import Volume
from shapeprior.geometry.voxels import fill_cavities, label_components

MOST_SEEDS = 3  # the most even patch may lie in a neighbour that looks alike
PLAUSIBLE_VOLUMES = (0.6, 1.6)  # of the average; a region this large ends the search
CLICK_RANGE = 0.7  # depths; a seed's cost doubles this far from a click, and rises steeply beyond
LEAST_TOLERANCE = 0.07  # in intensity; a filtered patch is more even than the whole organ
MAJORITY = 0.45  # of a voxel's 27 neighbours must be like the organ, which removes specks and keeps the boundary
OPENING_RADII = np.array([0.2, 0.28, 0.36, 0.45])  # depths; tried in turn, since a large one removes thin parts too
LEAKING_VOLUME = 1.4  # of the average; a larger region is taken to include a neighbour


def initial_contour(
    image: Volume, depth: float, volume: float, levels: tuple[float, float] | None, near: np.ndarray | None
) -> Volume:
    """Of the regions grown from a few seeds in the filtered `image`, the one nearest the organ's volume, as a mask.

    `depth` and `volume` are an average organ's, in mm and mm³. `levels` is the range in which its intensity lies,
    if training saw images.
    """
    depth_voxels = depth / image.spacing
    organ_voxels = volume / image.spacing**3
    cost = _seed_cost(image, depth_voxels, levels, near)
    regions = []
    for _ in range(MOST_SEEDS):
        seed = np.unravel_index(cost.argmin(), cost.shape)
        region = _grow(image.array, seed, depth_voxels, organ_voxels)
        if region.any():
            regions.append(region)
        if PLAUSIBLE_VOLUMES[0] < region.sum() / organ_voxels < PLAUSIBLE_VOLUMES[1]:
            break
        cost[region] = cost[_box_around(seed, depth_voxels)] = np.inf
    if not regions:
        raise NotFoundError("The scan has no even region of the organ's size.")
    return image.with_array(min(regions, key=lambda region: abs(np.log(region.sum() / organ_voxels))))


def _seed_cost(image: Volume, depth: float, levels: tuple[float, float] | None, near: np.ndarray | None) -> np.ndarray:
    """Least in an even patch whose intensity suits the organ. From here on, `depth` is in voxels."""
    patch_width = 2 * max(1, round(0.55 * depth)) + 1  # about the largest cube within the organ's largest ball
    mean = ndimage.uniform_filter(image.array, patch_width)
    unevenness_floor = 0.01  # lets the distance from a click choose among perfectly even patches
    unevenness = ndimage.uniform_filter(np.abs(image.array - mean), patch_width) + unevenness_floor
    # Air is even too, so without training images the darkest quarter of the range is ruled out.
    low, high = levels or (np.percentile(mean, 2) + np.ptp(mean) / 4, np.inf)
    cost = unevenness + np.maximum(low - mean, 0) + np.maximum(mean - high, 0)
    if near is None:
        return cost
    return (cost if levels else unevenness) * (
        1 + (image.distances_to(near) / (CLICK_RANGE * depth * image.spacing)) ** 4
    )


def _grow(image: np.ndarray, seed: tuple, depth: float, organ_voxels: float) -> np.ndarray:
    """Confidence-connected growing that stops at edges: from the seed's intensities, then from the region's own."""
    edges = np.linalg.norm(np.gradient(image), axis=0)
    sample = image[_box_around(seed, half_width=0.4 * depth)]  # well within the even patch
    for _ in range(2):
        organ = Gaussian.of_most(sample)
        tolerance = max(3 * organ.deviation, LEAST_TOLERANCE)
        alike = (np.abs(image - organ.mean) < tolerance) & (edges < 2 * tolerance)
        region = _separate(ndimage.uniform_filter(alike.astype(np.float32), 3) > MAJORITY, seed, depth, organ_voxels)
        if not region.any():
            break
        sample = image[region]
    return region


def _separate(alike: np.ndarray, seed: tuple, depth: float, organ_voxels: float) -> np.ndarray:
    """The seed's component, opened until it has parted from its neighbours, and then closed over vessels."""
    distance = ndimage.distance_transform_edt(alike)
    for radius in depth * OPENING_RADII:
        components, _ = label_components(distance > radius)
        near_seed = components[_box_around(seed, depth)]
        if not near_seed.any():
            return np.zeros(alike.shape, bool)
        core = components == 1 + np.bincount(near_seed.ravel())[1:].argmax()
        # Dilation goes one axis at a time, so it takes three times the radius to win the corners back.
        region = ndimage.binary_dilation(core, iterations=round(3 * radius) + 1, mask=alike)
        if region.sum() < LEAKING_VOLUME * organ_voxels:
            break
    vessel_radius = max(1, round(0.2 * depth))  # voxels; narrower notches are closed
    return fill_cavities(region | ndimage.binary_closing(region, iterations=vessel_radius))


def _box_around(seed: tuple, half_width: float) -> tuple[slice, ...]:
    voxels = max(1, round(half_width))
    return tuple(slice(max(0, index - voxels), index + voxels + 1) for index in seed)
