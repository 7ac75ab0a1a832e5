"""Judges every voxel around the organ at full resolution, once the locator has found it."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from shapeprior.appearance.augmentation import Augmenter
from shapeprior.appearance.examples import PatchSource
from shapeprior.appearance.nn.mlp import sigmoid
from shapeprior.appearance.nn.unet import STRIDE, UNet
from shapeprior.appearance.patches import Cube
from shapeprior.appearance.preprocessing import PreparedScan, contrast_around
from shapeprior.geometry.components import largest_component
from shapeprior.geometry.volume import Volume

CERTAIN = 8.0  # log-odds are clipped here
NEAR = 0.65  # the share of training cubes that lie on the boundary; the others meet what merely looks alike
BEND = 0.08  # of the cube's reach
SMALL = 150_000  # voxels: a box this small is judged with all the shifts, and a larger one with two
SHIFTS = np.array([(0, 0, 0), (1, 3, 1), (3, 2, 1), (2, 1, 2)])


@dataclass(frozen=True)
class Segmenter:
    network: UNet
    radius: float
    calibrated: bool

    def evidence(self, scan: PreparedScan, rough: Volume, centre: np.ndarray) -> Volume:
        """Log-odds on the scan's working grid, in a box around the organ."""
        values = scan.values
        core = largest_component(rough.array > min(0, rough.array.max() - 1))
        own = rough.positions(core)
        level = float(np.median(values.interpolate(own)))
        room = 0.12 * self.radius + 4 * values.spacing
        low, high = rough.bounds(core)
        contrast = contrast_around(values, low, high)
        for _ in range(4):  # follow the organ where it runs on beyond the rough outline
            box = values.crop(low - 1.5 * room, high + 1.5 * room)
            found = _without_strangers(box.with_array(self._predict(values, box, level, contrast, centre)), own)
            if not (found.array > 0).any():
                break
            first, last = box.bounds(found.array > 0)
            cramped_low = np.maximum(first - room / 4, values.origin + values.spacing / 2) < box.origin
            cramped_high = np.minimum(last + room / 4, values.far_corner - values.spacing / 2) > box.far_corner
            if not (cramped_low | cramped_high).any():
                break
            low, high = low - 3 * room * cramped_low, high + 3 * room * cramped_high
        return found

    def gradients(self, example: PatchSource, augmenter: Augmenter, rng: np.random.Generator) -> list[np.ndarray]:
        """Of the cross-entropy on one changed cube."""
        cube = augmenter.stencil
        assert isinstance(cube, Cube)
        pool = rng.integers(len(example.nearby), size=60 if rng.random() < NEAR else 1)
        point = example.nearby[pool[np.abs(example.depths[pool] + rng.normal(0, 0.2 * self.radius)).argmin()]]
        placement = augmenter.posed(point[None], 0.16, rng)
        # A scan is read at its voxels, where interpolation blurs nothing, so some cubes must be too.
        if rng.random() < 0.15 and augmenter.upright:
            grid = example.pyramids[0][0]
            placement.points[0], placement.frames[0] = grid.position(np.floor(grid.index(point)) + 0.5), np.eye(3)
            taken = cube
        else:
            taken = cube.bent(BEND * cube.reach, rng)
        view = replace(augmenter, stencil=taken, probes=taken.offsets).view(example, placement, rng)
        place = placement.in_frames(placement.points - example.centre)[0] + rng.normal(0, 0.12 * self.radius, 3)
        seen = Volume(view.taps.reshape((cube.side,) * 3), place - cube.reach, cube.spacing)
        inputs: list[np.ndarray] = []
        logits = self.network(*self._features(seen, view.levels.item(), example.contrast), inputs)
        return self.network.gradients(inputs, (sigmoid(logits) - view.truth.reshape(logits.shape)) / logits.size)

    def _predict(self, values: Volume, box: Volume, level: float, contrast: float, centre: np.ndarray) -> np.ndarray:
        """The network treats odd and even voxels differently, which shifted boxes and a slight blur even out."""
        shifts = SHIFTS[: 4 if box.array.size < SMALL else 2]
        opinions = []
        for shift in shifts:
            shape = -(-(box.shape + shift) // STRIDE) * STRIDE
            wider = values.resample_to(Volume(np.empty(shape, np.float32), box.position(-shift), box.spacing))
            logits = self.network(*self._features(replace(wider, origin=wider.origin - centre), level, contrast))
            opinions.append(logits[tuple(map(slice, shift, shift + box.shape))].clip(-CERTAIN, CERTAIN))
        return ndimage.gaussian_filter(np.mean(opinions, axis=0), 0.5, radius=1)

    def _features(self, values: Volume, level: float, contrast: float) -> tuple[np.ndarray, np.ndarray]:
        """Intensities relative to the organ's own, and as hints the position from its centre and its level.

        Only calibrated scans have a level and a contrast that mean the same in each.
        """
        places = values.position(4 * np.moveaxis(np.indices(values.shape // 4), 0, 3) + 2) / self.radius
        levels = np.full((*places.shape[:3], 1), 4 * level - 2 if self.calibrated else 0)
        gain = 4 if self.calibrated else 1 / contrast
        return (values.array - np.float32(level)) * np.float32(gain), np.concatenate([places, levels], 3, dtype="f")


def _without_strangers(log_odds: Volume, own: np.ndarray) -> Volume:
    """Denies the pieces that hold next to none of the points `own`: they only look like the organ."""
    pieces, count = ndimage.label(log_odds.array > 0)
    indices = np.clip(np.round(log_odds.index(own)).astype(int), 0, log_odds.shape - 1)
    held = np.bincount(pieces[tuple(indices.T)], minlength=count + 1)
    signs = np.where(held > 0.02 * len(own), np.float32(1), np.float32(-1))
    signs[0] = 1
    return log_odds.with_array(log_odds.array * signs[pieces])
