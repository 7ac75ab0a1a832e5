import numpy as np
import pytest

from shapeprior.appearance import augmentation
from shapeprior.appearance.augmentation import Augmenter, PatchBatch
from shapeprior.appearance.detector import Detector
from shapeprior.appearance.examples import LabelledScan, PatchSource
from shapeprior.appearance.patches import Cube, Placement, Stencil
from shapeprior.appearance.preprocessing import PreparedScan
from shapeprior.appearance.samples import draw_detector_samples, draw_segmenter_sample
from shapeprior.geometry.volume import Volume

RADIUS, CENTRE = 12.0, np.array([3.0, -2, 1])
ORGAN, BACKGROUND = 0.6, 0.1
CUBE = Cube.of(2.0, 16)
AUGMENTER = Augmenter(RADIUS, calibrated=True, upright=True, pathology=False)


def ball_source(stencil):
    grid = Volume.covering(np.full(3, -40.0), np.full(3, 40.0), 2.0)
    organ = np.clip(0.5 + (RADIUS - grid.distances_to(CENTRE)) / grid.spacing, 0, 1).astype(np.float32)
    values = grid.with_array(BACKGROUND + (ORGAN - BACKGROUND) * organ)
    scan = PreparedScan(values, grid.with_array(np.ones(organ.shape, bool)))
    return PatchSource.of(LabelledScan(scan, grid.with_array(organ)), stencil, False, np.random.default_rng(0))


def changed(augment, count=40):
    """The depths of a cube's voxels in a ball, and such cubes before and after `augment` changed the odd ones."""
    depth = (RADIUS - np.linalg.norm(CUBE.offsets, axis=1)).astype(np.float32)
    inside = np.tile(depth > 0, (count, 1)).astype(np.float32)
    before, after = (
        PatchBatch(CUBE, BACKGROUND + (ORGAN - BACKGROUND) * inside, inside.copy(), np.full((count, 1), ORGAN, "f"))
        for _ in range(2)
    )
    augment(after, np.arange(1, count, 2), np.tile(depth, (count // 2, 1)), np.random.default_rng(0))
    assert np.array_equal(after.intensities[::2], before.intensities[::2])
    assert np.array_equal(after.labels[::2], before.labels[::2])
    return depth, before, after


def test_an_identity_pose_reads_the_scans_own_voxels_and_repeats_them_beyond_its_bounds():
    scan = Volume(np.random.default_rng(0).random((20, 22, 24), np.float32), np.array([5.0, -7, 11]), 2.0)
    placement = Placement.axis_aligned(scan.position(np.array([[8.5, 10.5, 12.5]] * 2)))
    placement.bounds[1, 1, 2] = scan.position(14)[2]
    whole, cut = CUBE.read([scan], placement).reshape(2, 16, 16, 16)
    assert whole == pytest.approx(scan.array[1:17, 3:19, 5:21], abs=1e-6)
    assert cut == pytest.approx(scan.array[1:17, 3:19, np.minimum(np.arange(5, 21), 14)], abs=1e-6)


def test_no_usual_pose_is_as_far_from_the_identity_as_any_wrong_one():
    rng = np.random.default_rng(0)
    usual = AUGMENTER.random_placement(np.zeros((500, 3)), 0.05, rng).matrices
    assert np.linalg.norm(usual - np.eye(3), 2, (1, 2)).max() < 0.5
    assert np.linalg.norm(AUGMENTER.wrong_poses(500, rng) - np.eye(3), 2, (1, 2)).min() >= 0.5


def test_an_organ_that_may_lie_any_way_can_be_wrong_only_in_size():
    matrices = Augmenter(RADIUS, True, upright=False, pathology=False).wrong_poses(200, np.random.default_rng(0))
    assert np.array_equal(matrices > 0, np.tile(np.eye(3, dtype=bool), (200, 1, 1)))
    assert matrices.min() == 0


def test_a_resection_removes_label_and_tissue_only_inside_its_ball(monkeypatch):
    balls, depth_in_balls = [], augmentation._depth_in_balls
    monkeypatch.setattr(augmentation, "_depth_in_balls", lambda *args: balls.append(args[1:]) or depth_in_balls(*args))
    depth, before, after = changed(AUGMENTER.add_resection)
    centres, radii = balls[0]
    in_ball = radii[:, None] - np.linalg.norm(CUBE.offsets - centres[:, None], axis=2)
    removed, spared = (in_ball > 1.01) & (depth > 0), in_ball < -1.01
    assert removed.any(axis=1).all()
    assert after.labels[1::2][removed].max() == 0
    assert after.intensities[1::2][removed].max() <= 0.2
    assert np.array_equal(after.labels[1::2][spared], before.labels[1::2][spared])
    assert np.array_equal(after.intensities[1::2][spared], before.intensities[1::2][spared])


@pytest.mark.parametrize(("name", "side"), [("add_infiltration", 1), ("add_lesion", 1), ("add_fluid", -1)])
def test_other_pathology_keeps_the_label_and_stays_on_its_side_of_the_boundary(name, side):
    depth, before, after = changed(getattr(AUGMENTER, name))
    change = np.abs(after.intensities - before.intensities)
    assert np.array_equal(after.labels, before.labels)
    assert change[:, side * depth < -1].max() == 0
    assert change[:, side * depth > 1].max() > 0.1


def test_a_segmenter_samples_image_label_level_and_position_agree():
    source, rng, misses = ball_source(CUBE), np.random.default_rng(0), []
    for _ in range(40):
        patch, label, level = draw_segmenter_sample(source, CUBE, AUGMENTER, rng)
        assert 0 <= patch.array.min() <= patch.array.max() <= 1
        if np.sum(label > 0.99) > 100:
            assert np.median(patch.array[label > 0.99]) == pytest.approx(level, abs=0.06)
            assert np.median(patch.array[label < 0.01]) < level / 2
            misses.append(np.mean(np.linalg.norm(patch.positions(label > 0.5), axis=1) > 1.25 * RADIUS))
    assert len(misses) > 10
    assert np.median(misses) < 0.1


def test_a_detector_samples_targets_point_to_the_centre():
    stencil = Stencil(2.0, (3, 3))
    detector = Detector(stencil, RADIUS, True, np.zeros((0, 3)), 0.0)
    samples = draw_detector_samples(ball_source(stencil), detector, AUGMENTER, 2000, np.random.default_rng(0))
    inside, is_voter = samples.targets[:, 0] > 0.5, samples.targets[:, 1] == 1
    distance = np.linalg.norm(samples.targets[:, 2:], axis=1)
    assert is_voter.sum() > 100
    assert np.array_equal(samples.weights[:, 2] > 0, is_voter)
    # Half of a ball's volume lies within 0.5 ** (1 / 3) of its radius.
    assert np.median(distance[is_voter & inside]) == pytest.approx(0.5 ** (1 / 3), abs=0.06)
    assert 1 < np.median(distance[is_voter & ~inside]) < 1.3
