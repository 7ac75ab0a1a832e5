import json

import numpy as np
import pytest
from scipy.optimize import minimize

from shapeprior.geometry.volume import Volume
from shapeprior.priors.balls import skin
from Testing.truths import edge_uses, euler_number, finite_differences


def random_balls(seed, count=9):
    rng = np.random.default_rng(seed)
    return np.column_stack([rng.normal(0, 4, (count, 3)) + (30, -20, 50), rng.uniform(2, 5, count)])


def all_positions(grid):
    return grid.positions(np.ones(grid.array.shape, bool))


def by_general_solver(balls, shrink, point):
    own = shrink * ((point - balls[:, :3]) ** 2).sum(1) - balls[:, 3] ** 2
    return minimize(
        lambda weights: (1 - shrink) * np.sum((point - weights @ balls[:, :3]) ** 2) + weights @ own,
        np.full(len(balls), 1 / len(balls)),
        bounds=[(0, 1)] * len(balls),
        constraints={"type": "eq", "fun": lambda weights: weights.sum() - 1},
        tol=1e-12,
    ).fun


@pytest.mark.slow
def test_agrees_with_cgal(data):
    for case in json.loads((data / "skin" / "cgal-skins.json").read_text())["cases"]:
        balls, shrink = np.array(case["balls_xyzr"]), case["shrink"]
        assert np.abs(skin.skin_function(balls, shrink, np.array(case["surface_points"]))[0]).max() < 0.01
        surface = skin.depth(balls, shrink, skin.grid_around(balls, 0.4), 0.8).surface()
        assert euler_number(surface) == case["euler_characteristic"]
        assert set(edge_uses(surface)) == {2}


@pytest.mark.parametrize("shrink", [0.02, 0.3, 0.7, 0.99])
@pytest.mark.parametrize("flat_axes", [0, 1, 2, 3])
def test_agrees_with_a_general_solver_on_scattered_coplanar_collinear_and_concentric_balls(shrink, flat_axes):
    balls = random_balls(flat_axes)
    balls[:, :flat_axes] = balls[0, :flat_axes]
    points = balls[:, :3].mean(0) + np.random.default_rng(1).normal(0, 5, (12, 3))
    expected = [by_general_solver(balls, shrink, point) for point in points]
    assert skin.skin_function(balls, shrink, points)[0] == pytest.approx(expected, abs=1e-3)


def test_a_shrink_factor_of_one_gives_the_union():
    balls = random_balls(0)
    points = balls[:, :3].mean(0) + np.random.default_rng(1).normal(0, 5, (200, 3))
    power = ((points[:, None] - balls[:, :3]) ** 2).sum(2) - balls[:, 3] ** 2
    assert skin.skin_function(balls, 1.0, points)[0] == pytest.approx(power.min(1), abs=1e-3)


def test_one_ball_has_its_own_depth_volume_and_area():
    ball = np.array([[0.3, 0.1, -0.2, 6.0]])
    grid = skin.grid_around(ball, 0.5)
    expected = np.clip(6 - np.linalg.norm(all_positions(grid) - ball[0, :3], axis=1), -1, 1)
    assert skin.depth(ball, 0.4, grid, 1.0).array.ravel() == pytest.approx(expected, abs=1e-4)
    volume, _, area = skin.Integrands.of(grid, np.ones(grid.array.shape)).integrate(ball, 0.4)[0]
    assert volume * 0.5**3 == pytest.approx(4 / 3 * np.pi * 6**3, rel=0.005)
    assert area * 0.5**2 == pytest.approx(4 * np.pi * 6**2, rel=0.005)


@pytest.mark.parametrize("seed", range(6))
def test_skipping_misses_no_voxel_even_where_the_grid_cuts_the_skin(seed):
    balls, shrink = random_balls(seed), (seed + 1) / 7
    grid = Volume.covering(balls[:, :3].min(0) - 2 * seed, balls[:, :3].max(0) + 3, 0.7)
    inside = skin.skin_function(balls, shrink, all_positions(grid))[0] < 0
    assert np.array_equal(skin.depth(balls, shrink, grid, 0.7).array.ravel() > 0, inside)
    body = np.random.default_rng(seed).normal(size=grid.array.shape)
    occupied = skin.occupancy(balls, shrink, grid).array
    sums = skin.Integrands.of(grid.with_array(body)).integrate(balls, shrink)[0]
    assert sums[0] == pytest.approx(occupied.sum(), rel=2e-3)
    assert sums[1] == pytest.approx(np.sum(occupied * body), abs=2)


def test_gradient_in_space():
    balls = random_balls(2)
    point = balls[:2, :3].mean(0) + 1
    weights = skin.skin_function(balls, 0.4, point[None])[1][0]
    expected = finite_differences(lambda x: skin.skin_function(balls, 0.4, x[None])[0][0], point)
    assert 2 * (point - weights @ balls[:, :3]) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("term", range(2))
def test_gradients_of_the_integrals(term):
    balls = random_balls(3, 5)
    grid = skin.grid_around(balls, 0.25)
    smooth = np.sin(all_positions(grid) @ [0.2, 0.1, -0.15]).reshape(grid.array.shape)
    integrands = skin.Integrands.of(grid.with_array(smooth))
    expected = finite_differences(
        lambda x: integrands.integrate(x[:-1].reshape(-1, 4), x[-1])[0][term], np.append(balls, 0.5), 5e-3
    )
    found = integrands.integrate(balls, 0.5, gradient=True)[1][term]
    assert np.linalg.norm(found - expected) < 0.05 * np.linalg.norm(expected)
