import itertools

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from shapeprior.geometry.volume import Volume
from shapeprior.priors.balls import medial, skin
from shapeprior.priors.balls.energy import region_energy
from shapeprior.priors.balls.search import SHAPE, Objective, SearchOptions, minimise
from shapeprior.priors.balls.space import BallSpace, normalised, procrustes_mean
from shapeprior.priors.balls.target import Target
from shapeprior.priors.registration import Similarity, best_similarity, matching_order, register, register_non_rigid
from shapeprior.priors.shapes import genus_of
from shapeprior.synthetic import make_case
from Testing.alterations import holding, voxels
from Testing.truths import finite_differences


def random_pose(seed):
    rng = np.random.default_rng(seed)
    return Similarity(rng.uniform(0.5, 2), Rotation.random(None, rng).as_matrix(), rng.normal(0, 50, 3))


def family(count=8, balls=12, seed=0):
    rng = np.random.default_rng(seed)
    base = np.column_stack([rng.normal(0, (9, 5, 3), (balls, 3)), rng.uniform(2, 4, balls)])
    return [random_pose(n)(base + rng.normal(0, 0.25, base.shape)) for n in range(count)]


@pytest.fixture(scope="module")
def bean():
    return Target.of(make_case("bean", 0)[1])


def test_poles_are_inside_and_touch_the_surface_without_crossing_it(bean):
    samples = medial.surface_samples(bean)
    poles = medial.polar_balls(samples, bean)
    assert (bean.distance.interpolate(poles[:, :3]) > 0).all()
    assert cdist(poles[:, :3], samples).min(1) == pytest.approx(poles[:, 3], abs=1e-3)


def test_the_cover_reaches_every_sample_with_fewer_balls_as_epsilon_grows(bean):
    samples = medial.surface_samples(bean)
    poles = medial.polar_balls(samples, bean)
    gaps = cdist(poles[:, :3], samples) - poles[:, 3:]
    tight, loose = (medial.cover(gaps, epsilon) for epsilon in (0.2, 1.0))
    assert gaps[loose].min(0).max() <= 1.0
    assert len(loose) < len(tight) < len(poles)


@pytest.mark.parametrize("count", [8, 30])
def test_any_number_of_balls_is_met_and_the_refit_improves_them(bean, count):
    balls = medial.medial_balls(bean, count)
    assert balls.shape == (count, 4)
    assert bean.dice(bean.refit(balls)) > max(0.92, bean.dice(balls))


def test_tunnels_are_counted_and_a_lost_one_is_noticed():
    torus = Target.of(make_case("torus", 0)[1])
    assert torus.genus == 1
    assert torus.genus_lost(torus.refit(medial.medial_balls(torus, 15))) == 0
    assert torus.genus_lost(np.array([[0, 0, 0, 15.0]])) == 1
    plate = np.ones((9, 9, 3), bool)
    plate[2::4, 2::4] = False
    assert genus_of(plate) == 4


def test_a_porous_shape_is_modelled_by_its_envelope():
    solid = make_case("bean", 0)[1]
    sponge = voxels(solid) > 0
    sponge[:, ::3, ::3] = False
    target = Target.of(holding(sponge, solid))
    assert target.porous
    assert target.genus == 0
    assert len(target.interior) * target.spacing**3 == pytest.approx(voxels(solid).sum(), rel=0.06)


@pytest.mark.parametrize("seed", range(8))
def test_registration_and_labelling_undo_any_pose_and_order(seed):
    balls, pose = family(1, 30)[0], random_pose(seed + 20)
    order = np.random.default_rng(seed).permutation(len(balls))
    moved = pose(balls)[order]
    found = register(moved, balls)[0]
    assert found(moved) == pytest.approx(balls[order], abs=0.3)
    assert np.array_equal(order[matching_order(found(moved), balls)], np.arange(len(balls)))


def test_non_rigid_registration_follows_a_bend_and_carries_other_balls_with_it():
    def bent(balls):
        return balls + np.outer(balls[:, 0] ** 2 / 100, [0, 1, 0, 0])

    rod = np.array(list(itertools.product(np.linspace(-20, 20, 14), (-3, 0, 3), (-3, 0, 3), [2])))
    others = np.array([[-15.0, 1, 0, 1], [0, 0, 1, 3], [16, -1, 0, 2]])
    assert register_non_rigid(rod, bent(rod), others) == pytest.approx(bent(others), abs=0.5)


def test_labelling_is_the_best_permutation():
    first, second = np.random.default_rng(0).random((2, 6, 4))
    best = min(itertools.permutations(range(6)), key=lambda order: np.sum((second[list(order)] - first) ** 2))
    assert tuple(matching_order(second, first)) == best


def test_a_similarity_is_recovered_and_never_reflects():
    balls, pose = family(1)[0], random_pose(5)
    found = best_similarity(balls, pose(balls))
    assert found(balls) == pytest.approx(pose(balls))
    assert found.inverse()(pose(balls)) == pytest.approx(balls)
    assert np.linalg.det(best_similarity(balls, balls * [-1, 1, 1, 1]).rotation) == pytest.approx(1)


def test_the_mean_has_size_one_and_lies_at_the_origin_of_the_tangent_space():
    shapes = family()
    assert np.linalg.norm(procrustes_mean(shapes)[:, :3]) == pytest.approx(1)
    space = BallSpace.learn(shapes)
    assert space.tangent(space.mean) == pytest.approx(0, abs=1e-9)
    assert np.mean([space.tangent(shape) for shape in shapes], axis=0) == pytest.approx(0, abs=1e-6)


def test_tangent_coordinates_ignore_pose_and_lead_back_to_the_balls():
    shapes = family()
    space = BallSpace.learn(shapes)
    tangent = space.tangent(shapes[2])
    assert space.tangent(random_pose(9)(shapes[2])) == pytest.approx(tangent)
    back = space.balls(tangent)
    assert best_similarity(back, shapes[2])(back) == pytest.approx(shapes[2])


def test_wild_coordinates_still_give_real_balls():
    space = BallSpace.learn(family())
    balls = space.balls(np.random.default_rng(0).normal(0, 3, space.modes.shape[1]))
    assert np.isfinite(balls).all()
    assert (balls[:, 3] > 0).all()


singular_families = pytest.mark.parametrize(
    "shapes", [family(), family(1) * 4], ids=["fewer shapes than dimensions", "duplicates"]
)


def regularised_covariance(space, shapes):
    """The shapes' covariance (19), with the noise variance in place of the eigenvalues that the modes leave out."""
    tangents = np.array([space.tangent(shape) for shape in shapes])
    values, vectors = np.linalg.eigh(tangents.T @ tangents / len(shapes))
    values[: -len(space.modes)] = 0
    return vectors * np.maximum(values, space.noise) @ vectors.T


@singular_families
def test_whitened_coordinates_give_the_exact_mahalanobis_distance(shapes):
    space = BallSpace.learn(shapes)
    covariance = regularised_covariance(space, shapes)
    whitened = space.whitening @ np.linalg.solve(covariance, space.whitening.T)
    assert whitened == pytest.approx(np.eye(len(whitened)), abs=1e-9)


def test_a_shape_beyond_the_modes_has_whitened_coordinates_as_long_as_its_mahalanobis_distance():
    shapes = family()
    space = BallSpace.learn(shapes)
    covariance = regularised_covariance(space, shapes)
    unseen = space.tangent(family(12)[-1])
    coordinates = np.linalg.lstsq(space.whitening.T, unseen)[0]
    assert coordinates @ space.whitening == pytest.approx(unseen, abs=1e-12)
    assert coordinates @ coordinates == pytest.approx(unseen @ np.linalg.solve(covariance, unseen), rel=1e-9)


@singular_families
def test_the_search_penalises_the_mahalanobis_distance_of_the_regularised_covariance(shapes):
    space = BallSpace.learn(shapes)
    covariance = regularised_covariance(space, shapes)
    objective = Objective(space, random_pose(0), lambda balls, shrink: (0.0, None), SearchOptions(1.0, 0, 0))
    parameters = np.append(np.zeros(SHAPE.start), np.random.default_rng(0).normal(0, 0.5, len(space.whitening)))
    tangent = space.tangent(objective.skin(parameters)[0])
    assert objective.value(parameters) == pytest.approx(tangent @ np.linalg.solve(covariance, tangent), rel=0.05)


def quadratic(goal):
    def energy(balls, shrink, gradient=False):
        return np.sum((balls - goal) ** 2) + (shrink - 0.3) ** 2, 2 * np.append(balls - goal, shrink - 0.3)

    return energy


def test_the_objective_has_the_gradient_that_it_claims():
    shapes = family()
    space = BallSpace.learn(shapes)
    objective = Objective(space, best_similarity(space.mean, shapes[0]), quadratic(shapes[0]), SearchOptions(0.1, 0, 0))
    parameters = np.random.default_rng(0).normal(0, 0.7, SHAPE.start + len(space.whitening))
    assert objective.gradient(parameters) == pytest.approx(finite_differences(objective.value, parameters), 2e-3, 1e-3)


def test_cma_alone_finds_a_pose_and_repeats_itself():
    space = BallSpace.learn(family())
    start = Similarity(30.0, np.eye(3), np.zeros(3))
    goal = Similarity(32.0, Rotation.from_rotvec([0.1, 0, 0.2]).as_matrix(), np.array([1.0, -2, 0]))(space.mean)
    objective = Objective(space, start, quadratic(goal), SearchOptions(1e-6, generations=90, searched_modes=0, steps=0))
    found = minimise(objective, seed=3)
    assert objective.skin(found)[0] == pytest.approx(goal, abs=0.05)
    assert np.array_equal(found, minimise(objective, seed=3))


def test_the_region_energy_is_mumford_shah_and_has_its_gradient():
    balls = normalised(family(1)[0]) * 30
    grid = skin.grid_around(balls, 0.5)
    image = Volume(
        np.indices(grid.array.shape)[0] / grid.shape[0] + skin.occupancy(balls + 1, 0.5, grid).array, grid.origin, 0.5
    )
    inside, values = skin.occupancy(balls, 0.5, grid).array, image.array
    scatter = sum(np.sum(part * (values - np.average(values, weights=part)) ** 2) for part in (inside, 1 - inside))
    energy = region_energy(image, 1.0)
    value, gradient = energy(balls, 0.5, gradient=True)
    assert value == pytest.approx(scatter - values.var() * values.size, rel=0.005)
    expected = finite_differences(lambda x: energy(x, 0.5)[0], balls, 1e-2).ravel()
    assert np.linalg.norm(gradient[:-1] - expected) < 0.08 * np.linalg.norm(expected)
