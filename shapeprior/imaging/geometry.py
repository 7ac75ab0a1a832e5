"""Where an image's voxels lie in the patient."""

import itertools
import math
from collections.abc import Sequence

import numpy as np
import SimpleITK as sitk

RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])
GRID_TOLERANCE = 0.01  # voxels; headers store their geometry to a few digits


def index_to_lps(image: sitk.Image | sitk.ImageFileReader) -> np.ndarray:
    """The 4 x 4 matrix from voxel indices (x, y, z) to LPS millimetres. A fourth axis is ignored."""
    dimension = image.GetDimension()
    matrix = np.eye(4)
    matrix[:3, :3] = (np.reshape(image.GetDirection(), (dimension, dimension)) * image.GetSpacing())[:3, :3]
    matrix[:3, 3] = image.GetOrigin()[:3]
    return matrix


def place(image: sitk.Image, index_to_lps: np.ndarray) -> None:
    spacing = np.linalg.norm(index_to_lps[:3, :3], axis=0)
    image.SetSpacing(spacing.tolist())
    image.SetDirection((index_to_lps[:3, :3] / spacing).ravel().tolist())
    image.SetOrigin(index_to_lps[:3, 3].tolist())


def apply(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    return points @ matrix[:-1, :-1].T + matrix[:-1, -1]


def indices_of(points: np.ndarray, image: sitk.Image) -> np.ndarray:
    """LPS positions as continuous indices (x, y, z)."""
    return apply(np.linalg.inv(index_to_lps(image)), points)


def corner_voxels(size: Sequence[int]) -> np.ndarray:
    return np.array(list(itertools.product(*[(0, count - 1) for count in size[:3]])))


def corners_of(image: sitk.Image) -> np.ndarray:
    """The LPS centres of the eight corner voxels."""
    return apply(index_to_lps(image), corner_voxels(image.GetSize()))


def voxels_apart(index_to_lps: np.ndarray, other_to_lps: np.ndarray, size: Sequence[int]) -> float:
    """How far, at most, two matrices disagree about a voxel's place."""
    corners = corner_voxels(size)
    return float(np.abs(apply(np.linalg.inv(index_to_lps) @ other_to_lps, corners) - corners).max())


def lattice_offset(image: sitk.Image, reference: sitk.Image) -> np.ndarray | None:
    """Where the image starts among the reference's voxels, if the two differ by no more than cropping or padding."""
    corners = corner_voxels(image.GetSize())
    offsets = indices_of(corners_of(image), reference) - corners
    whole = offsets[0].round()
    return whole.astype(int) if np.abs(offsets - whole).max() < GRID_TOLERANCE else None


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


def empty_window(image: sitk.Image, start: np.ndarray, stop: np.ndarray) -> sitk.Image:
    """An empty mask on the image's voxels `start` to `stop` (x, y, z), which may reach beyond it."""
    window = sitk.Image((stop - start).tolist(), sitk.sitkUInt8)
    window.SetSpacing(image.GetSpacing())
    window.SetDirection(image.GetDirection())
    window.SetOrigin(image.TransformIndexToPhysicalPoint(start.tolist()))
    return window


def indices_where(chosen: np.ndarray) -> np.ndarray:
    """What `np.argwhere` gives, several times as fast."""
    return np.transpose(np.unravel_index(np.flatnonzero(chosen), chosen.shape))
