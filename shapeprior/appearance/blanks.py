"""Finds the voxels that hold no data because they were overwritten with one value.

The arrays hold working intensities, and NaN beyond the scan.
"""

from types import SimpleNamespace

import numpy as np
from scipy import ndimage

from shapeprior.geometry.voxels import dice, label_components, outer_background

_ROUNDING = 1e-6  # intensities that differ by less were equal before resampling
_SATURATED = 1e-3  # an intensity this near the lowest or the highest is air, padding or clipped
_FEWEST_BLOCK_VOXELS = 50  # fewer can be equal by chance
# Where blank slices cut through the body. Slices of air count only if the body looks alike on both sides.
_CUT = SimpleNamespace(
    tissue=0.1,  # above air by this much, a voxel is body
    area=0.08,  # the least share of the slice that is body on both sides; a table is less
    dice=0.6,  # the least overlap of the body on the two sides
    partly_blank=0.85,  # of the next slice's contrast with the blank; a slice with less was averaged with the blank
)


def blanked_slices(values: np.ndarray) -> np.ndarray:
    """The mask of runs of uniform slices, along any axis. The air around the body or above the table is not one."""
    blank = np.zeros(values.shape, bool)
    for axis in range(3):
        slices = np.moveaxis(values, axis, 0)
        is_uniform = ~(np.fmax.reduce(slices, (1, 2)) - np.fmin.reduce(slices, (1, 2)) > _ROUNDING)
        for (run,) in ndimage.find_objects(label_components(is_uniform)[0]):
            if run.start < 2 or run.stop > len(slices) - 2:
                continue
            # How the slices before and after the run differ from it: the adjacent two, and the next two.
            adjacent = np.nan_to_num(np.abs(slices[[run.start - 1, run.stop]] - slices[run.start]))
            further = np.nan_to_num(np.abs(slices[[run.start - 2, run.stop + 1]] - slices[run.start]))
            is_air = slices[run.start].max() < np.fmin.reduce(values, None) + _SATURATED
            before, after = further > _CUT.tissue
            if not is_air or (np.mean(before & after) > _CUT.area and dice(before, after) > _CUT.dice):
                partly_blank = adjacent.mean((1, 2)) < _CUT.partly_blank * further.mean((1, 2))
                np.moveaxis(blank, axis, 0)[run.start - partly_blank[0] : run.stop + partly_blank[1]] = True
    return blank


def blanked_blocks(values: np.ndarray, clipped: bool) -> np.ndarray:
    """The mask of blocks of one value. The brightest value, the background and, if `clipped`, the darkest are data."""
    # One element for each cell of 2 x 2 x 2 voxels, which is compared with its first corner.
    corner = values[:-1, :-1, :-1]
    is_flat = corner < np.fmax.reduce(values, None) - _SATURATED
    is_darkest = corner < np.fmin.reduce(values, None) + _SATURATED
    if clipped:
        is_flat &= ~is_darkest
    for neighbour in (values[1:, :-1, :-1], values[:-1, 1:, :-1], values[:-1, :-1, 1:], values[1:, 1:, 1:]):
        is_flat &= np.abs(neighbour - corner) < _ROUNDING
    if (is_flat & is_darkest).any():
        is_flat &= ~outer_background(~(is_flat & is_darkest))
    if is_flat.sum() < _FEWEST_BLOCK_VOXELS:
        return np.zeros(values.shape, bool)
    # The erosion drops lone cells. The dilation undoes it, and turns cells into their voxels.
    eroded = ndimage.minimum_filter(np.pad(is_flat, (0, 1), mode="edge"), 2, origin=-1)
    return ndimage.maximum_filter(eroded, 3, origin=1)
