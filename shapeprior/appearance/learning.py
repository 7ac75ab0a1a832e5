"""Trains the locator and the judge. Every size follows from the organ's radius and the scans' voxels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from shapeprior.appearance.augmentation import Augmenter
from shapeprior.appearance.examples import Example, LabelledScan
from shapeprior.appearance.judge import BLOCK, Judge
from shapeprior.appearance.locator import VOTING_REACH, Locator
from shapeprior.appearance.network import BATCH, Network, Optimiser, Samples
from shapeprior.appearance.patches import Stencil
from shapeprior.progress import Reporter
from shapeprior.threads import parallel_map

STEPS_PER_ROUND = 24
SCANS_PER_ROUND = 12

Draw = Callable[[Example, Augmenter, int, np.random.Generator], Samples]


def working_spacing(radius: float, voxel_sizes: Sequence[float]) -> float:
    """The scans' own resolution, unless the organ would then be needlessly many voxels wide, or too few."""
    return float(np.clip(np.median(voxel_sizes), radius / 36, radius / 6))


@dataclass(frozen=True)
class _Pupil:
    optimiser: Optimiser
    draw: Draw
    examples: Sequence[Example]
    augmenter: Augmenter
    rng: np.random.Generator

    def study(self) -> None:
        """One round on fresh samples."""
        count = STEPS_PER_ROUND * BATCH // SCANS_PER_ROUND
        chosen = np.resize(self.rng.permutation(len(self.examples)), SCANS_PER_ROUND).tolist()
        parts = [self.draw(self.examples[number], self.augmenter, count, self.rng) for number in chosen]
        features, targets, weights = (
            np.concatenate([getattr(part, name) for part in parts]) for name in ("features", "targets", "weights")
        )
        order = self.rng.permutation(len(features))
        self.optimiser.learn(Samples(features, targets, weights, parts[0].logits), order)


class Lessons:
    """Collects training scans one at a time, keeping of each only what the networks will read."""

    def __init__(self, radius: float, spacing: float, calibrated: bool, upright: bool, seed: int) -> None:
        self._rng = np.random.default_rng(seed)
        self._upright = upright
        self.large = radius > 20 * spacing
        coarse = Stencil(max(radius / 12, min(2 * spacing, radius / 4.5)), (3, 5, 5, 3 if self.large else 1))
        self._locator = Locator(coarse, radius, calibrated, np.zeros((0, 3)), 0.0)
        reaches = ((6, 5, 5, 3), (3, 3, 5, 5, 3)) if self.large else ((6, 6, 5), (6, 5, 6))
        self._judge = Judge(tuple(Stencil(spacing, reach) for reach in reaches), radius, calibrated)
        self._coarse: list[Example] = []
        self._fine: list[Example] = []

    @property
    def margin(self) -> float:
        """How much room a label needs around its organ."""
        return max(2.5 * self._judge.band, 2 * VOTING_REACH * self._judge.radius)

    @property
    def coarse_spacing(self) -> float:
        return self._locator.stencil.spacing

    @property
    def context(self) -> float:
        """How much of a scan around its organ is read at full resolution."""
        return self.margin + self._judge.stencil.reach

    def add(self, overview: LabelledScan, labelled: LabelledScan) -> None:
        """`overview` is the whole scan, which may be coarse; `labelled` may be cropped to the context."""
        crop = overview.is_crop and not self.large
        self._coarse.append(Example.of(overview, self._locator.stencil, crop, self._rng))
        self._fine.append(
            Example.of(labelled.near_organ(self._judge.stencil.reach), self._judge.stencil, crop, self._rng)
        )

    def locator(self, effort: float, report: Reporter) -> Locator:
        locator, voters, volumes = self._locator, [], []
        for example in self._coarse:
            voting = example.distance.positions(example.distance.array > -VOTING_REACH * locator.radius)
            voters.append(self._rng.choice(voting, 2000 // len(self._coarse) + 1) - example.centre)
            volumes.append(len(voting) * example.distance.spacing**3)
        rounds = effort * (160 if self.large else 130)
        networks = self._teach(locator, self._coarse, np.zeros((1, 3)), rounds, report, "Learning to find the organ")
        return replace(locator, voters=np.vstack(voters), voting_volume=float(np.median(volumes)), networks=networks)

    def judge(self, effort: float, report: Reporter) -> Judge:
        judge, rounds = self._judge, effort * (450 if self.large else 200)
        probes = BLOCK * judge.stencil.spacing
        return replace(judge, networks=self._teach(judge, self._fine, probes, rounds, report, "Learning the boundary"))

    def _teach(
        self,
        subject: Locator | Judge,
        examples: list[Example],
        probes: np.ndarray,
        rounds: float,
        report: Reporter,
        message: str,
    ) -> tuple[Network, ...]:
        rounds = max(6, round(rounds))
        pupils = []
        for stencil, rng in zip(subject.stencils, self._rng.spawn(len(subject.stencils)), strict=True):
            augmenter = Augmenter(
                stencil, probes.astype(np.float32), subject.radius, subject.calibrated, self._upright, self.large
            )
            optimiser = Optimiser(subject.widths(stencil), rounds * STEPS_PER_ROUND, rng)
            pupils.append(_Pupil(optimiser, subject.draw, examples, augmenter, rng))
        for done in range(rounds):
            report(done / rounds, message)
            parallel_map(_Pupil.study, pupils)
        return tuple(pupil.optimiser.network for pupil in pupils)
