"""The voting, with a stand-in for the networks that knows where the organs are."""

import numpy as np
import pytest

from shapeprior.appearance.detector import Detector, are_side_by_side, vote_peaks
from shapeprior.appearance.patches import Stencil
from shapeprior.appearance.preprocessing import PreparedScan
from shapeprior.geometry.volume import Volume

RADIUS = 12.0
FIRST, SECOND = np.array([-21.0, 3, 1.5]), np.array([22.0, -4, -2.5])
GRID = Volume.covering(np.array([-44.0, -24, -24]), np.array([44.0, 24, 24]), 1.0)
SCAN = PreparedScan(
    GRID.with_array((GRID.distances_to(np.zeros(3)) / -100).astype(np.float32)),
    GRID.with_array(np.ones(GRID.array.shape, bool)),
)


@pytest.fixture
def detector(monkeypatch):
    """Each voxel of two balls votes for its own ball's centre: surely in the first, and half surely in the second."""

    def predict(self, pyramid, points, networks):
        is_first = points[:, 0] < 0
        to_centre = (np.where(is_first[:, None], FIRST, SECOND) - points) / RADIUS
        inside = np.linalg.norm(to_centre, axis=1) < 1
        voter = np.where(inside, np.where(is_first, 20, 0), -20)
        return np.column_stack([np.where(inside, 20, -20), voter, to_centre])

    monkeypatch.setattr(Detector, "_predict", predict)
    voters = GRID.positions(GRID.distances_to(np.zeros(3)) < RADIUS)
    return Detector(Stencil(1.0, (1, 1)), RADIUS, True, voters, 4 / 3 * np.pi * RADIUS**3)


def test_mean_shift_finds_the_means_of_clusters_among_stray_votes():
    rng = np.random.default_rng(0)
    votes = np.vstack([rng.normal(FIRST, 1, (300, 3)), rng.normal(SECOND, 1, (600, 3)), rng.uniform(-60, 60, (300, 3))])
    weights = np.repeat([1.0, 0.25, 1.0], [300, 600, 300])
    (first, strong), (second, weak) = vote_peaks(votes, weights, 4.0, count=2)
    assert first == pytest.approx(FIRST, abs=0.2)
    assert second == pytest.approx(SECOND, abs=0.2)
    # The mean of a Gaussian kernel of width 4 over a 3D Gaussian of width 1.
    assert (strong, weak) == pytest.approx(np.array([300, 150]) * (16 / 17) ** 1.5, rel=0.02)


def test_each_organ_is_found_with_the_share_of_its_votes(detector):
    first, second = detector.detect(SCAN)
    assert first.centre == pytest.approx(FIRST)
    assert second.centre == pytest.approx(SECOND)
    assert (first.score, second.score) == pytest.approx((1, 0.5), abs=0.03)
    assert (first.visible, second.visible) == pytest.approx((1, 1))


def test_a_point_limits_the_search(detector):
    (found,) = detector.detect(SCAN, around=SECOND + 3)
    assert found.centre == pytest.approx(SECOND)
    assert detector.detect(SCAN, around=np.full(3, 500.0)) == []


def test_half_an_organ_scores_as_a_whole_one(detector):
    found = detector.detect(SCAN.crop(GRID.origin, np.array([44.0, 24, 1])))[0]
    assert found.centre == pytest.approx(FIRST)
    assert found.visible == pytest.approx(0.5, abs=0.05)
    assert found.score == pytest.approx(1, abs=0.1)


def test_rough_evidence_leaves_out_the_voxels_that_vote_for_another_centre(detector):
    wide = Detector(detector.stencil, RADIUS, True, 5 * detector.voters, detector.voting_volume)
    rough = wide.rough_evidence(SCAN, FIRST)
    assert np.all(rough.far_corner > SECOND + RADIUS)
    assert np.all(rough.array[rough.distances_to(FIRST) < RADIUS - 2] > 0)
    assert np.all(rough.array[rough.distances_to(FIRST) > RADIUS] < 0)


@pytest.mark.parametrize(("shift", "expected"), [((-40, 5, 5), True), ((10, 0, 0), False), ((40, 0, 40), False)])
def test_a_pair_lies_side_by_side(shift, expected):
    assert are_side_by_side(FIRST, FIRST + shift, RADIUS) is expected
