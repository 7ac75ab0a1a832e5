"""Classifies every voxel around a detected organ at full resolution, with a U-Net."""

from dataclasses import dataclass, replace
from types import SimpleNamespace

import numpy as np
from scipy import ndimage

from shapeprior.appearance.nn.unet import COORDINATE_STRIDE, STRIDE, UNet
from shapeprior.appearance.preprocessing import CALIBRATED_GAIN, PreparedScan, contrast_around
from shapeprior.geometry.volume import Volume
from shapeprior.geometry.voxels import label_components, largest_component

CERTAIN = 8.0  # log-odds are clipped here

_LEAST_DETECTED = 0.02  # of the detector's voxels; a component that holds fewer only looks like the organ
# The box starts around the detector's rough outline, and grows where the organ runs on.
_BOX = SimpleNamespace(
    tolerance_radii=0.12,  # the rough outline may be off by a tolerance of this many organ radii
    tolerance_voxels=4,  # plus this many working voxels
    margin=1.5,  # tolerances between the rough outline and the box
    clearance=0.25,  # tolerances; a side that the organ comes nearer than this moves out
    growth=3,  # tolerances by which it moves
    most_passes=4,  # so that a leak is not followed through the whole scan
)
# The network treats odd and even voxels differently. Averaging over shifted boxes and a slight blur even that out.
_AVERAGING = SimpleNamespace(
    shifts=np.array([(0, 0, 0), (1, 3, 1), (3, 2, 1), (2, 1, 2)]),  # voxels
    large_box=150_000,  # voxels; from here on, only the first two shifts are worth their time
    blur=0.5,  # voxels
)


@dataclass(frozen=True)
class Segmenter:
    """Refines the detector's rough outline.

    Attributes
    ----------
    network : UNet
    radius : float
        The equivalent radius of the average organ, in mm.
    calibrated : bool
        Whether intensities mean the same in every scan, as in CT.
    """

    network: UNet
    radius: float
    calibrated: bool

    def evidence(self, scan: PreparedScan, rough: Volume, centre: np.ndarray) -> Volume:
        """Classify the voxels of a box that holds the organ.

        Parameters
        ----------
        scan : PreparedScan
        rough : Volume
            The log-odds of `Detector.rough_evidence`.
        centre : ndarray (3,)
            The detected centre, in LPS mm.

        Returns
        -------
        Volume
            Log-odds between -`CERTAIN` and `CERTAIN`, on a part of the scan's working grid.
        """
        values = scan.values
        # Where the detector finds no voxel likely, its likeliest ones stand in.
        detected = largest_component(rough.array > min(0, rough.array.max() - 1))
        points = rough.positions(detected)
        low, high = rough.bounds(detected)
        level = float(np.median(values.interpolate(points)))
        contrast = contrast_around(values, low, high)
        tolerance = _BOX.tolerance_radii * self.radius + _BOX.tolerance_voxels * values.spacing

        for _ in range(_BOX.most_passes):
            box = values.crop(low - _BOX.margin * tolerance, high + _BOX.margin * tolerance)
            log_odds = keep_detected_components(self._predict(values, box, level, contrast, centre), points)
            if not (log_odds.array > 0).any():
                break
            first, last = box.bounds(log_odds.array > 0)
            # A side at which the scan ends cannot move.
            grow_low = np.maximum(first - _BOX.clearance * tolerance, values.origin + values.spacing / 2) < box.origin
            grow_high = (
                np.minimum(last + _BOX.clearance * tolerance, values.far_corner - values.spacing / 2) > box.far_corner
            )
            if not (grow_low | grow_high).any():
                break
            low, high = low - _BOX.growth * tolerance * grow_low, high + _BOX.growth * tolerance * grow_high
        return log_odds

    def features(self, patch: Volume, level: float, contrast: float) -> tuple[np.ndarray, np.ndarray]:
        """The network's inputs for a patch whose positions count from the organ's centre.

        They are the intensities less the organ's median `level`, and the coordinate channels: the position in organ
        radii, and the level. Only calibrated scans have a level and a contrast that mean the same in each.
        """
        blocks = np.moveaxis(np.indices(patch.shape // COORDINATE_STRIDE), 0, 3)
        positions = patch.position(COORDINATE_STRIDE * (blocks + 0.5)) / self.radius
        levels = np.full((*positions.shape[:3], 1), CALIBRATED_GAIN * (level - 0.5) if self.calibrated else 0)
        gain = CALIBRATED_GAIN if self.calibrated else 1 / contrast
        intensities = (patch.array - np.float32(level)) * np.float32(gain)
        return intensities, np.concatenate([positions, levels], axis=3, dtype=np.float32)

    def _predict(self, values: Volume, box: Volume, level: float, contrast: float, centre: np.ndarray) -> Volume:
        predictions = []
        for shift in _AVERAGING.shifts if box.array.size < _AVERAGING.large_box else _AVERAGING.shifts[:2]:
            shape = np.ceil((box.shape + shift) / STRIDE).astype(int) * STRIDE
            patch = values.resample_to(Volume(np.empty(shape, np.float32), box.position(-shift), box.spacing))
            logits = self.network(*self.features(replace(patch, origin=patch.origin - centre), level, contrast))
            predictions.append(logits[tuple(map(slice, shift, shift + box.shape))].clip(-CERTAIN, CERTAIN))
        return box.with_array(ndimage.gaussian_filter(np.mean(predictions, axis=0), _AVERAGING.blur, radius=1))


def keep_detected_components(log_odds: Volume, detected: np.ndarray) -> Volume:
    """Negate the log-odds of each positive component that holds next to none of the (n, 3) detected positions."""
    components, sizes = label_components(log_odds.array > 0)
    held = np.bincount(components[log_odds.nearest_voxels(detected)], minlength=len(sizes))
    is_kept = (components == 0) | (held > _LEAST_DETECTED * len(detected))[components]
    return log_odds.with_array(np.where(is_kept, log_odds.array, -log_odds.array))
