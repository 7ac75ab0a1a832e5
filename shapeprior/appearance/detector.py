"""Finds the organ by Hough voting: a perceptron classifies each coarse voxel, and predicts the organ's centre from it.

Votes agree only at the right anatomy, so their strength also tells when the organ is not there.
"""

from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
from scipy import ndimage

from shapeprior.appearance.nn.mlp import MLP, sigmoid
from shapeprior.appearance.patches import Placement, Pyramid, Stencil
from shapeprior.appearance.preprocessing import CALIBRATED_GAIN, CONTRAST_FLOOR, PreparedScan
from shapeprior.geometry.volume import Volume
from shapeprior.threads import chunks, parallel_map

VOTING_REACH = 0.3  # organ radii outside the organ, up to which voxels still vote
LEAST_SCORE = 0.35  # of what the training scans get. Other anatomy stays well below it

# A network's outputs: the logits of being organ and of being a voter, and the way to the centre in organ radii.
_INSIDE, _VOTER, _TO_CENTRE = 0, 1, slice(2, 5)
_VOXELS_PER_RADIUS = SimpleNamespace(fewest=4.5, most=12)  # enough to find an organ; the segmenter draws it
_SIDE_BY_SIDE = 1.5  # a pair lies this many radii apart from left to right, and this many times as far as otherwise
_RADIUS_PER_VOTER_SD = 1.7  # as for a ball, whose voters fill 1.3 radii
_NETWORK = SimpleNamespace(
    hidden_widths=(192, 128, 64),  # small, since it is run all over the scan
    rejected=-3,  # a logit; below it, one network is enough to rule a voxel out
    points_per_task=1024,  # for one thread at a time, so that the features stay small in memory
)
_VOTING = SimpleNamespace(
    air=1e-3,  # a working intensity this near the scan's lowest is empty space, which is skipped
    bandwidth=0.3,  # organ radii within which votes agree
    peak_window=7,  # bandwidths; only the highest peak in such a window is kept
    mean_shift_steps=5,  # a few suffice, since they start at the peak's cell
    least_visible=0.35,  # a score is not scaled up for less, or a few stray votes at the scan's edge would win
)
_ROUGH = SimpleNamespace(
    scale=1.15,  # of the average organ's box, for a large organ
    margin=0.3,  # organ radii around that box
    limit=6,  # the log-odds are clipped here
    slope=10,  # log-odds per organ radius by which a voxel's vote misses the centre; they cross 0 at one radius
)


@dataclass(frozen=True)
class Detection:
    centre: np.ndarray  # in LPS mm
    score: float  # the share of the expected votes that agree on this centre
    visible: float  # the share of an average organ at this centre that the scan shows


@dataclass(frozen=True)
class Detector:
    """Finds an organ's centre in a whole scan, and outlines it roughly.

    Attributes
    ----------
    stencil : Stencil
        The patch that the networks read.
    radius : float
        The equivalent radius of the average organ, in mm.
    calibrated : bool
        Whether intensities mean the same in every scan, as in CT.
    voters : ndarray (n, 3)
        An even sample of the training organs' voting voxels, in mm from their centres.
    voting_volume : float
        The volume that votes for an average organ, in mm³.
    networks : tuple of MLP
        An ensemble, whose outputs are averaged.
    """

    stencil: Stencil
    radius: float
    calibrated: bool
    voters: np.ndarray
    voting_volume: float
    networks: tuple[MLP, ...] = ()

    @staticmethod
    def spacing_for(radius: float, working_spacing: float) -> float:
        """Twice the working voxel, unless the organ would then be too few voxels wide or too many. All in mm."""
        return max(radius / _VOXELS_PER_RADIUS.most, min(2 * working_spacing, radius / _VOXELS_PER_RADIUS.fewest))

    @property
    def widths(self) -> tuple[int, ...]:
        """Of a network's layers, from its features to its outputs."""
        return (len(self.stencil.offsets) + 1, *_NETWORK.hidden_widths, _TO_CENTRE.stop)

    @property
    def half_width(self) -> float:
        """The organ's radius in mm, or more if it is long from left to right, so that its two ends are no pair."""
        return max(self.radius, _RADIUS_PER_VOTER_SD * float(self.voters[:, 0].std()))

    def detect(self, scan: PreparedScan, around: np.ndarray | None = None, count: int = 3) -> list[Detection]:
        """Find the centres on which the most votes agree.

        Parameters
        ----------
        scan : PreparedScan
        around : ndarray (3,), optional
            A position in LPS mm. If given, only voxels within an organ's length of it vote.
        count : int
            The most detections to return.

        Returns
        -------
        list of Detection
            The highest score first. A weak one is returned too, so the caller must check the scores.
        """
        length = 2 * np.abs(self.voters).max()
        if around is not None:
            scan = scan.crop(around - length - self.stencil.reach, around + length + self.stencil.reach)
        pyramid = self.stencil.pyramid(scan.values)
        grid = scan.valid.resample(2 * self.stencil.spacing)
        blurred = pyramid[-1].resample_to(grid).array
        points = grid.positions((grid.array > 0.5) & (blurred > blurred.min() + _VOTING.air))
        if around is not None:
            points = points[np.linalg.norm(points - around, axis=1) < length]

        points = points[self._predict(pyramid, points, self.networks[:1])[:, _VOTER] > _NETWORK.rejected]
        outputs = self._predict(pyramid, points, self.networks)
        votes = points + outputs[:, _TO_CENTRE] * self.radius
        weights = sigmoid(outputs[:, _VOTER]) * grid.spacing**3 / self.voting_volume

        detections = []
        for centre, agreement in vote_peaks(votes, weights, _VOTING.bandwidth * self.radius, count):
            expected = centre + self.voters
            in_grid = (expected >= grid.origin - grid.spacing / 2) & (expected <= grid.far_corner + grid.spacing / 2)
            visible = float(np.mean(in_grid.all(1) * grid.interpolate(expected)))
            detections.append(Detection(centre, agreement / max(visible, _VOTING.least_visible), visible))
        return sorted(detections, key=lambda detection: -detection.score)

    def rough_evidence(self, scan: PreparedScan, centre: np.ndarray) -> Volume:
        """Log-odds on the coarse grid for the organ at `centre` alone: a voxel that votes for another is outside."""
        low = centre + _ROUGH.scale * self.voters.min(0) - _ROUGH.margin * self.radius
        high = centre + _ROUGH.scale * self.voters.max(0) + _ROUGH.margin * self.radius
        pyramid = self.stencil.pyramid(scan.values.crop(low - self.stencil.reach, high + self.stencil.reach))
        grid = pyramid[0].crop(low, high)

        # One network screens every other voxel, and the ensemble classifies those that pass and their neighbours.
        passed = np.zeros(grid.array.shape, bool)
        passed[::2, ::2, ::2] = True
        passed[passed] = (
            self._predict(pyramid, grid.positions(passed), self.networks[:1])[:, _INSIDE] > _NETWORK.rejected
        )
        passed = ndimage.maximum_filter(passed, 3)
        points = grid.positions(passed)
        outputs = self._predict(pyramid, points, self.networks)

        miss = np.linalg.norm(points + outputs[:, _TO_CENTRE] * self.radius - centre, axis=1) / self.radius
        logits = np.full(passed.shape, -_ROUGH.limit, np.float32)
        logits[passed] = np.minimum(outputs[:, _INSIDE], _ROUGH.slope * (1 - miss)).clip(-_ROUGH.limit, _ROUGH.limit)
        return grid.with_array(logits)

    def features(self, patches: np.ndarray) -> np.ndarray:
        """The networks' inputs: each patch less its local mean, and then that mean.

        Only calibrated scans keep their contrast and their mean. The others are divided by their local standard
        deviation, which removes the scanner's gain and its bias field.
        """
        inner = patches[:, : sum(map(len, self.stencil.offsets_by_scale[:2]))]
        mean = inner.mean(1, keepdims=True)
        features = np.empty((len(patches), patches.shape[1] + 1), np.float32)
        np.subtract(patches, mean, out=features[:, :-1])
        features[:, -1:] = mean - 0.5 if self.calibrated else 0
        features *= CALIBRATED_GAIN if self.calibrated else 1 / (inner.std(1, keepdims=True) + CONTRAST_FLOOR)
        return features

    def _predict(self, pyramid: Pyramid, points: np.ndarray, networks: tuple[MLP, ...]) -> np.ndarray:
        def predict(chunk: slice) -> np.ndarray:
            features = self.features(self.stencil.read(pyramid, Placement.axis_aligned(points[chunk])))
            return np.mean([network(features) for network in networks], axis=0)

        no_outputs = np.zeros((0, _TO_CENTRE.stop), np.float32)  # there may be no points
        return np.concatenate([no_outputs, *parallel_map(predict, chunks(len(points), _NETWORK.points_per_task))])


def vote_peaks(votes: np.ndarray, weights: np.ndarray, bandwidth: float, count: int) -> list[tuple[np.ndarray, float]]:
    """The `count` densest places among (n, 3) votes, by mean shift, each with the weight of the votes that agree."""
    if not len(votes):
        return []
    accumulator = Volume.covering(votes.min(0) - 2 * bandwidth, votes.max(0) + 2 * bandwidth, bandwidth)
    np.add.at(accumulator.array, accumulator.nearest_voxels(votes), weights)
    density = ndimage.gaussian_filter(accumulator.array, 1.0, mode="constant")
    is_peak = (density == ndimage.maximum_filter(density, _VOTING.peak_window)) & (density > 0)

    peaks = []
    for peak in accumulator.positions(is_peak)[np.argsort(-density[is_peak])[:count]]:
        for _ in range(_VOTING.mean_shift_steps):
            agreement = weights * np.exp(-0.5 * ((votes - peak) ** 2).sum(1) / bandwidth**2)
            peak = agreement @ votes / agreement.sum()
        peaks.append((peak, float(agreement.sum())))
    return peaks


def are_side_by_side(first: np.ndarray, second: np.ndarray, radius: float) -> bool:
    """Whether organs of this radius with these centres can be a left and a right one."""
    return bool(abs(first[0] - second[0]) > _SIDE_BY_SIDE * max(radius, float(np.linalg.norm((first - second)[1:]))))
