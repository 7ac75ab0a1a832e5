"""Binary masks: cleaning, cropping, measuring and moving them between grids."""

import numpy as np
import SimpleITK as sitk

from shapeprior.errors import InputError
from shapeprior.imaging.geometry import (
    apply,
    corners_of,
    empty_window,
    index_range,
    index_to_lps,
    indices_of,
    indices_where,
    lattice_offset,
    voxel_volume,
)
from shapeprior.imaging.integrity import MOST_VOXELS

Box = tuple[slice, ...]  # in array order: z, y, x

SMALLEST_PIECE = 0.2  # of the largest: keeps both sides of a pair, drops slips of the brush


def volume_ml(mask: sitk.Image) -> float:
    return int(np.count_nonzero(sitk.GetArrayViewFromImage(mask))) * voxel_volume(mask) / 1000


def mask_from_array(inside: np.ndarray, reference: sitk.Image, start: tuple[int, ...] = (0, 0, 0)) -> sitk.Image:
    """A mask with the reference's axes whose first voxel is the reference's voxel `start` (z, y, x)."""
    mask = sitk.GetImageFromArray(np.asarray(inside, dtype=bool).view(np.uint8))
    mask.SetSpacing(reference.GetSpacing())
    mask.SetDirection(reference.GetDirection())
    mask.SetOrigin(reference.TransformIndexToPhysicalPoint([int(index) for index in start[::-1]]))
    return mask


def bounding_box(voxels: np.ndarray) -> Box | None:
    """The smallest box around the non-zero voxels, or None if there are none."""
    box = [slice(None)] * 3
    for axis in range(3):
        occupied = np.flatnonzero(voxels[tuple(box)].any(axis=tuple({0, 1, 2} - {axis})))
        if not occupied.size:
            return None
        box[axis] = slice(int(occupied[0]), int(occupied[-1]) + 1)
    return tuple(box)


def crop_mask(mask: sitk.Image, margin: int = 0) -> sitk.Image:
    """The organ's box with `margin` empty voxels on every side, beyond the mask's edge if need be."""
    voxels = sitk.GetArrayViewFromImage(mask)
    box = bounding_box(voxels) or (slice(0, 1),) * 3
    return mask_from_array(np.pad(voxels[box], margin), mask, tuple(side.start - margin for side in box))


def border_indices(mask: sitk.Image) -> np.ndarray:
    """The organ's voxels (x, y, z) that share a face with the background or lie on the grid's edge."""
    voxels = sitk.GetArrayViewFromImage(mask)
    box = bounding_box(voxels) or (slice(0, 1),) * 3
    inside = np.pad(voxels[box] != 0, 1)
    interior = inside.copy()
    for axis in range(3):
        eroded, whole = interior.swapaxes(0, axis), inside.swapaxes(0, axis)
        eroded[1:] &= whole[:-1]
        eroded[:-1] &= whole[1:]
    indices = indices_where(inside ^ interior)
    return (indices + [side.start - 1 for side in box])[:, ::-1]


def border_points(mask: sitk.Image) -> np.ndarray:
    """The same voxels' centres, in LPS."""
    return apply(index_to_lps(mask), border_indices(mask))


def clean_mask(mask: sitk.Image) -> sitk.Image:
    """The mask without stray islands and closed cavities, on the same grid. Tunnels stay."""
    from scipy import ndimage  # slow to import, and segmenting does not always need it

    voxels = sitk.GetArrayViewFromImage(mask)
    clean = np.zeros(voxels.shape, dtype=bool)
    if box := bounding_box(voxels):
        pieces, _ = ndimage.label(voxels[box], np.ones((3, 3, 3)))
        sizes = np.bincount(pieces.ravel())
        sizes[0] = 0
        kept = (sizes >= SMALLEST_PIECE * sizes.max())[pieces]
        gaps, _ = ndimage.label(np.pad(~kept, 1, constant_values=True))
        clean[box] = gaps[1:-1, 1:-1, 1:-1] != gaps[0, 0, 0]
    return mask_from_array(clean, mask)


def mask_on_grid(mask: sitk.Image, reference: sitk.Image) -> sitk.Image:
    """The mask with exactly the reference's grid: each voxel takes the nearest one's value."""
    if lattice_offset(mask, reference) is None:
        organ = crop_mask(mask, 1)
        start, stop = np.clip(index_range(corners_of(organ), reference), 0, reference.GetSize())
        window = empty_window(reference, start, np.maximum(stop, start + 1))
        mask = sitk.Resample(organ, window, sitk.Transform(), sitk.sitkNearestNeighbor)
    offset = indices_of(np.array(mask.GetOrigin()), reference).round().astype(int)[::-1]
    voxels = sitk.GetArrayViewFromImage(mask)
    inside = np.zeros(reference.GetSize()[::-1], dtype=bool)
    start, stop = np.clip([offset, offset + voxels.shape], 0, inside.shape)
    if (stop > start).all():
        inside[tuple(map(slice, start, stop))] = voxels[tuple(map(slice, start - offset, stop - offset))]
    moved = mask_from_array(inside, reference)
    moved.CopyInformation(reference)
    return moved


def window_around(points: np.ndarray, lattice: sitk.Image, name: str) -> sitk.Image:
    """An empty mask around the points whose voxels continue the lattice's."""
    start, stop = index_range(points, lattice)
    if np.prod(stop - start, dtype=float) > MOST_VOXELS:
        raise InputError(f"{name} is far larger than the image that it is compared with. Are they in the same units?")
    return empty_window(lattice, start, stop)
