"""Trains the detector and the segmenter. Every size follows from the organ's radius and the scans' voxels."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np

from shapeprior.appearance.augmentation import Augmenter
from shapeprior.appearance.detector import VOTING_REACH, Detector
from shapeprior.appearance.examples import LabelledScan, PatchSource
from shapeprior.appearance.nn.mlp import MLP, Samples
from shapeprior.appearance.nn.soap import SOAP
from shapeprior.appearance.nn.unet import STRIDE, UNet
from shapeprior.appearance.patches import Cube, Stencil
from shapeprior.appearance.samples import draw_detector_samples, draw_segmenter_sample
from shapeprior.appearance.segmenter import Segmenter
from shapeprior.progress import Reporter
from shapeprior.threads import parallel_map

_LARGE_RADIUS = 20  # voxels; a larger organ has room for pathology, and gets more context and more training
_DETECTOR = SimpleNamespace(
    small_stencil=(3, 5, 5, 1),  # `Stencil.squared_reaches`
    large_stencil=(3, 5, 5, 3),
    networks=2,  # they train side by side, each on a thread
    voters=2000,  # points that the model keeps of the organs' extent
    small_epochs=130,  # at an effort of 1; each epoch draws fresh samples
    large_epochs=160,
    fewest_epochs=24,  # at any effort; with far fewer, the votes of a long organ do not yet agree on one centre
    scans_per_epoch=12,
    steps_per_epoch=24,
    batch_size=512,
)
_SEGMENTER = SimpleNamespace(
    radius_per_stride=3,  # voxels of the organ's radius for each `STRIDE` of a cube's side
    strides=(3, 6),  # the limits of that side; a smaller cube shows too little, and a larger one is slow
    label_margin=10,  # voxels around the organ in which cubes have their centres
    steps=3000,  # at an effort of 1
    fewest_steps=60,  # at any effort; twice the optimiser's warm-up
    batch_size=2,  # cubes, each on a thread
)


class Trainer:
    """Collects training scans one at a time with `add`, and keeps of each only what the networks will read.

    Parameters
    ----------
    radius : float
        The equivalent radius of the average organ, in mm.
    spacing : float
        The side of a working voxel, in mm.
    calibrated : bool
        Whether intensities mean the same in every scan, as in CT.
    upright : bool
        Whether the organ lies alike in all scans. If not, the networks learn it in every orientation.
    seed : int
        The same scans in the same order, with the same seed, give the same networks.

    Attributes
    ----------
    large : bool
        Whether the organ is many voxels thick.
    margin : float
        The room that a `LabelledScan` needs around its organ, in mm.
    context : float
        How far around its organ a scan is read on the working grid, in mm.
    coarse_spacing : float
        The side of the detector's voxels, in mm.
    """

    def __init__(self, radius: float, spacing: float, calibrated: bool, upright: bool, seed: int) -> None:
        strides = int(np.clip(round(radius / spacing / _SEGMENTER.radius_per_stride), *_SEGMENTER.strides))
        self._cube = Cube.of(spacing, STRIDE * strides)
        self.large = radius > _LARGE_RADIUS * spacing
        self.margin = max(_SEGMENTER.label_margin * spacing, 2 * VOTING_REACH * radius)
        self.context = self.margin + self._cube.reach
        self.coarse_spacing = Detector.spacing_for(radius, spacing)

        self._rng = np.random.default_rng(seed)
        self._augmenter = Augmenter(radius, calibrated, upright, pathology=self.large)
        stencil = Stencil(self.coarse_spacing, _DETECTOR.large_stencil if self.large else _DETECTOR.small_stencil)
        self._detector = Detector(stencil, radius, calibrated, voters=np.zeros((0, 3)), voting_volume=0.0)
        self._segmenter = Segmenter(UNet.untrained(self._rng), radius, calibrated)
        self._detector_sources: list[PatchSource] = []
        self._segmenter_sources: list[tuple[PatchSource, float]] = []  # each with the contrast around its organ

    def add(self, overview: LabelledScan, detail: LabelledScan) -> None:
        """Add one scan. `overview` is all of it, and may be coarse. `detail` may be cropped to the `context`."""
        pad = overview.is_crop and not self.large
        self._detector_sources.append(PatchSource.of(overview, self._detector.stencil, pad, self._rng))
        detail = detail.near_organ(self._cube.reach)
        self._segmenter_sources.append((PatchSource.of(detail, self._cube, pad, self._rng), detail.contrast))

    def train_detector(self, effort: float, reporter: Reporter) -> Detector:
        """Train on the scans that were added. `effort` scales the number of epochs; 1 is the full training."""
        voters, volumes = [], []
        for source in self._detector_sources:
            voting = source.distance.positions(source.distance.array > -VOTING_REACH * self._detector.radius)
            voters.append(self._rng.choice(voting, _DETECTOR.voters // len(self._detector_sources) + 1) - source.centre)
            volumes.append(len(voting) * source.distance.spacing**3)

        usual_epochs = _DETECTOR.large_epochs if self.large else _DETECTOR.small_epochs
        epochs = max(_DETECTOR.fewest_epochs, round(effort * usual_epochs))
        networks = tuple(MLP.untrained(self._detector.widths, self._rng) for _ in range(_DETECTOR.networks))
        runs = [
            (network, SOAP(network.layers, epochs * _DETECTOR.steps_per_epoch), rng)
            for network, rng in zip(networks, self._rng.spawn(len(networks)), strict=True)
        ]
        for _ in reporter.each(range(epochs), "Learning to find the organ"):
            parallel_map(lambda run: self._detector_epoch(*run), runs)
        return replace(
            self._detector, voters=np.vstack(voters), voting_volume=float(np.median(volumes)), networks=networks
        )

    def train_segmenter(self, effort: float, reporter: Reporter) -> Segmenter:
        """Train on the scans that were added. `effort` scales the number of steps; 1 is the full training."""
        steps = max(_SEGMENTER.fewest_steps, round(effort * _SEGMENTER.steps))
        optimiser = SOAP(self._segmenter.network.parameters, steps)
        rngs = self._rng.spawn(_SEGMENTER.batch_size)
        for _ in reporter.each(range(steps), "Learning the boundary"):
            optimiser.step(*parallel_map(self._segmenter_gradients, rngs))
        return self._segmenter

    def _detector_epoch(self, network: MLP, optimiser: SOAP, rng: np.random.Generator) -> None:
        count = _DETECTOR.steps_per_epoch * _DETECTOR.batch_size // _DETECTOR.scans_per_epoch
        parts = [
            draw_detector_samples(self._detector_sources[number], self._detector, self._augmenter, count, rng)
            for number in np.resize(rng.permutation(len(self._detector_sources)), _DETECTOR.scans_per_epoch)
        ]
        samples = Samples(
            np.concatenate([part.features for part in parts]),
            np.concatenate([part.targets for part in parts]),
            np.concatenate([part.weights for part in parts]),
            parts[0].logits,
        )
        for batch in rng.permutation(len(samples.features)).reshape(-1, _DETECTOR.batch_size):
            optimiser.step(network.loss_gradients(samples, batch))

    def _segmenter_gradients(self, rng: np.random.Generator) -> list[np.ndarray]:
        source, contrast = self._segmenter_sources[rng.integers(len(self._segmenter_sources))]
        patch, label, level = draw_segmenter_sample(source, self._cube, self._augmenter, rng)
        return self._segmenter.network.loss_gradients(*self._segmenter.features(patch, level, contrast), label)
