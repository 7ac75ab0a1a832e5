"""Random changes to training samples, standing in for the patients and scanners that twenty scans do not show.

Each sample is changed on its own, as it is read, so no changed scan is ever built.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.spatial.transform import Rotation

from shapeprior.appearance.examples import PatchSource
from shapeprior.appearance.patches import Cube, Placement, Stencil

STRETCH = 0.1


@dataclass(frozen=True)
class View:
    """What stencils read from an example, and the truth at the probes that lie among their taps."""

    taps: np.ndarray  # (n, taps)
    levels: np.ndarray  # (n, 1): the organ's median intensity
    truth: np.ndarray  # (n, probes)


@dataclass(frozen=True)
class Augmenter:
    stencil: Stencil | Cube
    probes: np.ndarray  # (m, 3) offsets at which the truth is wanted
    radius: float  # of the organ
    calibrated: bool
    upright: bool  # the training scans lay alike, so a scan that lies otherwise is wrong
    diseased: bool  # the organ is many voxels thick, so there is room for lesions and resections

    def posed(self, points: np.ndarray, turn: float, rng: np.random.Generator) -> Placement:
        """Stencils turned by about `turn` radians and stretched; a few find that the scan ends near them."""
        count = len(points)
        frames = Rotation.from_rotvec(rng.normal(0, turn if self.upright else np.pi, (count, 3))).as_matrix()
        frames = frames @ (np.eye(3) + rng.normal(0, 0.5 * STRETCH, (count, 3, 3)))
        frames *= np.exp(rng.normal(0, STRETCH, (count, 1, 1)))
        boxes = Placement.upright(points).boxes
        cut = np.flatnonzero(rng.random(count) < 0.15)
        end, axis = rng.integers(2, size=len(cut)), rng.choice(3, len(cut), p=(0.15, 0.15, 0.7))
        boxes[cut, end, axis] = points[cut, axis] + (2 * end - 1) * rng.exponential(0.3 * self.radius, len(cut))
        return Placement(points.astype(float), frames, boxes)

    def wrong_frames(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Frames through which the right anatomy looks wrong: flipped, turned far, or of quite another size."""
        frames = np.tile(np.eye(3), (count, 1, 1))
        kind = rng.choice(4, count, p=(0.2, 0.2, 0.32, 0.28) if self.upright else (0, 0, 0, 1))
        frames[kind == 0, 0, 0] = -1
        flips = np.array([(1, -1, 1), (1, 1, -1), (-1, -1, 1), (-1, 1, -1), (1, -1, -1), (-1, -1, -1)])
        frames[kind == 1] *= flips[rng.integers(len(flips), size=np.sum(kind == 1))][:, None]
        axes = Rotation.random(count, rng).apply([1, 0, 0])
        turns = Rotation.from_rotvec(axes * rng.uniform(1.3, np.pi, (count, 1))).as_matrix()
        turns[:, :, 0] *= rng.choice([-1, 1], (count, 1))
        frames[kind == 2] = turns[kind == 2]
        # A wrong voxel size stretches all axes, or only the one across the slices.
        stretched = np.where(rng.random((count, 1)) < 0.6, 1, np.eye(3)[rng.choice(3, count, p=(0.15, 0.15, 0.7))])
        factors = rng.uniform(2, 3.3, (count, 1)) ** (rng.choice([-1, 1], (count, 1)) * stretched)
        frames[kind == 3] *= factors[kind == 3, None]
        return frames

    def view(self, example: PatchSource, placement: Placement, rng: np.random.Generator) -> View:
        pyramid = example.pyramids[rng.integers(len(example.pyramids))]
        levels = np.full((len(placement.points), 1), example.level, np.float32)
        view = View(self.stencil.read(pyramid, placement), levels, placement.read(example.organ, self.probes))
        if self.diseased:
            self._add_disease(view, example, placement, rng)
        self._change_scanner(view, rng)
        return view

    def _change_scanner(self, view: View, rng: np.random.Generator) -> None:
        count = len(view.taps)
        if self.calibrated:
            self._wash_out(view, np.flatnonzero(rng.random(count) < 0.15), rng)
        bend = _column(rng.normal(0, 0.22, count).clip(-0.6, 0.6))
        gain = _column(np.exp(rng.normal(0, 0.22, count)))
        for values in (view.taps, view.levels):
            unit = np.clip(values, 0, 1)
            values += bend * unit * (1 - unit)
            values *= gain
        if not self.calibrated:
            bias = rng.normal(0, 0.03 / self.radius, (count, 3)).astype(np.float32)
            view.taps[:] *= 1 + bias @ self.stencil.offsets.T
        strength = _column(rng.exponential(0.035, count) * (rng.random(count) < 0.5))
        start = rng.integers(len(_white_noise()) - view.taps.size)
        noise = _white_noise()[start : start + view.taps.size].reshape(view.taps.shape)
        view.taps[:] += strength * noise * (self.stencil.widths[0] / self.stencil.widths) ** 1.5
        view.levels[:] += _column(rng.normal(0, 0.015, count))
        if self.calibrated:
            np.clip(view.taps, 0, 1, out=view.taps)
            np.clip(view.levels, 0, 1, out=view.levels)

    @staticmethod
    def _wash_out(view: View, rows: np.ndarray, rng: np.random.Generator) -> None:
        """Less contrast agent: bright tissue fades towards the level of dull tissue. Bone stays saturated."""
        dull, left = _column(rng.uniform(0.3, 0.55, len(rows))), _column(rng.uniform(0.1, 0.6, len(rows)))
        bone = (view.taps[rows] > 0.98) & (view.levels[rows] < 0.8) & (rng.random((len(rows), 1)) < 0.5)
        view.taps[rows] -= (1 - left) * np.maximum(view.taps[rows] - dull, 0) * ~bone
        view.levels[rows] -= (1 - left) * np.maximum(view.levels[rows] - dull, 0)

    def _add_disease(self, view: View, example: PatchSource, placement: Placement, rng: np.random.Generator) -> None:
        """Each condition strikes a share of the samples."""
        for condition, share in (
            (self._infiltrate, 0.17),
            (self._add_lesion, 0.35),
            (self._resect, 0.07),
            (self._add_fluid, 0.1),
        ):
            rows = np.flatnonzero(rng.random(len(view.taps)) < share)
            if len(rows):
                condition(view, rows, placement[rows].read(example.distance, self.stencil.offsets), rng)

    def _infiltrate(self, view: View, rows: np.ndarray, depth: np.ndarray, rng: np.random.Generator) -> None:
        """The whole organ is darker or brighter than its surroundings would have it, as with fat or iron."""
        change = _column(rng.uniform(-0.85, 0.35, len(rows))) * view.levels[rows]
        view.taps[rows] += change * self._soft(depth)
        view.levels[rows] += change

    def _add_lesion(self, view: View, rows: np.ndarray, depth: np.ndarray, rng: np.random.Generator) -> None:
        radii = rng.uniform(0.08, 0.55, len(rows)) * self.radius
        # Lesions lie mostly within the organ, so their centres are drawn inwards from the sample.
        inward = (depth @ self.stencil.offsets).astype(float)
        inward /= np.linalg.norm(inward, axis=1, keepdims=True) + 1e-6
        centres = (0.6 * inward + rng.normal(0, 0.45, inward.shape)) * radii[:, None]
        change = _column(rng.uniform(-0.7, 0.1, len(rows))) * view.levels[rows]
        view.taps[rows] += change * self._soft(depth) * self._soft(_in_balls(self.stencil.offsets, centres, radii))

    def _resect(self, view: View, rows: np.ndarray, depth: np.ndarray, rng: np.random.Generator) -> None:
        count = len(rows)
        radii = rng.uniform(1, 3, count) * self.radius
        towards = Rotation.random(count, rng).apply([1, 0, 0])
        centres = towards * (radii + rng.normal(0, 0.15 * self.radius, count))[:, None]
        gone = self._soft(_in_balls(self.stencil.offsets, centres, radii)) * self._soft(depth + 2 * self.step)
        view.taps[rows] += gone * (_column(rng.uniform(-0.1, 0.2, count).clip(0)) - view.taps[rows])
        view.truth[rows] *= np.clip(0.5 - _in_balls(self.probes, centres, radii) / self.step, 0, 1)

    def _add_fluid(self, view: View, rows: np.ndarray, depth: np.ndarray, rng: np.random.Generator) -> None:
        count = len(rows)
        shell = self._soft(depth + _column(rng.uniform(0.05, 0.4, count)) * self.radius) - self._soft(depth)
        water = _column(rng.uniform(0.2, 0.42, count)) * view.levels[rows]
        view.taps[rows] += shell * np.maximum(water - view.taps[rows], -_column(rng.random(count) < 0.5))

    @property
    def step(self) -> float:
        return self.stencil.spacing

    def _soft(self, depth: np.ndarray) -> np.ndarray:
        """The share of each tap that lies inside a surface."""
        return np.clip(0.5 + depth / self.stencil.widths, 0, 1)


def _in_balls(offsets: np.ndarray, centres: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """(balls, offsets) depths."""
    squared = _column((centres**2).sum(1)) - 2 * centres.astype(np.float32) @ offsets.T + (offsets**2).sum(1)
    return _column(radii) - np.sqrt(np.maximum(squared, 0))


def _column(values: np.ndarray) -> np.ndarray:
    return values.astype(np.float32)[:, None]


@cache
def _white_noise() -> np.ndarray:
    """Drawn once: fresh normal numbers would cost more than the rest of the augmentation."""
    return np.random.default_rng(0).standard_normal(2**22, np.float32)
