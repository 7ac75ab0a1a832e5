"""Trains the locator and the judge. Every size follows from the organ's radius and the scans' voxels."""

from dataclasses import replace
from functools import partial

import numpy as np

from shapeprior.appearance.augmentation import Augmenter
from shapeprior.appearance.detector import VOTING_REACH, Detector
from shapeprior.appearance.examples import LabelledScan, PatchSource
from shapeprior.appearance.nn.mlp import MLP, Samples
from shapeprior.appearance.nn.soap import SOAP
from shapeprior.appearance.nn.unet import STRIDE, UNet
from shapeprior.appearance.patches import Cube, Stencil
from shapeprior.appearance.segmenter import Segmenter
from shapeprior.progress import Reporter
from shapeprior.threads import parallel_map

BATCH = 512
STEPS_PER_ROUND = 24
SCANS_PER_ROUND = 12
JUDGE_STEPS = 3000


class Trainer:
    """Collects training scans one at a time, keeping of each only what the networks will read."""

    def __init__(self, radius: float, spacing: float, calibrated: bool, upright: bool, seed: int) -> None:
        self._rng = np.random.default_rng(seed)
        self._upright = upright
        self.large = radius > 20 * spacing
        coarse = Stencil(Detector.spacing_for(radius, spacing), (3, 5, 5, 3 if self.large else 1))
        self._locator = Detector(coarse, radius, calibrated, np.zeros((0, 3)), 0.0)
        self._judge = Segmenter(UNet.untrained(self._rng), radius, calibrated)
        self._cube = Cube.of(spacing, STRIDE * int(np.clip(round(radius / spacing / 3), 3, 6)))
        self._coarse: list[PatchSource] = []
        self._fine: list[PatchSource] = []

    @property
    def margin(self) -> float:
        """How much room a label needs around its organ."""
        return max(10 * self._cube.spacing, 2 * VOTING_REACH * self._judge.radius)

    @property
    def coarse_spacing(self) -> float:
        return self._locator.stencil.spacing

    @property
    def context(self) -> float:
        """How much of a scan around its organ is read at full resolution."""
        return self.margin + self._cube.reach

    def add(self, overview: LabelledScan, labelled: LabelledScan) -> None:
        """`overview` is the whole scan, which may be coarse; `labelled` may be cropped to the context."""
        crop = overview.is_crop and not self.large
        self._coarse.append(PatchSource.of(overview, self._locator.stencil, crop, self._rng))
        self._fine.append(PatchSource.of(labelled.near_organ(self._cube.reach), self._cube, crop, self._rng))

    def train_detector(self, effort: float, report: Reporter) -> Detector:
        locator, voters, volumes = self._locator, [], []
        for example in self._coarse:
            voting = example.distance.positions(example.distance.array > -VOTING_REACH * locator.radius)
            voters.append(self._rng.choice(voting, 2000 // len(self._coarse) + 1) - example.centre)
            volumes.append(len(voting) * example.distance.spacing**3)

        rounds = max(6, round(effort * (160 if self.large else 130)))
        networks = tuple(MLP.untrained(locator.widths, self._rng) for _ in range(2))
        studies = [
            partial(self._locator_round, network, SOAP(network.layers, rounds * STEPS_PER_ROUND), rng)
            for network, rng in zip(networks, self._rng.spawn(len(networks)), strict=True)
        ]
        for done in range(rounds):
            report(done / rounds, "Learning to find the organ")
            parallel_map(lambda study: study(), studies)
        return replace(locator, voters=np.vstack(voters), voting_volume=float(np.median(volumes)), networks=networks)

    def train_segmenter(self, effort: float, report: Reporter) -> Segmenter:
        judge, steps = self._judge, max(60, round(effort * JUDGE_STEPS))
        optimiser, rngs = SOAP(judge.network.parameters, steps), self._rng.spawn(2)

        def gradients(rng: np.random.Generator) -> list[np.ndarray]:
            return judge.gradients(self._fine[rng.integers(len(self._fine))], self._augmenter(self._cube), rng)

        for done in range(steps):
            if done % 4 == 0:
                report(done / steps, "Learning the boundary")
            optimiser.descend(*parallel_map(gradients, rngs))
        return judge

    def _locator_round(self, network: MLP, optimiser: SOAP, rng: np.random.Generator) -> None:
        """Some steps on fresh samples."""
        augmenter, count = self._augmenter(self._locator.stencil), STEPS_PER_ROUND * BATCH // SCANS_PER_ROUND
        chosen = np.resize(rng.permutation(len(self._coarse)), SCANS_PER_ROUND).tolist()
        parts = [self._locator.draw(self._coarse[number], augmenter, count, rng) for number in chosen]
        features, targets, weights = (
            np.concatenate([getattr(part, name) for part in parts]) for name in ("features", "targets", "weights")
        )
        samples = Samples(features, targets, weights, parts[0].logits)
        for batch in rng.permutation(len(features)).reshape(-1, BATCH):
            optimiser.descend(network.gradients_on(samples, batch))

    def _augmenter(self, stencil: Stencil | Cube) -> Augmenter:
        centre = np.zeros((1, 3), np.float32)
        return Augmenter(stencil, centre, self._judge.radius, self._judge.calibrated, self._upright, self.large)
