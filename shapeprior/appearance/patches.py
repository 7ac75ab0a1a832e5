"""What a network sees of a scan: intensities at fixed offsets from a point, at several scales."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shapeprior.geometry.resampling import interpolate
from shapeprior.geometry.volume import Volume
from shapeprior.threads import kernel

Pyramid = list[Volume]


def lattice(squared_reach: int) -> np.ndarray:
    """The whole-number offsets within a ball."""
    offsets = np.array(list(itertools.product(range(-3, 4), repeat=3)), float)
    return offsets[(offsets**2).sum(1) <= squared_reach]


@dataclass(frozen=True)
class Stencil:
    """Scale n takes `lattice(squared_reaches[n])` in steps of `spacing * 2**n` from a scan blurred that much."""

    spacing: float
    squared_reaches: tuple[int, ...]

    @cached_property
    def rings(self) -> list[np.ndarray]:
        return [lattice(reach) * self.spacing * 2**scale for scale, reach in enumerate(self.squared_reaches)]

    @cached_property
    def offsets(self) -> np.ndarray:
        return np.concatenate(self.rings).astype(np.float32)

    @cached_property
    def widths(self) -> np.ndarray:
        """Over how many millimetres each tap averages."""
        steps = self.spacing * 2.0 ** np.arange(len(self.rings))
        return np.repeat(steps, [len(ring) for ring in self.rings]).astype(np.float32)

    @property
    def reach(self) -> float:
        return float(np.abs(self.offsets).max() + self.widths.max() / 2)

    def pyramid(self, values: Volume) -> Pyramid:
        levels = [values if values.spacing == self.spacing else values.resample(self.spacing)]
        for scale in range(1, len(self.rings)):
            step = self.spacing * 2**scale
            levels.append(levels[-1].resample(step / 2, blur=step))
        return levels

    def read(self, pyramid: Pyramid, placement: Placement) -> np.ndarray:
        """(points, taps) intensities."""
        return np.hstack([placement.read(level, ring) for level, ring in zip(pyramid, self.rings, strict=False)])


@dataclass(frozen=True)
class Cube:
    """A stencil of one scale, with a tap for each voxel of a cube."""

    spacing: float
    offsets: np.ndarray

    @classmethod
    def of(cls, spacing: float, side: int) -> Cube:
        indices = np.indices((side,) * 3, np.float32).reshape(3, -1).T
        return cls(spacing, np.ascontiguousarray((indices - (side - 1) / 2) * spacing, np.float32))

    @property
    def widths(self) -> np.ndarray:
        return np.full(1, self.spacing, np.float32)

    @property
    def reach(self) -> float:
        return float(self.offsets.max())

    @property
    def side(self) -> int:
        return round(len(self.offsets) ** (1 / 3))

    def bent(self, by: float, rng: np.random.Generator) -> Cube:
        """Smoothly displaced by about `by` millimetres."""
        side, knots = self.side, 4
        blend = np.maximum(1 - np.abs(np.linspace(0, knots - 1, side) - np.arange(knots)[:, None]), 0, dtype=np.float32)
        moves = rng.normal(0, by, (knots, knots, knots, 3)).astype(np.float32)
        for _ in range(3):
            moves = moves.reshape(knots, -1).T @ blend
        return Cube(self.spacing, self.offsets + moves.reshape(3, -1).T)

    def pyramid(self, values: Volume) -> Pyramid:
        return [values]

    def read(self, pyramid: Pyramid, placement: Placement) -> np.ndarray:
        return placement.read(pyramid[0], self.offsets)


@dataclass(frozen=True)
class Placement:
    """Where stencils lie: at `points`, each turned and stretched by its frame and held inside its box."""

    points: np.ndarray  # (n, 3)
    frames: np.ndarray  # (n, 3, 3)
    boxes: np.ndarray  # (n, 2, 3)

    @classmethod
    def upright(cls, points: np.ndarray) -> Placement:
        everywhere = np.array([[-np.inf] * 3, [np.inf] * 3])
        return cls(points, np.tile(np.eye(3), (len(points), 1, 1)), np.tile(everywhere, (len(points), 1, 1)))

    def __getitem__(self, chosen: np.ndarray) -> Placement:
        return Placement(self.points[chosen], self.frames[chosen], self.boxes[chosen])

    def in_frames(self, vectors: np.ndarray) -> np.ndarray:
        """Each vector as its stencil sees it."""
        return np.linalg.solve(self.frames, vectors[..., None])[..., 0]

    def read(self, volume: Volume, offsets: np.ndarray) -> np.ndarray:
        return _read(
            volume.array,
            np.ascontiguousarray(volume.index(self.points)),
            np.ascontiguousarray(self.frames / volume.spacing),
            volume.index(self.boxes),
            np.ascontiguousarray(offsets, np.float64),
        )


@kernel
def _read(
    array: np.ndarray, points: np.ndarray, frames: np.ndarray, boxes: np.ndarray, offsets: np.ndarray
) -> np.ndarray:
    values = np.empty((len(points), len(offsets)), np.float32)
    for n in range(len(points)):
        for tap in range(len(offsets)):
            a, b, c = offsets[tap, 0], offsets[tap, 1], offsets[tap, 2]
            x = points[n, 0] + frames[n, 0, 0] * a + frames[n, 0, 1] * b + frames[n, 0, 2] * c
            y = points[n, 1] + frames[n, 1, 0] * a + frames[n, 1, 1] * b + frames[n, 1, 2] * c
            z = points[n, 2] + frames[n, 2, 0] * a + frames[n, 2, 1] * b + frames[n, 2, 2] * c
            values[n, tap] = interpolate(
                array,
                min(max(x, boxes[n, 0, 0]), boxes[n, 1, 0]),
                min(max(y, boxes[n, 0, 1]), boxes[n, 1, 1]),
                min(max(z, boxes[n, 0, 2]), boxes[n, 1, 2]),
            )
    return values
