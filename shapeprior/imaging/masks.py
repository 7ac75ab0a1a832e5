"""Binary masks: cleaning, cropping, measuring and moving them between grids."""

import itertools
import math

import numpy as np
import SimpleITK as sitk

Box = tuple[slice, ...]  # in array order: z, y, x

SMALLEST_PIECE = 0.2  # of the largest: keeps both sides of a pair, drops slips of the brush
GRID_TOLERANCE = 0.01  # voxels; headers store their geometry to a few digits


def volume_ml(mask: sitk.Image) -> float:
    return int(np.count_nonzero(sitk.GetArrayViewFromImage(mask))) * math.prod(mask.GetSpacing()) / 1000


def index_to_lps(image: sitk.Image) -> np.ndarray:
    """The 4 x 4 matrix from voxel indices (x, y, z) to LPS millimetres."""
    matrix = np.eye(4)
    matrix[:3, :3] = np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing()
    matrix[:3, 3] = image.GetOrigin()
    return matrix


def corner_indices(image: sitk.Image, reference: sitk.Image) -> np.ndarray:
    """The centres of the image's eight corner voxels, as continuous indices of the reference."""
    corners = np.array(list(itertools.product(*[(0, size - 1) for size in image.GetSize()], [1])))
    return (corners @ (np.linalg.inv(index_to_lps(reference)) @ index_to_lps(image)).T)[:, :3]


def same_grid(image: sitk.Image, other: sitk.Image) -> bool:
    return image.GetSize() == other.GetSize() and bool(
        np.abs(corner_indices(image, other) - corner_indices(other, other)).max() < GRID_TOLERANCE
    )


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


def touches_edge(mask: sitk.Image) -> bool:
    voxels = sitk.GetArrayViewFromImage(mask)
    return any(voxels.swapaxes(0, axis)[end].any() for axis in range(3) for end in (0, -1))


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
    """The mask with exactly the reference's grid."""
    if same_grid(mask, reference):
        moved = sitk.Cast(mask, sitk.sitkUInt8)
        moved.CopyInformation(reference)
        return moved
    return sitk.Resample(mask, reference, sitk.Transform(), sitk.sitkNearestNeighbor, 0, sitk.sitkUInt8)
