import numpy as np
import pytest
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

from shapeprior.geometry.affines import MIRROR
from shapeprior.geometry.distances import signed_distance
from shapeprior.geometry.grids import mirrored_image
from shapeprior.geometry.volume import Volume, mask_from_field, to_working_grid
from shapeprior.geometry.voxels import fill_cavities, label_components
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


@pytest.mark.parametrize("turn", [(0, 0, 0.3), (0.2, -0.1, 0.15)])
def test_turning_an_oblique_scan_onto_the_working_grid_does_not_blur_it(turn):
    grid = sitk.Image((31, 31, 31), sitk.sitkFloat32)
    grid.SetDirection(Rotation.from_rotvec(turn).as_matrix().ravel())
    centre = positions(grid).mean((0, 1, 2), float)
    blob = to_working_grid(holding(np.exp(-0.5 * ((positions(grid) - centre) ** 2).sum(-1) / 2.5**2), grid), 1.0)
    offsets = blob.positions(np.ones(blob.shape, bool)) - centre
    # Linear interpolation alone would add 1/6 to the variance along each axis that is turned.
    assert np.average(offsets**2, axis=0, weights=blob.array.ravel()) == pytest.approx([2.5**2] * 3, abs=0.04)


def test_a_missing_voxel_of_an_oblique_scan_spoils_only_the_voxels_that_touch_it():
    grid = sitk.Image((15, 15, 15), sitk.sitkFloat32)
    grid.SetDirection(Rotation.from_rotvec((0.2, -0.1, 0.15)).as_matrix().ravel())
    values = np.ones((15, 15, 15))
    values[7, 7, 7] = np.nan
    turned = to_working_grid(holding(values, grid), 1.0)
    missing = turned.positions(np.isnan(turned.array))
    assert 0 < np.linalg.norm(missing - grid.TransformIndexToPhysicalPoint((7, 7, 7)), axis=1).max() < np.sqrt(3)


@pytest.mark.parametrize("seed", range(5))
def test_components_and_cavities_agree_with_simpleitk(seed):
    inside = np.random.default_rng(seed).random((9, 12, 7)) < (0.15, 0.3, 0.5, 0.7, 0.9)[seed]
    image = sitk.GetImageFromArray(inside.astype(np.uint8))
    for diagonal in (False, True):
        expected = np.bincount(voxels(sitk.ConnectedComponent(image, diagonal)).astype(int).ravel())[1:]
        assert sorted(label_components(inside, diagonal=diagonal)[1][1:]) == sorted(expected)
    assert np.array_equal(fill_cavities(inside), voxels(sitk.BinaryFillhole(image)) > 0)
