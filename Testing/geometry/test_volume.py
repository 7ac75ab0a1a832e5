import numpy as np
import pytest
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

from shapeprior.geometry.affines import MIRROR
from shapeprior.geometry.components import fill_cavities
from shapeprior.geometry.conversion import mask_from_field, to_working_grid
from shapeprior.geometry.distances import signed_distance
from shapeprior.geometry.grids import mirrored_image
from shapeprior.geometry.volume import Volume
from Testing.alterations import holding, positions, voxels

SLOPE = np.array([1.0, -2.0, 0.5])


def awkward_grid(seed):
    image = sitk.Image((41, 30, 22), sitk.sitkFloat32)
    image.SetSpacing((0.8, 1.1, 1.9))
    image.SetOrigin((400, -250, 90))
    image.SetDirection((Rotation.random(None, seed).as_matrix() * [1, 1, (-1) ** seed]).ravel())
    return image, positions(image).astype(float).mean((0, 1, 2))


def ball(centre, radius, spacing):
    grid = Volume.covering(centre - 1.6 * radius, centre + 1.5 * radius, spacing)
    away = np.linalg.norm(grid.positions(np.ones(grid.array.shape, bool)) - centre, axis=1)
    return grid.with_array((radius - away).reshape(grid.array.shape))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("spacing", [0.7, 2.0])
def test_the_working_grid_keeps_every_value_in_its_place(seed, spacing):
    grid, centre = awkward_grid(seed)
    image = holding((positions(grid) - centre) @ SLOPE, grid)
    offsets = np.random.default_rng(seed).uniform(-6, 6, (50, 3))
    assert to_working_grid(image, spacing).interpolate(centre + offsets) == pytest.approx(offsets @ SLOPE, abs=0.2)
    mirrored = to_working_grid(mirrored_image(image), spacing)
    assert mirrored.interpolate((centre + offsets) * MIRROR) == pytest.approx(offsets @ SLOPE, abs=0.2)
    assert mirrored.mirrored().interpolate(centre + offsets) == pytest.approx(offsets @ SLOPE, abs=0.2)


@pytest.mark.parametrize("seed", range(4))
def test_a_field_lands_on_the_right_voxels(seed):
    grid, centre = awkward_grid(seed)
    away = np.linalg.norm(positions(grid) - (centre + 8), axis=-1)
    mask = voxels(mask_from_field(ball(centre + 8, 12, 0.5), grid))
    assert mask[away < 11.95].all()
    assert not mask[away > 12.05].any()


def test_distances_are_true_to_a_fraction_of_a_voxel():
    truth = ball(np.array([3.3, 0, 1]), 20, 2.0)
    error = signed_distance(truth.with_array(np.clip(0.5 + truth.array / 4, 0, 1))).array - truth.array
    assert np.abs(error[np.abs(truth.array) < 1]).max() < 0.5
    assert np.abs(error).max() < 1.6


def test_cavities_are_filled_and_tunnels_kept():
    solid = np.ones((7, 7, 7), bool)
    solid[:, 1, 1] = False
    hollow = solid.copy()
    hollow[4, 4, 4] = False
    assert np.array_equal(fill_cavities(hollow), solid)
