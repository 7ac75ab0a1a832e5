"""Where to start the search when there is neither a click nor a classifier."""

import numpy as np
from scipy import ndimage

from shapeprior.appearance.preprocessing import PreparedScan
from shapeprior.errors import NotFoundError
from shapeprior.geometry.volume import Volume
from shapeprior.geometry.voxels import equivalent_radius

CLEAR = 0.4  # the share of the local variance that two regions must explain


def best_place(scan: PreparedScan, mean_shape: Volume, upright: bool, near: np.ndarray | None) -> np.ndarray:
    """The centroid at which the mean shape best divides its surroundings into two even regions, near a click."""
    from scipy import signal  # slow to import

    radius = equivalent_radius(np.sum(mean_shape.array > 0) * mean_shape.spacing**3)
    points = mean_shape.positions(mean_shape.array > 0)
    centroid = points.mean(0)
    reach = np.abs(points - centroid).max() + 0.6 * radius
    values = scan.values if near is None else scan.values.crop(near - 2 * reach, near + 2 * reach)
    values = values.resample(max(values.spacing, radius / 6))
    half = np.ceil(reach / values.spacing) * values.spacing
    grid = Volume.covering(centroid - half, centroid + half, values.spacing)
    inside = mean_shape.resample_to(grid, fill=-1.0).array > 0
    if not upright:  # any pose: the ball that holds most of the shape
        away = np.linalg.norm(grid.positions(np.ones(inside.shape, bool)) - centroid, axis=1).reshape(inside.shape)
        inside = away < np.percentile(np.linalg.norm(points - centroid, axis=1), 70)
    window = ndimage.binary_dilation(inside, iterations=max(2, round(0.5 * radius / values.spacing)))
    padded = np.pad(values.array.astype(float), len(inside) // 2, mode="edge")

    def mean_over(region: np.ndarray, image: np.ndarray) -> np.ndarray:
        return signal.correlate(image, region / region.sum(), "valid", "fft")

    share, mean = inside.sum() / window.sum(), mean_over(window, padded)
    explained = share / (1 - share) * (mean_over(inside, padded) - mean) ** 2
    clarity = explained / (mean_over(window, padded**2) - mean**2 + 0.1 * explained.max() + 1e-6)
    if near is not None:
        away = np.linalg.norm(values.positions(np.ones(clarity.shape, bool)) - near, axis=1)
        clarity[away.reshape(clarity.shape) > reach] = 0
    if clarity.max() > CLEAR or not upright:
        return values.position(np.array(np.unravel_index(clarity.argmax(), clarity.shape)))
    if near is not None:
        return near
    if np.all(values.far_corner - values.origin < 3.5 * reach):  # a crop shows its organ in the middle
        return (values.origin + values.far_corner) / 2
    raise NotFoundError("Nothing of the organ's shape stands out, and the model saw no images. Give a point in it.")
