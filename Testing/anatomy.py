"""Drawn scans that are enough like real anatomy for the bundled models, for tests that have no real scans.

Each holds the model's own mean shape among neighbours made of ellipsoids, and returns (image, truth).
"""

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from shapeprior.geometry.surfaces import surface_to_mask
from Testing.alterations import centroid, depth, holding, positions, voxels


def _mean_shape(model, size, spacing, origin):
    """The mask, and each voxel's x, y and z from the organ's centre."""
    grid = sitk.Image(size, sitk.sitkUInt8)
    grid.SetSpacing(spacing)
    grid.SetOrigin(origin)
    truth = surface_to_mask(model.shape(), grid)
    return truth, np.moveaxis(positions(grid) - centroid(truth), -1, 0)


def _ellipsoid(at, centre, semi_axes):
    return sum(((axis - middle) / length) ** 2 for axis, middle, length in zip(at, centre, semi_axes, strict=True)) < 1


def _scanned(values, truth, noise):
    noisy = ndimage.gaussian_filter(values, 0.7) + np.random.default_rng(0).normal(0, noise, values.shape)
    return holding(noisy, truth), truth


def abdomen_ct(model):
    truth, at = _mean_shape(model, (130, 100, 90), (3, 3, 3), (-135, -140, -150))
    x, y, z = at
    scan = np.full(x.shape, -1000.0)
    for inside, hounsfield in (
        (_ellipsoid(at, (58, 8, 0), (175, 135, np.inf)), -100),  # fat under the skin
        (_ellipsoid(at, (58, 8, 0), (158, 118, np.inf)), 50),  # the body wall
        (_ellipsoid(at, (58, 8, 0), (146, 106, np.inf)), -100),
        (_ellipsoid(at, (58, 8, 0), (146, 106, np.inf)) & (z > 70 - 0.003 * (x**2 + y**2).clip(0, 100**2)), -800),
        (_ellipsoid(at, (80, -30, 105), (60, 50, 48)), 170),  # heart
        (_ellipsoid(at, (58, 90, 0), (60, 30, np.inf)), 50),  # the muscles of the back
        (_ellipsoid(at, (58, 60, 0), (20, 18, np.inf)), 300),  # spine
        (_ellipsoid(at, (72, 28, 0), (11, 11, np.inf)), 190),  # aorta
        (_ellipsoid(at, (120, -20, 0), (38, 40, 45)), 20),  # stomach
        (_ellipsoid(at, (155, 50, 0), (28, 42, 48)), 120),  # spleen
        (_ellipsoid(at, (0, 55, -85), (27, 27, 50)) | _ellipsoid(at, (125, 55, -75), (27, 27, 50)), 180),  # kidneys
        (voxels(truth) > 0, 105),
    ):
        scan[inside] = hounsfield
    return _scanned(scan, truth, 12)


def hippocampus_t1(model):
    """A crop around a left hippocampus."""
    truth, at = _mean_shape(model, (38, 54, 38), (1, 1, 1), (-19, -25, -19))
    x, y, z = at
    above, beside = z - 0.38 * y, -depth(truth)  # the organ rises towards its tail
    grey, white, fluid = 55, 95, 15
    scan = np.full(x.shape, float(white))
    for inside, level in (
        ((above < -9) & (x < 10), grey),  # the cortex below
        (_ellipsoid((x, y, above), (-7, 0, -4), (5, 30, 7)), grey),
        (_ellipsoid(at, (-2, -19, 1), (11, 10, 10)), grey),  # amygdala
        (_ellipsoid(at, (14, -12, 13), (7, 16, 10)), grey),  # putamen
        (_ellipsoid((x, y, above), (-11, 7, -3), (2.5, 17, 7)), fluid),  # the ambient cistern
        ((beside < 2) & (above > 2) & (y > -9), fluid),  # the temporal horn
        (voxels(truth) > 0, grey),
    ):
        scan[inside] = level
    return _scanned(scan, truth, 3)
