from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from scipy.stats import multivariate_normal

import shapeprior
from shapeprior.geometry.affines import affine, transform_points
from shapeprior.geometry.volume import Volume
from shapeprior.geometry.voxels import dice
from shapeprior.priors.levelset.learning import align_shapes
from shapeprior.priors.levelset.moments import SCALINGS, Moments, alignments
from shapeprior.priors.levelset.space import MapSpace, PosedShape
from shapeprior.priors.shapes import TrainingShape
from shapeprior.synthetic import make_case
from Testing.truths import finite_differences


def cloud(seed, dimension):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(400, dimension)) @ rng.normal(size=(dimension, dimension)) + rng.normal(0, 30, dimension)


@pytest.fixture(scope="module")
def aligned():
    return align_shapes([TrainingShape("", make_case("lobe", seed)[1]) for seed in range(6)])


@pytest.mark.parametrize("dimension", [2, 3])
@pytest.mark.parametrize("scaling", SCALINGS)
@pytest.mark.parametrize("seed", range(3))
def test_every_alignment_carries_the_moments_onto_the_reference_without_reflecting(dimension, scaling, seed):
    points, reference = cloud(seed, dimension), Moments.of(cloud(seed + 10, dimension))
    for pose in alignments(Moments.of(points), reference, scaling):
        moved = Moments.of(transform_points(pose, points))
        assert np.linalg.det(pose) > 0
        assert moved.centroid == pytest.approx(reference.centroid)
        assert np.linalg.det(moved.covariance) == pytest.approx(np.linalg.det(reference.covariance), rel=1e-3)
        if scaling == "isotropic":
            assert np.linalg.cond(pose[:-1, :-1]) == pytest.approx(1)
        else:
            assert moved.covariance == pytest.approx(reference.covariance, abs=1e-3)


def test_close_eigenvalues_that_swap_do_not_turn_the_shape():
    reference, shape = (Moments(np.zeros(3), np.diag(spreads)) for spreads in ([9, 4.1, 4.0], [9, 4.0, 4.1]))
    assert alignments(shape, reference, "per-axis")[0] == pytest.approx(np.eye(4), abs=0.02)
    last = affine(np.diag([1.0, -1, -1]), np.zeros(3))
    assert alignments(shape, reference, "per-axis", near=last)[0] == pytest.approx(last, abs=0.02)


def test_shapes_in_any_pose_are_aligned():
    masks = [make_case("lobe", seed)[1] for seed in range(6)]
    for seed, mask in enumerate(masks):
        mask.SetDirection(Rotation.random(None, seed).as_matrix().ravel())
    maps = align_shapes([TrainingShape("", mask) for mask in masks]).maps
    assert min(dice(one > 0, maps.mean(0) > 0) for one in maps) > 0.9


def test_the_density_has_the_gradient_of_a_gaussian_mixture_even_far_from_the_samples(aligned):
    samples, point = np.random.default_rng(0).normal(size=(7, 4)), np.full(4, 0.3)
    space = replace(MapSpace.learn(aligned, 4), samples=samples)
    variance = np.mean([min(np.sum((a - b) ** 2) for b in samples if any(a != b)) for a in samples])
    assert space.kernel_variance == pytest.approx(variance)

    def log_density(point):
        return np.log(np.mean([multivariate_normal(sample, variance).pdf(point) for sample in samples]))

    assert space.log_density_gradient(point) == pytest.approx(finite_differences(log_density, point), abs=1e-6)
    far = point + 1e4
    nearest = samples[np.linalg.norm(samples - far, axis=1).argmin()]
    assert space.log_density_gradient(far) == pytest.approx((nearest - far) / variance)


def test_duplicate_shapes_do_not_collapse_the_kernel(aligned):
    def variance(samples):
        return replace(MapSpace.learn(aligned, 3), samples=samples).kernel_variance

    samples = np.random.default_rng(0).normal(size=(5, 3))
    assert variance(np.vstack([samples, samples])) == pytest.approx(variance(samples))
    assert variance(np.ones((4, 3))) > 0


def test_the_modes_are_those_of_a_plain_pca(aligned):
    space, flat = MapSpace.learn(aligned, 3), aligned.maps.reshape(len(aligned.maps), -1)
    left, singular, right = np.linalg.svd(flat - flat.mean(0), full_matrices=False)
    assert space.variances / space.total_variance == pytest.approx(singular[:3] ** 2 / np.sum(singular**2), rel=1e-3)
    expected = flat.mean(0) + (left[0, :3] * singular[:3]) @ right[:3]
    assert space.map(space.samples[0]).array.ravel() == pytest.approx(expected, abs=0.05)
    assert space.project(aligned.maps[0]) == pytest.approx(space.samples[0], abs=0.01)


def test_a_scaled_shape_gives_millimetres(aligned):
    space = MapSpace.learn(aligned, 3)
    doubled = PosedShape(space, np.zeros(3), affine(np.eye(3) / 2, np.zeros(3)))
    distances = doubled.distances(Volume.covering(np.full(3, -170.0), np.full(3, 170.0), 4.0)).array
    slopes = np.linalg.norm(np.gradient(distances, 4.0), axis=0)
    assert np.median(slopes[np.abs(distances) < 12]) == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("spacing", [2.0, 5.0])
def test_the_coefficients_move_to_the_evidence_whatever_the_voxel_size(aligned, spacing):
    space = MapSpace.learn(aligned, 3)
    goal = PosedShape(space, space.samples[0], affine(np.eye(3) / 1.3, np.array([5.0, 0, 0])))
    distances = goal.distances(Volume.covering(np.full(3, -130.0), np.full(3, 130.0), spacing))
    shape = PosedShape(space, np.zeros(3), goal.to_reference)
    for _ in range(30):
        shape = shape.stepped(distances.with_array(np.clip(distances.array, -2, 2)))
    assert np.linalg.norm(shape.coefficients - goal.coefficients) < 0.25 * np.linalg.norm(goal.coefficients)


@pytest.mark.slow
def test_ten_modes_by_default():
    assert len(shapeprior.train_levelset([make_case("bean", seed)[1] for seed in range(13)]).variances) == 10
