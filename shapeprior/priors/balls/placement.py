"""Where to start the search when no detector has placed the organ: template matching with the mean shape."""

import numpy as np
import scipy  # its subpackages are slow to import, and this way each loads on first use

from shapeprior.appearance.preprocessing import PreparedScan
from shapeprior.errors import NotFoundError
from shapeprior.geometry.volume import Volume
from shapeprior.geometry.voxels import equivalent_radius

RING, MARGIN = 0.5, 0.6  # organ radii: the surroundings that the shape is compared with, and the room left for them
CLEAR_MATCH = 0.4  # the share of the local variance that the shape and its ring must explain for it to stand out
FAINT_MATCH = 0.1  # of the strongest contrast; added to every variance, so that a flat place cannot score high
CROP_WIDTH = 3.5  # half-widths of the template; a scan no wider than this is a crop, with its organ in the middle


def best_place(scan: PreparedScan, mean_shape: Volume, upright: bool, near: np.ndarray | None) -> np.ndarray:
    """The centroid, in LPS mm, at which the mean shape differs most clearly from its surroundings.

    With `near`, only places whose template reaches that point count. Raises NotFoundError if none stands out.
    """
    points = mean_shape.positions(mean_shape.array > 0)
    radius = equivalent_radius(len(points) * mean_shape.spacing**3)
    centroid = points.mean(0)
    half_width = np.abs(points - centroid).max() + MARGIN * radius
    image = scan.values if near is None else scan.values.crop(near - 2 * half_width, near + 2 * half_width)
    image = image.resample(spacing=max(image.spacing, radius / 6))  # coarse, since the search refines the place

    half_grid = np.ceil(half_width / image.spacing) * image.spacing
    grid = Volume.covering(centroid - half_grid, centroid + half_grid, image.spacing)
    if upright:
        template = mean_shape.resample_to(grid, fill=-1.0).array > 0
    else:  # in any pose: the ball that holds 70 % of the shape
        template = grid.distances_to(centroid) < np.percentile(np.linalg.norm(points - centroid, axis=1), 70)
    scores = _explained_variance(image.array, template, ring=max(2, round(RING * radius / image.spacing)))

    if near is not None:
        scores[image.distances_to(near) > half_width] = 0
    if scores.max() > CLEAR_MATCH or not upright:
        return image.position(np.array(np.unravel_index(scores.argmax(), scores.shape)))
    if near is not None:
        return near
    if np.all(image.far_corner - image.origin < CROP_WIDTH * half_width):
        return (image.origin + image.far_corner) / 2
    raise NotFoundError("Nothing of the organ's shape stands out, and the model saw no images. Give a point in it.")


def _explained_variance(image: np.ndarray, template: np.ndarray, ring: int) -> np.ndarray:
    """At each voxel, Otsu's between-class share of the variance, for the template and `ring` voxels around it."""
    window = scipy.ndimage.binary_dilation(template, iterations=ring)
    padded = np.pad(image.astype(float), len(template) // 2, mode="edge")

    def mean_over(region: np.ndarray, values: np.ndarray) -> np.ndarray:
        return scipy.signal.correlate(values, region / region.sum(), "valid", "fft")

    fraction = template.sum() / window.sum()
    mean = mean_over(window, padded)
    between = fraction / (1 - fraction) * (mean_over(template, padded) - mean) ** 2
    return between / (mean_over(window, padded**2) - mean**2 + FAINT_MATCH * between.max() + 1e-6)
