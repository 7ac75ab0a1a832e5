"""Between an image on its own grid and a `Volume` on the working grid."""

from collections.abc import Callable

import numpy as np
import SimpleITK as sitk

from shapeprior.geometry.affines import affine, box_corners
from shapeprior.geometry.grids import centre_of, index_range, index_to_lps
from shapeprior.geometry.masks import mask_from_array
from shapeprior.geometry.resampling import average, averaging_weights, sharpening_weights, warp
from shapeprior.geometry.volume import Volume
from shapeprior.threads import chunks

_SLAB = 64  # slices drawn at a time, since a fine scan's whole box would be large as floats
_OCCUPIED = 0.25  # of a voxel; less than this does not widen a mask's box


def to_working_grid(
    image: sitk.Image, spacing: float, prepare: Callable[[np.ndarray], np.ndarray] = np.asarray, fill: float = 0.0
) -> Volume:
    """Average an image onto cubic voxels along the patient's axes.

    The grid is centred on the image, so the order of the image's voxels makes no difference.

    Parameters
    ----------
    image : SimpleITK.Image
    spacing : float
        The side of a working voxel, in mm.
    prepare : callable
        Maps the image's values, slab by slab, before they are averaged.
    fill : float
        The value of working voxels beyond an oblique image.
    """
    # Readers disagree about a header's last digits, so those are rounded away before they can tip a rounding.
    steps = [float(f"{step:.6g}") for step in image.GetSpacing()[::-1]]
    centre = (centre_of(image) / spacing).round(4) * spacing
    direction = np.reshape(image.GetDirection(), (3, 3)).round(6)

    voxels = sitk.GetArrayViewFromImage(image)
    weights = [averaging_weights(count, step, spacing) for count, step in zip(voxels.shape, steps, strict=True)]
    cubic = _sharpened_where_oblique(average(voxels, weights, prepare), direction).T
    half = (np.array(cubic.shape) - 1) * spacing / 2
    reach = np.round(np.abs(direction) @ half / (spacing / 2)) * (spacing / 2)
    grid = Volume.covering(centre - reach, centre + reach, spacing)
    return Volume(cubic, -half, spacing).resample_to(grid, np.linalg.inv(affine(direction, centre)), fill)


def occupancy(mask: sitk.Image, spacing: float, margin: float = 0.0) -> Volume:
    """The share of each working voxel that a mask fills, in a box `margin` mm wider than the mask."""
    shares = to_working_grid(mask, spacing)
    low, high = shares.bounds(shares.array >= min(_OCCUPIED, shares.array.max()))
    reach = margin + 2 * spacing
    return shares.crop(low - reach, high + reach, fill=0.0)


def mask_from_field(field: Volume, reference: sitk.Image) -> sitk.Image:
    """The voxels of `reference` at which `field` is positive. Only those near the organ are visited."""
    mask = np.zeros(reference.GetSize()[::-1], bool)
    low, high = field.bounds(field.array > 0)
    ends = index_range(box_corners(low - field.spacing, high + field.spacing), reference)
    start, stop = np.clip(ends, 0, reference.GetSize())[:, ::-1]
    part = mask[tuple(map(slice, start, stop))]
    part_to_field = np.linalg.inv(field.index_to_lps) @ index_to_lps(reference) @ affine(np.eye(3)[::-1], start[::-1])
    for slab in chunks(len(part), _SLAB):
        slab_to_field = part_to_field @ affine(np.eye(3), np.array([slab.start, 0, 0]))
        part[slab] = warp(field.array, slab_to_field, part[slab].shape, -1.0) > 0
    return mask_from_array(mask, reference)


def _sharpened_where_oblique(voxels: np.ndarray, direction: np.ndarray) -> np.ndarray:
    """Prepares cubic voxels [z, y, x] for being turned. The blur of that would shrink a small organ's outline."""
    # An axis is oblique if it drifts by over half a voxel across the scan.
    drifts = np.sqrt(np.abs(1 - (direction**2).max(axis=0)))[::-1] * max(voxels.shape)
    if drifts.max() < 0.5:
        return voxels
    weights = [
        sharpening_weights(count) if drift >= 0.5 else np.eye(count, dtype=np.float32)
        for count, drift in zip(voxels.shape, drifts, strict=True)
    ]
    sharp = np.clip(average(voxels, weights), np.fmin.reduce(voxels, None), np.fmax.reduce(voxels, None))
    return np.where(np.isnan(sharp), voxels, sharp)  # a missing voxel does not take its neighbours with it
