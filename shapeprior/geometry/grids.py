"""Where the voxels of a `SimpleITK.Image` lie in the patient. Indices are (x, y, z), positions LPS millimetres."""

import math
from collections.abc import Sequence

import numpy as np
import SimpleITK as sitk

from shapeprior.geometry.affines import MIRROR, box_corners, transform_points

GRID_TOLERANCE = 0.01  # voxels; headers store their geometry to a few digits
MOST_VOXELS = 2**31  # in any image: four times a 512 x 512 x 2000 scan


def index_to_lps(image: sitk.Image | sitk.ImageFileReader) -> np.ndarray:
    """The 4 x 4 matrix from voxel indices to positions. A fourth axis is ignored."""
    dimension = image.GetDimension()
    matrix = np.eye(4)
    matrix[:3, :3] = (np.reshape(image.GetDirection(), (dimension, dimension)) * image.GetSpacing())[:3, :3]
    matrix[:3, 3] = image.GetOrigin()[:3]
    return matrix


def set_index_to_lps(image: sitk.Image, index_to_lps: np.ndarray) -> None:
    """Set the image's spacing, direction and origin, in place."""
    spacing = np.linalg.norm(index_to_lps[:3, :3], axis=0)
    image.SetSpacing(spacing.tolist())
    image.SetDirection((index_to_lps[:3, :3] / spacing).ravel().tolist())
    image.SetOrigin(index_to_lps[:3, 3].tolist())


def indices_of(points: np.ndarray, image: sitk.Image) -> np.ndarray:
    """Positions as continuous indices."""
    return transform_points(np.linalg.inv(index_to_lps(image)), points)


def voxels_of(points: np.ndarray, image: sitk.Image) -> list[list[int]]:
    """The index of the voxel that holds each of (n, 3) positions."""
    return np.floor(indices_of(points, image) + 0.5).astype(int).tolist()


def corners_of(image: sitk.Image) -> np.ndarray:
    """The positions of the eight corner voxels."""
    return transform_points(index_to_lps(image), _corner_voxels(image.GetSize()))


def centre_of(image: sitk.Image) -> np.ndarray:
    return transform_points(index_to_lps(image), (np.array(image.GetSize()) - 1) / 2)


def voxels_apart(index_to_lps: np.ndarray, other_to_lps: np.ndarray, size: Sequence[int]) -> float:
    """How far, at most, two matrices disagree about a voxel's place."""
    corners = _corner_voxels(size)
    return float(np.abs(transform_points(np.linalg.inv(index_to_lps) @ other_to_lps, corners) - corners).max())


def on_one_lattice(image: sitk.Image, reference: sitk.Image) -> bool:
    """Whether the two grids differ by no more than cropping or padding."""
    offsets = indices_of(corners_of(image), reference) - _corner_voxels(image.GetSize())
    return bool(np.abs(offsets - offsets[0].round()).max() < GRID_TOLERANCE)


def voxel_volume(image: sitk.Image) -> float:
    """In cubic millimetres, on sheared grids too."""
    return math.prod(image.GetSpacing()) * abs(float(np.linalg.det(np.reshape(image.GetDirection(), (3, 3)))))


def shear(image: sitk.Image) -> float:
    """The largest cosine between two of the axes."""
    axes = np.reshape(image.GetDirection(), (3, 3))
    return float(np.abs(axes.T @ axes - np.eye(3)).max())


def index_range(points: np.ndarray, image: sitk.Image) -> tuple[np.ndarray, np.ndarray]:
    """The first index and the one past the last of a box that holds the points. It may reach beyond the image."""
    indices = indices_of(points, image)
    return np.floor(indices.min(axis=0)).astype(int), np.ceil(indices.max(axis=0)).astype(int) + 1


def mirrored_image(image: sitk.Image) -> sitk.Image:
    """The same voxels, reflected in the plane x = 0."""
    reflected = sitk.Image(image)
    set_index_to_lps(reflected, np.diag([*MIRROR, 1]) @ index_to_lps(image))
    return reflected


def cropped_image(image: sitk.Image, low: np.ndarray, high: np.ndarray) -> sitk.Image:
    """The voxels that cover the box between two positions, or the nearest ones."""
    start, stop = index_range(box_corners(low, high), image)
    start = np.clip(start, 0, np.array(image.GetSize()) - 1)
    stop = np.clip(stop, start + 1, image.GetSize())
    return sitk.RegionOfInterest(image, (stop - start).tolist(), start.tolist())


def _corner_voxels(size: Sequence[int]) -> np.ndarray:
    return box_corners(np.zeros(3), np.subtract(size[:3], 1))
