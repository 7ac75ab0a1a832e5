"""Finds the organ: each coarse voxel says whether it belongs to it, and votes for where its centre is.

Votes agree only at the right anatomy, so their strength also tells when the organ is not there.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from shapeprior.appearance.augmentation import Augmenter
from shapeprior.appearance.examples import PatchSource
from shapeprior.appearance.nn.mlp import MLP, Samples, sigmoid
from shapeprior.appearance.patches import Placement, Pyramid, Stencil
from shapeprior.appearance.preprocessing import PreparedScan
from shapeprior.geometry.volume import Volume
from shapeprior.threads import chunks, parallel_map

INSIDE, VOTES, OFFSET = 0, 1, slice(2, 5)  # a network's outputs
VOTING_REACH = 0.3  # how far outside the organ voxels still vote, in organ radii
LEAST_SCORE = 0.35  # of what the training scans get. Other anatomy stays well below it
VOTE_WIDTH = 0.3  # how closely votes must agree, in organ radii


@dataclass(frozen=True)
class Detection:
    centre: np.ndarray
    score: float  # the share of the expected votes that agree on this centre
    visible: float  # the share of an average organ here that the scan shows


@dataclass(frozen=True)
class Detector:
    stencil: Stencil
    radius: float
    calibrated: bool
    voters: np.ndarray  # (n, 3): an even sample of where voters lie, from the organ's centre
    voting_volume: float  # how many cubic millimetres vote for an average organ
    networks: tuple[MLP, ...] = ()

    @staticmethod
    def spacing_for(radius: float, working_spacing: float) -> float:
        """Twice the working voxel, but between 1/12 and 1/4.5 of the organ's radius."""
        return max(radius / 12, min(2 * working_spacing, radius / 4.5))

    @property
    def widths(self) -> tuple[int, ...]:
        return (len(self.stencil.offsets) + 1, 192, 128, 64, 5)

    def detect(self, scan: PreparedScan, around: np.ndarray | None = None, count: int = 3) -> list[Detection]:
        """The best-supported centres, in the whole scan or about a point."""
        reach = np.abs(self.voters).max()
        if around is not None:
            scan = scan.crop(around - 2 * reach - self.stencil.reach, around + 2 * reach + self.stencil.reach)
        pyramid = self.stencil.pyramid(scan.values)
        grid = scan.valid.resample(2 * self.stencil.spacing)
        busy = pyramid[-1].resample_to(grid).array
        points = grid.positions((grid.array > 0.5) & (busy > busy.min() + 1e-3))
        if around is not None:
            points = points[np.linalg.norm(points - around, axis=1) < 2 * reach]
        # One network is enough to pass over what is plainly something else.
        points = points[self._predict(pyramid, points, self.networks[:1])[:, VOTES] > -3]
        outputs = self._predict(pyramid, points, self.networks)
        votes = points + outputs[:, OFFSET] * self.radius
        weights = sigmoid(outputs[:, VOTES]) * grid.spacing**3 / self.voting_volume

        sightings = []
        for centre in self._peaks(votes, weights, count):
            for _ in range(5):
                agreement = weights * np.exp(-0.5 * ((votes - centre) ** 2).sum(1) / (VOTE_WIDTH * self.radius) ** 2)
                centre = agreement @ votes / agreement.sum()
            expected = centre + self.voters
            in_grid = np.all(
                (expected >= grid.origin - grid.spacing / 2) & (expected <= grid.far_corner + grid.spacing / 2), 1
            )
            visible = float(np.mean(in_grid * grid.interpolate(expected)))
            sightings.append(Detection(centre, float(agreement.sum() / max(visible, 0.35)), visible))
        return sorted(sightings, key=lambda sighting: -sighting.score)

    def rough_evidence(self, scan: PreparedScan, centre: np.ndarray) -> Volume:
        """Log-odds on the coarse grid, for the organ at `centre` alone."""
        margin = 0.3 * self.radius
        low, high = centre + 1.15 * self.voters.min(0) - margin, centre + 1.15 * self.voters.max(0) + margin
        pyramid = self.stencil.pyramid(scan.values.crop(low - self.stencil.reach, high + self.stencil.reach))
        grid = pyramid[0].crop(low, high)
        wanted = np.zeros(grid.array.shape, bool)
        wanted[::2, ::2, ::2] = True
        wanted[wanted] = self._predict(pyramid, grid.positions(wanted), self.networks[:1])[:, INSIDE] > -3
        wanted = ndimage.maximum_filter(wanted, 3)
        points = grid.positions(wanted)
        outputs = self._predict(pyramid, points, self.networks)
        dissent = np.linalg.norm(points + outputs[:, OFFSET] * self.radius - centre, axis=1) / self.radius
        logits = np.full(wanted.shape, -6, np.float32)
        logits[wanted] = np.clip(np.minimum(outputs[:, INSIDE], 10 * (1 - dissent)), -6, 6)
        return grid.with_array(logits)

    def draw(self, example: PatchSource, augmenter: Augmenter, count: int, rng: np.random.Generator) -> Samples:
        points = example.nearby[rng.integers(len(example.nearby), size=6 * count)]
        points = points[
            np.argsort(example.distance.interpolate(points) < -2 * VOTING_REACH * self.radius, kind="stable")
        ]
        points = points[:count]
        kind = rng.choice(3, count, p=(0.5, 0.25, 0.25))
        elsewhere, wrong = kind == 1, kind == 2
        points[elsewhere] = example.anywhere[rng.integers(len(example.anywhere), size=elsewhere.sum())]
        placement = augmenter.posed(points, 0.2, rng)
        wrong |= elsewhere & (rng.random(count) < 0.3)
        placement.frames[wrong] = placement.frames[wrong] @ augmenter.wrong_frames(wrong.sum(), rng)
        view = augmenter.view(example, placement, rng)
        self._spoil(view.taps, wrong, rng)

        votes = (example.distance.interpolate(points) > -VOTING_REACH * self.radius) & ~wrong
        offsets = placement.in_frames(example.centre - points) / self.radius
        targets = np.column_stack([view.truth[:, 0], votes, offsets]).astype(np.float32)
        weights = np.column_stack([~wrong, np.ones(count), *[2 * votes] * 3]).astype(np.float32)
        return Samples(self._features(view.taps), targets, weights, logits=2)

    @staticmethod
    def _spoil(taps: np.ndarray, wrong: np.ndarray, rng: np.random.Generator) -> None:
        """Some wrong samples also become negatives, noise or blanks: scans of quite another kind."""
        rows = np.flatnonzero(wrong)
        inverted, shuffled, faded = np.array_split(rows[: len(rows) // 6], 3)
        taps[inverted] = 1 - taps[inverted]
        taps[shuffled] = rng.permuted(taps[shuffled], axis=1)
        level = rng.random((len(faded), 1))
        taps[faded] = level + (taps[faded] - level) * rng.uniform(0, 0.05, (len(faded), 1))

    def _features(self, taps: np.ndarray) -> np.ndarray:
        """Taps as differences from their local level, and one more feature.

        Calibrated scans keep their contrast and their level. The others are scaled by their local spread, which
        removes the scanner's gain and its bias field.
        """
        inner = taps[:, : len(self.stencil.rings[0]) + len(self.stencil.rings[1])]
        level = inner.mean(1, keepdims=True)
        features = np.empty((len(taps), taps.shape[1] + 1), np.float32)
        np.subtract(taps, level, out=features[:, :-1])
        features[:, -1:] = level - 0.5 if self.calibrated else 0
        features *= 4 if self.calibrated else 1 / (inner.std(1, keepdims=True) + np.float32(0.01))
        return features

    def _predict(self, pyramid: Pyramid, points: np.ndarray, networks: tuple[MLP, ...]) -> np.ndarray:
        def predict(chunk: slice) -> np.ndarray:
            features = self._features(self.stencil.read(pyramid, Placement.upright(points[chunk])))
            return np.mean([network(features) for network in networks], axis=0)

        return np.concatenate([np.zeros((0, 5), np.float32), *parallel_map(predict, chunks(len(points), 1024))])

    def _peaks(self, votes: np.ndarray, weights: np.ndarray, count: int) -> list[np.ndarray]:
        if not len(votes):
            return []
        step = VOTE_WIDTH * self.radius
        tally = Volume.covering(votes.min(0) - 2 * step, votes.max(0) + 2 * step, step)
        np.add.at(tally.array, tuple(np.round(tally.index(votes)).astype(int).T), weights)
        smooth = ndimage.gaussian_filter(tally.array, 1.0, mode="constant")
        peaks = (smooth == ndimage.maximum_filter(smooth, 7)) & (smooth > 0)
        return list(tally.positions(peaks)[np.argsort(-smooth[peaks])[:count]])


def are_side_by_side(first: np.ndarray, second: np.ndarray, radius: float) -> bool:
    """Whether organs of this radius with these centres can be a left and a right one."""
    across = abs(first[0] - second[0])
    return bool(across > 1.5 * radius and across > 1.5 * np.linalg.norm((first - second)[1:]))
