"""Judges the organ's boundary at full resolution, once the locator has found it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from shapeprior.appearance.augmentation import Augmenter
from shapeprior.appearance.examples import Example
from shapeprior.appearance.intensities import Scan
from shapeprior.appearance.network import Network, Samples
from shapeprior.appearance.patches import Placement, Pyramid, Stencil, lattice, standardised
from shapeprior.imaging.distances import largest_piece
from shapeprior.imaging.grids import Volume
from shapeprior.threads import chunks, parallel_map

# Each sample speaks for a block of voxels, so every voxel gets several opinions from shifted stencils.
BLOCK = lattice(3)
CERTAIN = 8.0  # log-odds are clipped here


@dataclass(frozen=True)
class Judge:
    """One network for each stencil: those that see differently err differently. The last stencil is the deepest."""

    stencils: tuple[Stencil, ...]
    radius: float
    calibrated: bool
    networks: tuple[Network, ...] = ()

    @staticmethod
    def widths(stencil: Stencil) -> tuple[int, ...]:
        return (len(stencil.offsets) + 4, 256, 160, 96, len(BLOCK))

    @property
    def stencil(self) -> Stencil:
        return self.stencils[-1]

    @property
    def band(self) -> float:
        """How far from the rough outline the boundary is looked for."""
        return 0.12 * self.radius + 3 * self.stencil.spacing

    def evidence(self, scan: Scan, rough: Volume, centre: np.ndarray) -> Volume:
        """Log-odds on the scan's working grid, in a box around the organ."""
        core = largest_piece(rough.array > min(0, rough.array.max() - 1))
        level = np.float32(np.median(scan.values.at(rough.positions(core))))
        low, high = rough.bounds(core)
        # The rough grid spans an average organ, which matters where the rough outline has lost a thin part.
        reach = 4 * self.band
        grid = scan.values.window(np.minimum(low - reach, rough.origin), np.maximum(high + reach, rough.far_corner))
        context = scan.values.window(grid.origin - self.stencil.reach, grid.far_corner + self.stencil.reach)
        pyramid = self.stencil.pyramid(context)
        inside = rough.holding(core).on(grid, fill=0.0).array > 0.3
        stride = 1 if inside.sum() < 20_000 else 2

        sums, counts = np.zeros((2, *(grid.shape + 2)), np.float32)
        asked = np.zeros(inside.shape, bool)
        for _ in range(20):  # follow the organ where it runs on beyond the rough outline
            wanted = _widened(inside & ~asked, round(self.band / grid.spacing)) & ~asked
            asked |= wanted
            for number in range(len(self.networks)):
                phase = number % stride
                indices = np.argwhere(wanted[phase::stride, phase::stride, phase::stride]) * stride + phase
                opinions = self._predict(number, pyramid, grid.position(indices), level, centre)
                flat = np.ravel_multi_index((indices + 1).T, sums.shape)
                for step, opinion in zip(BLOCK.astype(int) @ sums.strides // sums.itemsize, opinions.T, strict=True):
                    sums.reshape(-1)[flat + step] += opinion
                    counts.reshape(-1)[flat + step] += 1
            logits = np.where(counts > 0, sums / np.maximum(counts, 1), np.float32(-CERTAIN))[1:-1, 1:-1, 1:-1]
            inside = largest_piece(logits > 0)
            if not (inside & ~asked).any():
                break
        found = grid.holding(logits)
        low, high = grid.bounds(inside) if inside.any() else (low, high)
        return found.window(low - 2 * self.band, high + 2 * self.band)

    def draw(self, example: Example, augmenter: Augmenter, count: int, rng: np.random.Generator) -> Samples:
        pool = rng.integers(len(example.nearby), size=40 * count)
        depths = example.depths[pool]
        chance = np.exp(-np.abs(depths) / (2.5 * self.stencil.spacing)) + 0.08 * (depths > -2.5 * self.band) + 1e-6
        points = example.nearby[rng.choice(pool, count, p=chance / chance.sum())]
        placement = augmenter.posed(points, 0.14, rng)
        # A scan is read at its voxels, where interpolation blurs nothing, so some samples must be too.
        sharp, grid = rng.random(count) < 0.15, example.pyramids[0][0]
        placement.points[sharp] = grid.position(np.round(grid.index(points[sharp])))
        placement.frames[sharp] = np.eye(3)
        view = augmenter.view(example, placement, rng)
        place = placement.in_frames(placement.points - example.centre) + rng.normal(0, 0.15 * self.radius, (count, 3))
        features = self._features(augmenter.stencil, view.taps, view.levels, place)
        return Samples(features, view.truth, np.ones_like(view.truth), len(BLOCK))

    def _features(self, stencil: Stencil, taps: np.ndarray, level: np.ndarray, place: np.ndarray) -> np.ndarray:
        inner = taps[:, : sum(len(ring) for ring in stencil.rings[:3])]
        position = (2 * place / self.radius).astype(np.float32)
        return np.hstack([standardised(taps, level, inner, self.calibrated), position])

    def _predict(
        self, member: int, pyramid: Pyramid, points: np.ndarray, level: np.floating, centre: np.ndarray
    ) -> np.ndarray:
        stencil, network = self.stencils[member], self.networks[member]

        def predict(chunk: slice) -> np.ndarray:
            taps = stencil.read(pyramid, Placement.upright(points[chunk]))
            features = self._features(stencil, taps, np.array(level), points[chunk] - centre)
            return network(features).clip(-CERTAIN, CERTAIN)

        nothing = np.zeros((0, len(BLOCK)), np.float32)
        return np.concatenate([nothing, *parallel_map(predict, chunks(len(points), 1024))])


def _widened(inside: np.ndarray, voxels: int) -> np.ndarray:
    """Dilated by an octagonal approximation of a ball, on every other voxel for speed."""
    half = np.pad(inside, [(0, count % 2) for count in inside.shape])
    for axis in range(3):
        pairs = np.moveaxis(half, axis, 0)
        half = np.moveaxis(pairs[::2] | pairs[1::2], 0, axis)
    steps = max(1, voxels // 2)
    half = ndimage.binary_dilation(ndimage.maximum_filter(half, 2 * (steps // 2) + 1), iterations=steps - steps // 2)
    return half.repeat(2, 0).repeat(2, 1).repeat(2, 2)[tuple(map(slice, inside.shape))]
