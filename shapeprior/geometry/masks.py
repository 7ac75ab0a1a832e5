"""Binary masks as `SimpleITK.Image`: cleaning, cropping, measuring, and moving them between grids."""

from collections.abc import Sequence

import numpy as np
import SimpleITK as sitk

from shapeprior.errors import InputError
from shapeprior.geometry.affines import transform_points
from shapeprior.geometry.grids import (
    MOST_VOXELS,
    corners_of,
    index_range,
    index_to_lps,
    indices_of,
    on_one_lattice,
    voxel_volume,
)
from shapeprior.geometry.voxels import bounding_box, fill_cavities, indices_where, label_components

SMALLEST_COMPONENT = 0.2  # of the largest: keeps both sides of a pair, and drops slips of the brush


def count_voxels(mask: sitk.Image) -> int:
    return int(np.count_nonzero(sitk.GetArrayViewFromImage(mask)))


def volume_ml(mask: sitk.Image) -> float:
    return count_voxels(mask) * voxel_volume(mask) / 1000


def mask_from_array(inside: np.ndarray, reference: sitk.Image, start: Sequence[int] = (0, 0, 0)) -> sitk.Image:
    """A mask with the reference's axes, whose first voxel is the reference's voxel `start` (z, y, x)."""
    mask = sitk.GetImageFromArray(np.asarray(inside, dtype=bool).view(np.uint8))
    mask.SetSpacing(reference.GetSpacing())
    mask.SetDirection(reference.GetDirection())
    mask.SetOrigin(reference.TransformIndexToPhysicalPoint([int(index) for index in start[::-1]]))
    return mask


def crop_mask(mask: sitk.Image, margin: int = 0) -> sitk.Image:
    """The organ's box with `margin` empty voxels on every side, beyond the mask's edge if need be."""
    voxels = sitk.GetArrayViewFromImage(mask)
    box = bounding_box(voxels)
    return mask_from_array(np.pad(voxels[box], margin), mask, [side.start - margin for side in box])


def border_indices(mask: sitk.Image) -> np.ndarray:
    """The organ's voxels (x, y, z) that share a face with the background or lie on the grid's edge."""
    voxels = sitk.GetArrayViewFromImage(mask)
    box = bounding_box(voxels)
    inside = np.pad(voxels[box] != 0, 1)
    interior = np.logical_and.reduce([np.roll(inside, step, axis) for axis in range(3) for step in (-1, 1)])
    return (indices_where(inside & ~interior) + [side.start - 1 for side in box])[:, ::-1]


def border_points(mask: sitk.Image) -> np.ndarray:
    """The positions of the voxels of `border_indices`."""
    return transform_points(index_to_lps(mask), border_indices(mask))


def split_mask(mask: sitk.Image) -> list[sitk.Image]:
    """Each connected component of a cleaned label, on the label's grid."""
    components, sizes = label_components(sitk.GetArrayViewFromImage(mask), diagonal=True)
    return [mask_from_array(components == number, mask) for number in range(1, len(sizes))]


def clean_mask(mask: sitk.Image) -> sitk.Image:
    """The mask without stray islands and closed cavities, on the same grid. Tunnels stay."""
    voxels = sitk.GetArrayViewFromImage(mask)
    box = bounding_box(voxels)
    components, sizes = label_components(voxels[box], diagonal=True)
    is_kept = sizes >= max(1, SMALLEST_COMPONENT * sizes.max())
    clean = np.zeros(voxels.shape, dtype=bool)
    clean[box] = fill_cavities(is_kept[components])
    return mask_from_array(clean, mask)


def mask_on_grid(mask: sitk.Image, reference: sitk.Image) -> sitk.Image:
    """The mask with exactly the reference's grid: each voxel takes the nearest one's value."""
    if not on_one_lattice(mask, reference):
        organ = crop_mask(mask, 1)
        start, stop = np.clip(index_range(corners_of(organ), reference), 0, reference.GetSize())
        grid = _empty_mask(reference, start, np.maximum(stop, start + 1))
        mask = sitk.Resample(organ, grid, sitk.Transform(), sitk.sitkNearestNeighbor)
    offset = indices_of(np.array(mask.GetOrigin()), reference).round().astype(int)[::-1]
    voxels = sitk.GetArrayViewFromImage(mask)
    inside = np.zeros(reference.GetSize()[::-1], dtype=bool)
    start, stop = np.clip([offset, offset + voxels.shape], 0, inside.shape)
    if (stop > start).all():
        inside[tuple(map(slice, start, stop))] = voxels[tuple(map(slice, start - offset, stop - offset))]
    return mask_from_array(inside, reference)


def masks_meet(first: sitk.Image, second: sitk.Image) -> bool:
    """Whether two masks, on any grids, share a voxel."""
    return count_voxels(first & mask_on_grid(second, first)) > 0


def grid_around(points: np.ndarray, lattice: sitk.Image, name: str) -> sitk.Image:
    """An empty mask around the points, whose voxels continue the lattice's. `name` is the points' in a message."""
    start, stop = index_range(points, lattice)
    if np.prod(stop - start, dtype=float) > MOST_VOXELS:
        raise InputError(f"{name} is far larger than the image that it is compared with. Are they in the same units?")
    return _empty_mask(lattice, start, stop)


def _empty_mask(lattice: sitk.Image, start: np.ndarray, stop: np.ndarray) -> sitk.Image:
    return mask_from_array(np.zeros((stop - start)[::-1], bool), lattice, start[::-1].tolist())
