"""A known difference in shape, placed without the help of any model."""

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from shapeprior.geometry.grids import index_to_lps
from shapeprior.geometry.masks import crop_mask, mask_from_array

BUMP_SD_MM = 4.0


def with_bump(mask, height_mm):
    """The mask with a Gaussian bump on top, halfway along its length from front to back, and the bump's LPS centre.

    The mask is smoothed a little, also for a height of 0, so that the bump need not be a whole layer of voxels.
    """
    mask = crop_mask(mask, 5)
    inside, spacing = sitk.GetArrayFromImage(mask) > 0, mask.GetSpacing()[::-1]
    outside_mm = ndimage.distance_transform_edt(~inside, spacing) - ndimage.distance_transform_edt(inside, spacing)
    outside_mm = ndimage.gaussian_filter(outside_mm - np.sign(outside_mm) * min(spacing) / 2, 0.7)
    matrix = index_to_lps(mask)
    positions = np.stack(np.indices(inside.shape)[::-1], axis=-1) @ matrix[:3, :3].T + matrix[:3, 3]

    organ = positions[inside]
    section = organ[np.abs(organ[:, 1] - (organ[:, 1].min() + organ[:, 1].max()) / 2) <= max(spacing)]
    column = section[np.abs(section[:, 0] - section[:, 0].mean()) <= max(spacing)]
    centre = np.array([*column[:, :2].mean(axis=0), column[:, 2].max() + min(spacing) / 2])
    bump = height_mm * np.exp(-((positions - centre) ** 2).sum(axis=-1) / (2 * BUMP_SD_MM**2))
    return mask_from_array(outside_mm < bump, mask), centre
