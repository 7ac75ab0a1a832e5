"""The paper's torus experiment, and real shapes with a hole."""

import pytest

import shapeprior
from shapeprior.priors.balls.prior import INTENSITY_SEARCH
from Testing import torus, vertebrae
from Testing.alterations import holding, voxels


@pytest.fixture(scope="module")
def model():
    return torus.torus_model()


@pytest.mark.parametrize("energy", ["region", "edge"])
@pytest.mark.slow
def test_the_prior_closes_a_torus_across_a_black_strip(model, energy):
    image, truth = torus.struck_torus(100)
    mask = model.segment(image, energy=energy).mask
    assert shapeprior.score(mask, truth).dice >= 0.93
    assert torus.genus(mask) == 1


@pytest.mark.slow
def test_too_small_a_beta_breaks_the_ring(model):
    image, _ = torus.struck_torus(100)
    assert torus.genus(torus.fitted_with_beta(model, image, INTENSITY_SEARCH.beta)) == 1
    assert torus.genus(torus.fitted_with_beta(model, image, INTENSITY_SEARCH.beta / 10_000)) == 0


@pytest.mark.parametrize(("gain", "offset"), [(1e-3, 0), (40, 1000), (-1, 255)])
@pytest.mark.slow
def test_one_beta_suits_any_units_and_a_dark_organ(model, gain, offset):
    image, truth = torus.struck_torus(101)
    assert shapeprior.score(model.segment(holding(voxels(image) * gain + offset, image)).mask, truth).dice >= 0.93


@pytest.mark.slow
def test_vertebrae_in_unrelated_poses_keep_their_canal(data):
    model = shapeprior.train_balls(data / "vertebra" / "meshes", balls=80)
    assert all(vertebrae.canals_kept(model))
    assert model.trained.training_dice.min() > 0.85
