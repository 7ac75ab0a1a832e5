"""Random changes to training samples, standing in for the patients and scanners that twenty scans do not show.

Each sample is changed on its own, as it is read, so no changed scan is ever built.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.spatial.transform import Rotation

from shapeprior.appearance.examples import Example
from shapeprior.appearance.patches import Placement, Stencil

STRETCH = 0.1


@dataclass(frozen=True)
class View:
    """What stencils read from an example, and the truth at the probes that lie among their taps."""

    taps: np.ndarray  # (n, taps)
    levels: np.ndarray  # (n, 1): the organ's median intensity
    truth: np.ndarray  # (n, probes)


@dataclass(frozen=True)
class Augmenter:
    stencil: Stencil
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
        kind = rng.choice(4, count, p=(0.2, 0.2, 0.4, 0.2) if self.upright else (0, 0, 0, 1))
        frames[kind == 0, 0, 0] = -1
        flips = np.array([(1, -1, 1), (1, 1, -1), (-1, -1, 1), (-1, 1, -1), (1, -1, -1), (-1, -1, -1)])
        frames[kind == 1] *= flips[rng.integers(len(flips), size=np.sum(kind == 1))][:, None]
        axes = Rotation.random(count, rng).apply([1, 0, 0])
        turns = Rotation.from_rotvec(axes * rng.uniform(1.3, np.pi, (count, 1))).as_matrix()
        turns[:, :, 0] *= rng.choice([-1, 1], (count, 1))
        frames[kind == 2] = turns[kind == 2]
        frames[kind == 3] *= (rng.uniform(2, 3, (count, 1, 1)) ** rng.choice([-1, 1], (count, 1, 1)))[kind == 3]
        return frames

    def view(self, example: Example, placement: Placement, rng: np.random.Generator) -> View:
        pyramid = example.pyramids[rng.integers(len(example.pyramids))]
        levels = np.full((len(placement.points), 1), example.level, np.float32)
        view = View(self.stencil.read(pyramid, placement), levels, placement.read(example.organ, self.probes))
        if self.diseased:
            self._add_disease(view, example, placement, rng)
        self._change_scanner(view, rng)
        return view

    def _change_scanner(self, view: View, rng: np.random.Generator) -> None:
        count = len(view.taps)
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

    def _add_disease(self, view: View, example: Example, placement: Placement, rng: np.random.Generator) -> None:
        """Half of the samples get one condition each; they are in no particular order."""
        count = len(view.taps) // 16
        placement = placement[np.arange(8 * count)]
        depth = placement.read(example.distance, self.stencil.offsets)
        organ = self._soft(depth)
        altered, lesion, resected, fluid = (slice(a * count, b * count) for a, b in ((0, 2), (2, 6), (6, 7), (7, 8)))

        change = _column(rng.uniform(-0.75, 0.35, 2 * count)) * example.level
        view.taps[altered] += change * organ[altered]
        view.levels[altered] += change

        radii = rng.uniform(0.08, 0.55, 4 * count) * self.radius
        # Lesions lie mostly within the organ, so their centres are drawn inwards from the sample.
        inward = (depth[lesion] @ self.stencil.offsets).astype(float)
        inward /= np.linalg.norm(inward, axis=1, keepdims=True) + 1e-6
        centres = (0.6 * inward + rng.normal(0, 0.45, inward.shape)) * radii[:, None]
        change = _column(rng.uniform(-0.7, 0.1, 4 * count)) * example.level
        view.taps[lesion] += change * organ[lesion] * self._soft(_in_balls(self.stencil.offsets, centres, radii))

        radii = rng.uniform(1, 3, count) * self.radius
        towards = Rotation.random(count, rng).apply([1, 0, 0])
        centres = towards * (radii + rng.normal(0, 0.15 * self.radius, count))[:, None]
        gone = self._soft(_in_balls(self.stencil.offsets, centres, radii)) * self._soft(depth[resected] + 2 * self.step)
        view.taps[resected] += gone * (_column(rng.uniform(-0.1, 0.2, count).clip(0)) - view.taps[resected])
        view.truth[resected] *= np.clip(0.5 - _in_balls(self.probes, centres, radii) / self.step, 0, 1)

        shell = self._soft(depth[fluid] + _column(rng.uniform(0.05, 0.4, count)) * self.radius) - organ[fluid]
        water = _column(rng.uniform(0.2, 0.42, count)) * example.level
        view.taps[fluid] += shell * np.maximum(water - view.taps[fluid], -_column(rng.random(count) < 0.5))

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
