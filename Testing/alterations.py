"""Scans as users bring them and as disease leaves them, made from clean ones. Each takes and returns (image, truth)."""

import numpy as np
import SimpleITK as sitk
from scipy import ndimage


def voxels(image):
    return sitk.GetArrayFromImage(image).astype(np.float32)


def holding(array, image):
    changed = sitk.GetImageFromArray(array.astype(np.uint8 if array.dtype == bool else np.float32))
    changed.CopyInformation(image)
    return changed


def depth(truth):
    """Millimetres below the organ's surface."""
    return voxels(sitk.SignedMaurerDistanceMap(truth, True, False, True))


def centroid(truth):
    middle = ndimage.center_of_mass(sitk.GetArrayViewFromImage(truth))
    return np.array(truth.TransformContinuousIndexToPhysicalPoint(middle[::-1]))


def positions(image):
    source = sitk.PhysicalPointSource(
        sitk.sitkVectorFloat32, image.GetSize(), image.GetOrigin(), image.GetSpacing(), image.GetDirection()
    )
    return sitk.GetArrayFromImage(source)


def _level(image, truth):
    return float(np.median(voxels(image)[voxels(truth) > 0]))


def _noise(shape, deviation):
    return deviation * np.random.default_rng(0).standard_normal(shape, np.float32)


def _moved(image, truth, transform, grid=None, interpolator=sitk.sitkLinear):
    grid = image if grid is None else grid
    shares = sitk.Resample(sitk.Cast(truth, sitk.sitkFloat32), grid, transform)
    return sitk.Resample(image, grid, transform, interpolator, float(voxels(image).min())), shares > 0.5


def unchanged(image, truth):
    return image, truth


def regridded(image, truth, spacing):
    """The truth stays on its own grid."""
    size = [round(n * old / new) for n, old, new in zip(image.GetSize(), image.GetSpacing(), spacing, strict=True)]
    width = np.sqrt(np.maximum(np.square(spacing) - np.square(image.GetSpacing()), 0) / 12) / image.GetSpacing()
    smooth = holding(ndimage.gaussian_filter(voxels(image), width[::-1]), image)
    corner = image.TransformContinuousIndexToPhysicalPoint((np.divide(spacing, image.GetSpacing()) - 1) / 2)
    grid = size, sitk.Transform(), sitk.sitkLinear, corner, spacing, image.GetDirection()
    return sitk.Resample(smooth, *grid, useNearestNeighborExtrapolator=True), truth


def thin_slices(image, truth):
    return regridded(image, truth, (*image.GetSpacing()[:2], 0.5))


def thick_slices(image, truth):
    return regridded(image, truth, (*image.GetSpacing()[:2], 5.0))


def hospital_ct(image, truth):
    """All Hounsfield units, padding at -3024 beyond the field of view, and a table."""
    values = voxels(image)
    floor = values <= max(values.min() + 3, -900)
    body = np.array([ndimage.binary_fill_holes(ndimage.binary_closing(~plane, iterations=3)) for plane in floor])
    values[floor] = np.where(body, -100, -1000)[floor] + _noise(floor.sum(), 10)
    values[ndimage.minimum_filter(values, 3) >= values.max() - 3] = 700
    values = np.pad(values, ((0, 0), (40, 40), (40, 40)), constant_values=-1000)
    values[:, -34:-29, 60:-60] = 250
    rows, columns = np.ogrid[-1 : 1 : values.shape[1] * 1j, -1 : 1 : values.shape[2] * 1j]
    values[:, rows**2 + columns**2 > 1.1] = -3024
    return holding(values, sitk.ConstantPad(image, (40, 40, 0), (40, 40, 0))), truth


def whole_body(image, truth):
    """A metre and a half of body: the slices below the organ, repeated up and down, and air above."""
    values, lowest = voxels(image), max(3, int(np.argwhere(voxels(truth))[:, 0].min()))
    below, above = (round(length / image.GetSpacing()[2]) for length in (900, 400))
    legs = np.pad(values[:lowest], ((below, 0), (0, 0), (0, 0)), mode="reflect")[:below]
    chest = np.where(np.arange(above)[:, None, None] < above // 2, values[-1], values.min())
    return holding(np.concatenate([legs, values, chest]), sitk.ConstantPad(image, (0, 0, below), (0, 0, above))), truth


def noisier(image, truth, times=2.0):
    values = voxels(image)
    own = np.median(np.abs(np.diff(values, axis=2))[voxels(truth)[..., 1:] > 0]) / 0.954
    return holding(values + _noise(values.shape, own * np.sqrt(times**2 - 1)), image), truth


def heavy_noise(image, truth):
    return noisier(image, truth, 4.0)


def contrast(image, truth, change):
    """The organ and all else that enhances changes by so many Hounsfield units; fat and muscle do not."""
    values = voxels(image)
    enhancing = np.clip((ndimage.uniform_filter(values, 3) - 50) / max(_level(image, truth) - 50, 20), 0, 1)
    return holding(values + change * enhancing, image), truth


def weaker_contrast(image, truth):
    return contrast(image, truth, -50)


def stronger_contrast(image, truth):
    return contrast(image, truth, 50)


def unenhanced(image, truth):
    return contrast(image, truth, 57 - _level(image, truth))


def fatty(image, truth):
    inside = ndimage.uniform_filter(voxels(truth), (1, 3, 3))
    return holding(voxels(image) + (25 - _level(image, truth)) * inside, image), truth


def tilted(image, truth, degrees=(0, 15, 0)):
    return _moved(image, truth, sitk.Euler3DTransform(centroid(truth), *np.radians(degrees)))


def half_outside(image, truth):
    middle = int(np.median(np.argwhere(voxels(truth))[:, 0]))
    return image[:, :, :middle], truth[:, :, :middle]


def _background(image, truth):
    """The image with fat where the organ was."""
    values = voxels(image)
    return np.where(depth(truth) > -3, max(values.min(), -100), values)


def resected(image, truth):
    """The third of the organ that lies farthest to the patient's left is gone."""
    across = positions(image)[..., 0]
    gone = across > np.percentile(across[voxels(truth) > 0], 67)
    values = np.where(gone, _background(image, truth), voxels(image))
    return holding(values, image), holding((voxels(truth) > 0) & ~gone, truth)


def shrunken(image, truth, loss=0.3):
    """The organ loses this share of its volume, and its surroundings follow it."""
    arms, distance = positions(image) - centroid(truth), depth(truth)
    fading = np.exp(-0.5 * (np.minimum(distance, 0) / (2 * distance.max())) ** 2)
    field = sitk.GetImageFromArray((arms * fading[..., None] * ((1 - loss) ** (-1 / 3) - 1)).astype(float), True)
    field.CopyInformation(image)
    return _moved(image, truth, sitk.DisplacementFieldTransform(field), interpolator=sitk.sitkBSpline)


def ascites(image, truth):
    """A centimetre of the organ's outer side has become fluid."""
    distance, lateral = depth(truth), positions(image)[..., 0] < centroid(truth)[0]
    fluid = lateral & (distance > -2) & (distance < 10)
    values = np.where(fluid, 10 + _noise(fluid.shape, 8), voxels(image))
    return holding(values, image), holding((voxels(truth) > 0) & ~fluid, truth)


def huge_spleen(image, truth):
    """A litre and a half of the organ's own intensity, to its left and behind it."""
    arms = (positions(image) - centroid(truth) - (150, 45, -30)) / (55, 65, 100)
    spleen = (np.linalg.norm(arms, axis=-1) < 1) & (depth(truth) < -3)
    return holding(np.where(spleen, _level(image, truth) + _noise(spleen.shape, 8), voxels(image)), image), truth


def dark_lesion(image, truth):
    """A ball of half the organ's intensity, as wide as the organ is deep and reaching its surface."""
    distance, values = depth(truth), voxels(image)
    radius, places = 0.6 * distance.max(), positions(image)
    candidates = places[np.abs(distance - 0.8 * radius) < max(image.GetSpacing())]
    centre = candidates[np.lexsort(candidates.T[::-1])[0]]
    lesion = (np.linalg.norm(places - centre, axis=-1) < radius) & (voxels(truth) > 0)
    values[lesion] -= 0.55 * _level(image, truth)
    return holding(values, image), truth


def blanked_slab(image, truth):
    """A fifth of the organ's longest extent, through its middle, is set to zero from edge to edge of the scan."""
    inside, values = np.argwhere(voxels(truth)), voxels(image)
    axis = int(np.argmax(np.ptp(inside, axis=0) * image.GetSpacing()[::-1]))
    middle, half = np.median(inside[:, axis]), 0.1 * np.ptp(inside[:, axis])
    np.moveaxis(values, axis, 0)[round(middle - half) : round(middle + half) + 1] = 0
    return holding(values, image), truth


def whole_head(image, truth):
    """A skull and scalp around a stripped brain, a bias field of ±30 %, and the head pitched by 20 degrees."""
    image, truth = (sitk.ConstantPad(one, (25,) * 3, (25,) * 3) for one in (image, truth))
    values = voxels(image)
    away, bright = -depth(holding(ndimage.binary_fill_holes(values > 0), image)), np.percentile(values[values > 0], 90)
    for start, stop, share in ((0, 7, 0.12), (7, 10, 0.5), (10, 15, 1.5)):
        values[(away > start) & (away <= stop)] = share * bright
    bias = 1 + 0.3 * np.tanh((positions(image) - centroid(truth)) @ np.array([1, 0.6, 0.8]) / 100)
    head = holding(np.abs(values * bias + _noise(values.shape, 0.02 * bright)), image)
    turn = sitk.Euler3DTransform(centroid(truth), np.radians(20), 0, 0)
    return sitk.Resample(head, turn), sitk.Resample(truth, turn, sitk.sitkNearestNeighbor)


def flipped_header(image, truth, axis):
    image, truth = sitk.Image(image), sitk.Image(truth)
    for one in (image, truth):
        one.SetDirection(
            (np.reshape(one.GetDirection(), (3, 3)) * np.where(np.arange(3) == axis, -1, 1)[:, None]).ravel()
        )
    return image, truth


def wrong_spacing(image, truth, factors):
    image, truth = sitk.Image(image), sitk.Image(truth)
    for one in (image, truth):
        one.SetSpacing(np.multiply(one.GetSpacing(), factors))
    return image, truth


def rescaled(image, truth, top):
    return sitk.RescaleIntensity(sitk.Cast(image, sitk.sitkFloat32), 0, top), truth


def black_strip(image, truth):
    """The torus experiment's corruption: a strip across the whole image, over both sides of the ring."""
    return holding(np.where(np.abs(positions(image)[..., 0] - 4) < 7, 0, voxels(image)), image), truth
