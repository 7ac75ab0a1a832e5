"""From a scan's own numbers to the working intensities, in which the organ's surroundings span about 0 to 1."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from shapeprior.geometry.conversion import to_working_grid
from shapeprior.geometry.grids import corners_of
from shapeprior.geometry.volume import Volume
from shapeprior.geometry.voxels import dice

MOST_FINE_VOXELS = 25e6  # on the working grid: 100 MB as floats, and several copies are made


@dataclass(frozen=True)
class IntensityStats:
    """One training scan's intensities, in its own units."""

    lowest: float
    highest: float
    organ: np.ndarray  # the 2nd, 50th and 98th percentiles
    textured: bool
    negative: bool  # a good part of the scan lies well below zero, and not only the ringing of an interpolation

    @classmethod
    def of(cls, image: sitk.Image, mask: sitk.Image) -> IntensityStats | None:
        """None if the image shows nothing at the label."""
        voxels = sitk.GetArrayViewFromImage(image)
        organ = sitk.GetArrayFromImage(sitk.Resample(image, mask, outputPixelType=sitk.sitkFloat32))
        organ = organ[(sitk.GetArrayViewFromImage(mask) > 0) & np.isfinite(organ)]
        if not organ.size or np.nanmin(voxels) == np.nanmax(voxels):
            return None
        textured = bool(np.mean(np.diff(organ) != 0) > 0.3)
        dark, bright = np.nanpercentile(voxels.ravel()[:: 1 + 2 * (voxels.size // 1_000_000)], [2, 98])
        negative = bool(dark < min(-20, -0.05 * bright))
        lowest, highest = float(np.nanmin(voxels)), float(np.nanmax(voxels))
        return cls(lowest, highest, np.percentile(organ, [2, 50, 98]), textured, negative)


@dataclass(frozen=True)
class PreparedScan:
    """Working intensities with every gap filled from the nearest voxel, and where the real ones are."""

    values: Volume
    valid: Volume

    def mirrored(self) -> PreparedScan:
        return PreparedScan(self.values.mirrored(), self.valid.mirrored())

    def crop(self, low: np.ndarray, high: np.ndarray) -> PreparedScan:
        return PreparedScan(self.values.crop(low, high), self.valid.crop(low, high))


@dataclass(frozen=True)
class Preprocessing:
    """`window` clips scans in calibrated units, such as CT. Without one, each scan is scaled by its own range."""

    spacing: float
    window: tuple[float, float] | None
    textured: bool  # the organ is never uniform, so a uniform block holds no data

    @classmethod
    def learn(cls, surveys: Sequence[IntensityStats], spacing: float) -> Preprocessing:
        lowest, highest = np.median([(survey.lowest, survey.highest) for survey in surveys], axis=0)
        organs = np.array([survey.organ for survey in surveys])
        dark, level, bright = np.median(organs, axis=0)
        spread = bright - dark
        # Hounsfield units run well below zero and mean the same in every scan.
        negative = np.mean([survey.negative for survey in surveys]) >= 0.5
        calibrated = negative and spread > 0 and np.median(np.abs(organs[:, 1] - level)) < spread
        window = float(max(lowest, dark - 2 * spread)), float(min(highest, bright + 1.5 * spread))
        return cls(spacing, window if calibrated else None, all(survey.textured for survey in surveys))

    @classmethod
    def untrained(cls, image: sitk.Image, spacing: float) -> Preprocessing:
        """For a model that saw no images. A CT is clipped to the range of tissue, or air would set its contrast."""
        is_ct = np.nanmin(sitk.GetArrayViewFromImage(image)) < -500
        return cls(spacing, (-150.0, 350.0) if is_ct else None, textured=False)

    @staticmethod
    def spacing_for(radius: float, voxel_size: float) -> float:
        """The scans' own voxel size, unless the organ would then be needlessly many voxels wide, or too few."""
        return float(np.clip(voxel_size, radius / 36, radius / 6))

    def needs_coarse_search(self, image: sitk.Image) -> bool:
        """Whether a scan should be searched coarsely, and only the organ's surroundings prepared finely."""
        return working_voxels(image, self.spacing) > MOST_FINE_VOXELS

    def suits(self, survey: IntensityStats) -> bool:
        """False for a scan that was rescaled or shifted, among calibrated ones."""
        if self.window is None:
            return True
        low, high = self.window
        return (
            survey.lowest < min(-1, low + 0.5 * (high - low)) and low - (high - low) < survey.organ[1] < 2 * high - low
        )

    def __call__(self, image: sitk.Image) -> PreparedScan:
        low, high = self.window or _own_range(image)
        floor, ceiling = (0.0, 1.0) if self.window else (-1.0, 3.0)

        def scaled(slab: np.ndarray) -> np.ndarray:
            values = np.subtract(slab, low, dtype=np.float32)
            values *= np.float32(1 / (high - low))
            return np.clip(values, floor, ceiling, out=values)

        volume = to_working_grid(image, self.spacing, scaled, fill=np.nan)
        seen = np.isfinite(volume.array)
        if self.textured:
            seen &= ~_blanked_slices(volume.array) & ~_blanked_blocks(volume.array, self.window is not None)
        return PreparedScan(volume.with_array(_continued(volume.array, seen)), volume.with_array(seen))


def working_voxels(image: sitk.Image, spacing: float) -> float:
    """About how many voxels the image has on a working grid."""
    return float(np.prod(np.ptp(corners_of(image), axis=0) / spacing + 1))


def contrast_around(values: Volume, low: np.ndarray, high: np.ndarray) -> float:
    """How much intensities vary in and about an organ's box."""
    room = 0.1 * (high - low).max()
    return float(values.crop(low - room, high + room).array.std()) + 0.01


def _own_range(image: sitk.Image) -> tuple[float, float]:
    """Robust to padding and to a few very bright voxels."""
    voxels = sitk.GetArrayViewFromImage(image).ravel()
    voxels = voxels[:: 1 + 2 * (voxels.size // 20_000_000)]
    voxels = voxels[np.isfinite(voxels)]
    body = voxels[voxels > voxels.min()] if voxels.size else voxels
    if not body.size:
        return 0.0, 1.0
    low, high = np.percentile(body, [0.1, 99])
    return (float(low), float(high)) if high > low else (float(voxels.min()), float(body.max()))


def _blanked_slices(values: np.ndarray) -> np.ndarray:
    """Runs of uniform slices with the body on both sides. The air around the body, or above the table, is not one."""
    blank = np.zeros(values.shape, bool)
    for axis in range(3):
        planes = np.moveaxis(values, axis, 0)
        uniform = ~(np.fmax.reduce(planes, (1, 2)) - np.fmin.reduce(planes, (1, 2)) > 1e-6)
        for (run,) in ndimage.find_objects(ndimage.label(uniform)[0]):
            if run.start < 2 or run.stop > len(planes) - 2:
                continue
            away = np.nan_to_num(
                np.abs(planes[[run.start - 2, run.start - 1, run.stop, run.stop + 1]] - planes[run.start])
            )
            is_air = planes[run.start].max() < np.fmin.reduce(values, None) + 1e-3
            before, after = away[[0, 3]] > 0.1
            if not is_air or (np.mean(before & after) > 0.08 and dice(before, after) > 0.6):
                # A working slice that straddles the blank's edge is spoilt too.
                spoilt = away[[1, 2]].mean((1, 2)) < 0.85 * away[[0, 3]].mean((1, 2))
                np.moveaxis(blank, axis, 0)[run.start - spoilt[0] : run.stop + spoilt[1]] = True
    return blank


def _blanked_blocks(values: np.ndarray, clipped: bool) -> np.ndarray:
    """Blocks of exactly one value, except the background and, in a clipped scan, whatever is saturated."""
    corner = values[:-1, :-1, :-1]
    flat = corner < np.fmax.reduce(values, None) - 1e-3
    lowest = corner < np.fmin.reduce(values, None) + 1e-3
    if clipped:
        flat &= ~lowest
    for neighbour in (values[1:, :-1, :-1], values[:-1, 1:, :-1], values[:-1, :-1, 1:], values[1:, 1:, 1:]):
        flat &= np.abs(neighbour - corner) < 1e-6
    if (flat & lowest).any():
        background = ndimage.label(np.pad(flat & lowest, 1, constant_values=True))[0] == 1
        flat &= ~background[1:-1, 1:-1, 1:-1]
    if flat.sum() < 50:
        return np.zeros(values.shape, bool)
    return ndimage.maximum_filter(ndimage.minimum_filter(np.pad(flat, (0, 1), mode="edge"), 2, origin=-1), 3, origin=1)


def _continued(values: np.ndarray, seen: np.ndarray) -> np.ndarray:
    if seen.all():
        return values
    if not seen.any():
        return np.zeros_like(values)
    return values[tuple(ndimage.distance_transform_edt(~seen, return_distances=False, return_indices=True))]
