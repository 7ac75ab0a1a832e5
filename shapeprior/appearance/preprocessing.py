"""From a scan to the working grid and to working intensities, in which the organ's surroundings span about 0 to 1."""

from collections.abc import Sequence
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import SimpleITK as sitk

from shapeprior.appearance.blanks import blanked_blocks, blanked_slices
from shapeprior.geometry.distances import nearest_indices
from shapeprior.geometry.grids import corners_of
from shapeprior.geometry.volume import Volume, to_working_grid

MOST_FINE_VOXELS = 25e6  # on the working grid: 100 MB as floats, and several copies are made
CALIBRATED_GAIN = 4  # brings differences between working intensities to about 1, as a network needs them
CONTRAST_FLOOR = 0.01  # added to a standard deviation of working intensities, so that it can be divided by

_VOXELS_PER_RADIUS = SimpleNamespace(fewest=6, most=36)  # fewer do not show an organ's shape, and more only cost time
_CONTRAST_MARGIN = 0.1  # of an organ's length; brings its surroundings into its box
# A learned window reaches this far beyond the organ's intensities, in their range, to show the tissues around it.
_WINDOW_MARGIN = SimpleNamespace(below=2, above=1.5)
_HOUNSFIELD = SimpleNamespace(
    air=-500,  # only a CT has values below this
    soft_tissue=(-150.0, 350.0),  # the window where none was learned
)
# Without a window, each scan is scaled by its own range.
_OWN_RANGE = SimpleNamespace(
    percentiles=(0.1, 99),  # become 0 and 1; a few very bright voxels must not set the scale
    limits=(-1.0, 3.0),  # in working intensities; these clip only outliers
    sample=20_000_000,  # voxels; a larger scan is subsampled for speed
)
# What `IntensityStats` measures.
_STATISTICS = SimpleNamespace(
    percentiles=(2, 50, 98),  # dark, median and bright; unlike the extremes, these ignore stray voxels
    textured=0.3,  # the share of an organ's voxels that differ from the next one, above which a scan has noise
    negative=-20,  # in the scan's units; the dark percentile of a CT is below this,
    negative_share=-0.05,  # and below this share of the bright one, which the ringing in a resampled MRI is not
    sample=1_000_000,  # voxels; a larger scan is subsampled for speed
)


@dataclass(frozen=True)
class IntensityStats:
    """One training scan's intensities, in its own units."""

    lowest: float
    highest: float
    organ: np.ndarray  # its dark, median and bright intensity
    textured: bool  # the organ is not uniform
    negative: bool  # a good part of the scan lies well below zero

    @classmethod
    def of(cls, image: sitk.Image, mask: sitk.Image) -> "IntensityStats | None":
        """None if the image shows nothing at the label."""
        voxels = sitk.GetArrayViewFromImage(image)
        organ = sitk.GetArrayFromImage(sitk.Resample(image, mask, outputPixelType=sitk.sitkFloat32))
        organ = organ[(sitk.GetArrayViewFromImage(mask) > 0) & np.isfinite(organ)]
        if not organ.size or np.nanmin(voxels) == np.nanmax(voxels):
            return None
        dark, _, bright = np.nanpercentile(_subsample(voxels, _STATISTICS.sample), _STATISTICS.percentiles)
        return cls(
            lowest=float(np.nanmin(voxels)),
            highest=float(np.nanmax(voxels)),
            organ=np.percentile(organ, _STATISTICS.percentiles),
            textured=bool(np.mean(np.diff(organ) != 0) > _STATISTICS.textured),
            negative=bool(dark < min(_STATISTICS.negative, _STATISTICS.negative_share * bright)),
        )


@dataclass(frozen=True)
class PreparedScan:
    """A scan on the working grid."""

    values: Volume  # working intensities; a voxel that is not valid has the nearest valid one's
    valid: Volume  # false beyond the scan and where it is blanked

    def mirrored(self) -> "PreparedScan":
        return PreparedScan(self.values.mirrored(), self.valid.mirrored())

    def crop(self, low: np.ndarray, high: np.ndarray) -> "PreparedScan":
        return PreparedScan(self.values.crop(low, high), self.valid.crop(low, high))


@dataclass(frozen=True)
class Preprocessing:
    """Resamples and normalises scans. Call it with a `SimpleITK.Image` to get a `PreparedScan`.

    Attributes
    ----------
    spacing : float
        The side of a working voxel, in mm.
    window : (float, float) or None
        For calibrated scans, such as CT: the values, in the scan's units, that become 0 and 1. The rest are clipped.
        If None, each scan is scaled by its own range.
    textured : bool
        Whether the organ is never uniform, so that a uniform block or slice is known to hold no data.
    """

    spacing: float
    window: tuple[float, float] | None
    textured: bool

    @classmethod
    def learn(cls, scans: Sequence[IntensityStats], spacing: float) -> "Preprocessing":
        """The preprocessing for these training scans. It has a window if they are calibrated."""
        lowest, highest = np.median([(scan.lowest, scan.highest) for scan in scans], axis=0)
        organs = np.array([scan.organ for scan in scans])
        dark, level, bright = np.median(organs, axis=0)
        spread = bright - dark
        # Hounsfield units run well below zero and mean the same in every scan.
        negative = np.mean([scan.negative for scan in scans]) >= 0.5
        calibrated = negative and spread > 0 and np.median(np.abs(organs[:, 1] - level)) < spread
        low = float(max(lowest, dark - _WINDOW_MARGIN.below * spread))
        high = float(min(highest, bright + _WINDOW_MARGIN.above * spread))
        return cls(spacing, (low, high) if calibrated else None, all(scan.textured for scan in scans))

    @classmethod
    def untrained(cls, image: sitk.Image, spacing: float) -> "Preprocessing":
        """For a model trained without images. A CT is clipped to soft tissue, or air would set its contrast."""
        is_ct = np.nanmin(sitk.GetArrayViewFromImage(image)) < _HOUNSFIELD.air
        return cls(spacing, _HOUNSFIELD.soft_tissue if is_ct else None, textured=False)

    @staticmethod
    def spacing_for(radius: float, voxel_size: float) -> float:
        """The scans' own voxel size, unless the organ would then be too few voxels wide or too many. All in mm."""
        return float(np.clip(voxel_size, radius / _VOXELS_PER_RADIUS.most, radius / _VOXELS_PER_RADIUS.fewest))

    def needs_coarse_search(self, image: sitk.Image) -> bool:
        """Whether a scan should be searched coarsely, and only the organ's surroundings prepared finely."""
        return working_voxels(image, self.spacing) > MOST_FINE_VOXELS

    def suits(self, scan: IntensityStats) -> bool:
        """False for a scan that was rescaled or shifted, among calibrated ones."""
        if self.window is None:
            return True
        low, high = self.window
        # A scan that was scaled to -1..1 or shifted to start at 0 has nothing below -1.
        reaches_below_zero = scan.lowest < min(-1, low + (high - low) / 2)
        return reaches_below_zero and low - (high - low) < scan.organ[1] < 2 * high - low

    def __call__(self, image: sitk.Image) -> PreparedScan:
        low, high = self.window or _own_range(image)
        floor, ceiling = (0.0, 1.0) if self.window else _OWN_RANGE.limits

        def normalised(slab: np.ndarray) -> np.ndarray:
            values = np.subtract(slab, low, dtype=np.float32)
            values *= np.float32(1 / (high - low))
            return np.clip(values, floor, ceiling, out=values)

        volume = to_working_grid(image, self.spacing, normalised, fill=np.nan)
        valid = np.isfinite(volume.array)
        if self.textured:
            valid &= ~blanked_slices(volume.array) & ~blanked_blocks(volume.array, clipped=self.window is not None)
        if not valid.all():
            volume = volume.with_array(
                volume.array[nearest_indices(valid)] if valid.any() else np.zeros_like(volume.array)
            )
        return PreparedScan(volume, volume.with_array(valid))


def working_voxels(image: sitk.Image, spacing: float) -> float:
    """About how many voxels the image has on a working grid."""
    return float(np.prod(np.ptp(corners_of(image), axis=0) / spacing + 1))


def contrast_around(values: Volume, low: np.ndarray, high: np.ndarray) -> float:
    """The standard deviation of the intensities in and around an organ's box, whose corners are given."""
    margin = _CONTRAST_MARGIN * (high - low).max()
    return float(values.crop(low - margin, high + margin).array.std()) + CONTRAST_FLOOR


def _own_range(image: sitk.Image) -> tuple[float, float]:
    voxels = _subsample(sitk.GetArrayViewFromImage(image), _OWN_RANGE.sample)
    voxels = voxels[np.isfinite(voxels)]
    body = voxels[voxels > voxels.min()] if voxels.size else voxels  # the lowest value may be padding
    if not body.size:
        return 0.0, 1.0
    low, high = np.percentile(body, _OWN_RANGE.percentiles)
    return (float(low), float(high)) if high > low else (float(voxels.min()), float(body.max()))


def _subsample(voxels: np.ndarray, most: int) -> np.ndarray:
    # An even step would meet the same columns in every row of most scans.
    return voxels.ravel()[:: 1 + 2 * (voxels.size // most)]
