"""Training shapes, and the measures of a shape that do not depend on the method."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from scipy import ndimage
from scipy.spatial.distance import cdist

from shapeprior.errors import NotFoundError
from shapeprior.geometry.distances import signed_distance
from shapeprior.geometry.masks import volume_ml
from shapeprior.geometry.volume import Volume, occupancy
from shapeprior.geometry.voxels import equivalent_radius, fill_cavities, largest_component

FEWEST_VOXELS = 8  # 2 x 2 x 2; fewer give no pose
POROUS_GENUS, ENVELOPE_GENUS = 8, 2  # a label with more tunnels than the first is closed until it has the second
LARGEST_CLOSING = 0.3  # organ radii; a larger ball would also fill the organ's own hollows
# Voxels per organ radius in a distance map. Thin parts must span a few voxels; beyond that, finer only costs time.
COARSEST, FINEST = 9, 16
LLOYD_STEPS = 4  # enough to move farthest-point samples off the surface


@dataclass(frozen=True)
class TrainingShape:
    """One whole organ, under the name by which messages call it."""

    name: str
    mask: sitk.Image


def distance_map_of(mask: sitk.Image) -> tuple[Volume, bool]:
    """A mask's signed distance map, and whether the mask is porous. If so, the map is that of its outer envelope."""
    radius = equivalent_radius(1000 * volume_ml(mask))
    fine_spacing = max(radius / 40, min(mask.GetSpacing()))  # the mask's own, unless that is needlessly fine
    occupied = occupancy(mask, fine_spacing, margin=LARGEST_CLOSING * radius)
    porous = genus_of(occupied.array > 0.5) > POROUS_GENUS
    if porous:
        occupied = _envelope(occupied, radius)
        radius = equivalent_radius(occupied.array.sum() * occupied.spacing**3)
    area = np.linalg.norm(np.gradient(occupied.array), axis=0).sum()
    thickness = occupied.array.sum() / area * occupied.spacing
    spacing = float(np.clip(thickness / 2, radius / FINEST, radius / COARSEST))
    return signed_distance(occupied.resample(spacing)), porous


def interior_balls_of(mask: sitk.Image) -> np.ndarray:
    """The `interior_balls` of a mask."""
    return interior_balls(distance_map_of(mask)[0])


def interior_balls(distance: Volume) -> np.ndarray:
    """Rows (x, y, z, radius) of balls that fill a shape evenly, each as large as it is deep, in LPS mm.

    `registration` aligns shapes by them, since medial balls differ too much between two shapes that are alike.
    """
    interior = distance.positions(distance.array > 0)
    centres = farthest_point_sample(interior, count=130)  # registration's time grows with the square of the count
    for _ in range(LLOYD_STEPS):
        nearest = cdist(interior, centres, "sqeuclidean").argmin(1)
        centres = np.array([interior[nearest == number].mean(0) for number in np.unique(nearest)])
    return np.column_stack([centres, np.maximum(distance.interpolate(centres), 0)])


def organ_positions(grid: Volume, inside: np.ndarray) -> np.ndarray:
    """The positions of an organ's voxels in a scan. Raises NotFoundError if they are too few to fit a shape to."""
    if np.count_nonzero(inside) < FEWEST_VOXELS:
        raise NotFoundError("Nothing in the scan looks like the organ.")
    return grid.positions(inside)


def farthest_point_sample(points: np.ndarray, count: int) -> np.ndarray:
    """An evenly spread subset: each next point is the one farthest from those before it."""
    chosen, gaps = [0], np.full(len(points), np.inf)
    for _ in range(min(count, len(points)) - 1):
        np.minimum(gaps, cdist(points[chosen[-1:]], points, "sqeuclidean")[0], out=gaps)
        chosen.append(int(gaps.argmax()))
    return points[chosen]


def subsample(points: np.ndarray, most: int) -> np.ndarray:
    """Every nth point, so that at most `most` are left."""
    return points[:: 1 + len(points) // most]


def genus_of(inside: np.ndarray) -> int:
    """The number of tunnels through the largest component, from its Euler number as a 6-connected cubical complex."""
    cells, signs = [fill_cavities(largest_component(inside))], [1]  # vertices, then edges, faces and cubes
    for axis in range(3):
        ahead, behind = (slice(None),) * axis + (slice(1, None),), (slice(None),) * axis + (slice(-1),)
        cells += [cell[ahead] & cell[behind] for cell in cells]
        signs += [-sign for sign in signs]
    return max(0, 1 - sum(sign * int(cell.sum()) for sign, cell in zip(signs, cells, strict=True)))


def most_typical(descriptors: np.ndarray) -> int:
    """The number of the row that is nearest to the columns' medians."""
    return int(np.abs(descriptors - np.median(descriptors, 0)).sum(1).argmin())


def _envelope(occupied: Volume, radius: float) -> Volume:
    """The morphological closing with the smallest ball that leaves at most `ENVELOPE_GENUS` tunnels."""
    outside = ndimage.distance_transform_edt(occupied.array <= 0.5)
    # In voxels. A ball of 1.5 is the first to include diagonal neighbours.
    for ball_radius in np.geomspace(1, max(1.5, LARGEST_CLOSING * radius / occupied.spacing), num=6):
        closed = fill_cavities(ndimage.distance_transform_edt(outside <= ball_radius) > ball_radius)
        if genus_of(closed) <= ENVELOPE_GENUS:
            break
    return occupied.with_array(closed.astype(np.float32))
