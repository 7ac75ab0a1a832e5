import numpy as np
import pytest
import SimpleITK as sitk
from scipy.stats import norm

from shapeprior.appearance import regions
from shapeprior.appearance.diffusion import MOST_STEPS, diffuse
from shapeprior.appearance.patches import Cube, Placement, Stencil
from shapeprior.appearance.preprocessing import IntensityStats, Preprocessing
from shapeprior.geometry.volume import Volume
from shapeprior.synthetic import make_case
from Testing.alterations import holding, voxels


def test_a_rotated_stencil_reads_a_ramp_at_every_scale():
    grid, slope = Volume.covering(np.full(3, -40.0), np.full(3, 40.0), 1.0), np.array([1.0, -2, 0.5])
    ramp = grid.with_array(
        (grid.positions(np.ones(grid.array.shape, bool)) @ slope).reshape(grid.array.shape).astype("f")
    )
    stencil, placement = Stencil(1.0, (3, 5, 3)), Placement.axis_aligned(np.array([[2.5, -1, 3]]))
    placement.matrices[0] = [[0, 1.2, 0], [-1, 0, 0], [0, 0.3, 1]]
    expected = (placement.centres[0] + stencil.offsets @ placement.matrices[0].T) @ slope
    assert stencil.read(stencil.pyramid(ramp), placement)[0] == pytest.approx(expected, abs=0.05)


def test_a_deformed_cube_moves_smoothly_and_by_about_what_was_asked():
    cube = Cube.of(2.0, 24)
    moves = (cube.deformed(3.0, np.random.default_rng(0)).offsets - cube.offsets).reshape(24, 24, 24, 3)
    assert 1.2 < moves.std() < 3.0
    assert max(np.abs(np.diff(moves, axis=axis)).max() for axis in range(3)) < cube.spacing


def test_diffusion_stops_by_itself_having_removed_noise_and_kept_the_edge():
    clean = np.zeros((40, 40, 40), np.float32)
    clean[10:30, 10:30, 10:30] = 1
    noisy = clean + np.random.default_rng(0).normal(0, 0.1, clean.shape).astype(np.float32)
    filtered, steps = diffuse(Volume(noisy, np.zeros(3), 1.0))
    assert 0 < steps < MOST_STEPS
    assert np.std(filtered.array - clean) < 0.04
    assert np.mean(filtered.array[10, 12:28, 12:28] - filtered.array[9, 12:28, 12:28]) > 0.8
    assert filtered.array.mean() == pytest.approx(noisy.mean(), abs=1e-5)


def test_the_region_model_is_a_ratio_of_gaussians():
    values = Volume(np.linspace(0.3, 0.7, 8).reshape(2, 2, 2), np.zeros(3), 1.0)
    expected = norm(0.5, 0.1).logpdf(values.array) - norm(0.2, 0.3).logpdf(values.array)
    found = regions.log_odds(values, regions.Gaussian(0.5, 0.1), regions.Gaussian(0.2, 0.3))
    assert found.array == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(("kind", "calibrated"), [("lobe", True), ("bean", False)])
def test_ct_is_recognised_as_calibrated(kind, calibrated):
    statistics = [IntensityStats.of(*make_case(kind, seed)) for seed in range(4)]
    assert (Preprocessing.learn(statistics, 1.0).window is not None) == calibrated


@pytest.mark.parametrize("value", [0, 77, np.nan])
def test_blanked_slices_are_not_valid(value):
    image = make_case("bean", 0)[0]
    values = voxels(image)
    values[:, 20:26] = value
    valid = Preprocessing(1.0, None, textured=True)(holding(values, image)).valid.array
    assert np.array_equal(~valid.T, np.broadcast_to((np.arange(52) // 2 - 11)[:, None] ** 2 <= 1, values.shape))


def test_air_and_saturated_bone_are_not_blanks():
    image = sitk.Clamp(make_case("lobe", 0)[0], lowerBound=-40, upperBound=160)
    assert Preprocessing(3.0, (-40.0, 160.0), textured=True)(image).valid.array.all()
    assert Preprocessing(3.0, (-100.0, 300.0), textured=True)(image).valid.array.all()


@pytest.mark.parametrize("value", [0, 77])
def test_a_blanked_block_is_not_valid(value):
    image = make_case("bean", 0)[0]
    values, block = voxels(image), np.zeros((34, 52, 36), bool)
    block[8:20, 20:28, 10:24] = True
    values[block] = value
    assert np.array_equal(~Preprocessing(1.0, None, textured=True)(holding(values, image)).valid.array.T, block)


def test_the_air_above_a_table_is_not_a_blank():
    image = sitk.ConstantPad(make_case("lobe", 0)[0], (0, 0, 0), (0, 12, 0), -1000)
    values = voxels(image)
    values[:, -5:-2, 10:-10] = 100 + np.random.default_rng(0).normal(0, 10, (48, 3, 80))
    assert Preprocessing(3.0, (-100.0, 300.0), textured=True)(holding(values, image)).valid.array.all()


def test_the_ringing_of_a_resampled_mri_does_not_make_it_a_ct():
    image, mask = make_case("bean", 0)
    values = 10 * voxels(image)
    values[::9, ::9, 0] = -90
    assert Preprocessing.learn([IntensityStats.of(holding(values, image), mask)] * 3, 1.0).window is None
