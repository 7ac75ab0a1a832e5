import numpy as np
import pytest

import shapeprior
from shapeprior.appearance.evidence import Evidence
from shapeprior.appearance.preprocessing import PreparedScan
from shapeprior.appearance.regions import Gaussian
from shapeprior.geometry.volume import Volume, occupancy
from shapeprior.geometry.voxels import dice
from shapeprior.inference.quality import find_disagreements
from shapeprior.priors.levelset.band import Forces, NarrowBand
from shapeprior.priors.levelset.prior import edge_force
from shapeprior.progress import SILENT
from shapeprior.synthetic import make_case


def sphere(radius, spacing=1.0, reach=24.0):
    grid = Volume.covering(np.full(3, -reach), np.full(3, reach), spacing)
    return grid.with_array((radius - grid.distances_to(np.full(3, 0.2))).astype(np.float32))


def radius_of(band):
    occupied = np.clip(0.5 + band.phi.array / band.phi.spacing, 0, 1)
    return np.cbrt(3 * occupied.sum() / (4 * np.pi)) * band.phi.spacing


def forces(data, smoothing=0.0, shape=None, weight=0.0):
    return Forces(data, smoothing, shape or data, np.eye(4), weight)


@pytest.mark.parametrize("start", [8, 19])
def test_the_contour_settles_between_voxels_and_stays_a_distance_function(start):
    band, goal = NarrowBand(sphere(start)), sphere(13.4)
    band.advance(forces(goal.with_array(np.clip(3 * goal.array, -4, 4))), 50)
    assert radius_of(band) == pytest.approx(13.4, abs=0.1)
    slopes = np.linalg.norm(np.gradient(band.phi.array), axis=0)[np.abs(band.phi.array) < 1]
    assert np.percentile(slopes, [2, 98]) == pytest.approx(1, abs=0.25)


@pytest.mark.parametrize("start", [9, 17])
def test_the_shape_term_attracts(start):
    band = NarrowBand(sphere(start))
    band.advance(forces(sphere(1).with_array(np.zeros((49,) * 3, np.float32)), shape=sphere(13), weight=4.0), 60)
    assert radius_of(band) == pytest.approx(13, abs=0.15)


def test_the_area_term_balances_pressure_at_the_radius_that_theory_gives():
    pressure = sphere(1).with_array(np.full((49,) * 3, 0.5, np.float32))
    radii = []
    for start in (8, 12):  # either side of 2 ν / pressure = 10
        band = NarrowBand(sphere(start))
        band.advance(forces(pressure, smoothing=2.5), 60)
        radii.append(radius_of(band))
    assert radii[0] < 7.8
    assert radii[1] > 12.2


def test_the_band_follows_the_surface_not_the_grid():
    assert len(NarrowBand(sphere(10, reach=50)).voxels) == len(NarrowBand(sphere(10, reach=20)).voxels)


@pytest.mark.parametrize("surroundings", [0.1, 0.9])
def test_edges_attract_whichever_side_is_brighter(surroundings):
    goal = sphere(13)
    image = goal.with_array(surroundings + (0.5 - surroundings) * np.clip(0.5 + goal.array, 0, 1))
    for start in (11.5, 14.5):
        band = NarrowBand(sphere(start))
        band.advance(forces(edge_force(image, Gaussian(0.5, 0.03))), 40)
        assert radius_of(band) == pytest.approx(13, abs=0.5)


def test_the_initial_contour_takes_the_organ_and_not_its_lookalike(lobe_model):
    model, (image, truth) = shapeprior.load_model(lobe_model), make_case("lobe", 30)
    start = model.trained.prior.contour_problem(
        model.trained.appearance.preprocessing(image), model.trained.appearance.levels, None
    ).start
    assert dice(start.array, occupancy(truth, 3.0).resample_to(start, fill=0.0).array > 0.5) > 0.85


def test_the_prior_of_a_cut_off_organ_keeps_its_size(lobe_model):
    prior, organ = shapeprior.load_model(lobe_model).trained.prior, occupancy(make_case("lobe", 31)[1], 3.0, 30)
    whole = organ.with_array(8 * organ.array - 4)
    cut = whole.crop(whole.origin, whole.far_corner - (0, 0, 75))
    assert 0.6 < np.sum(cut.array > 0) / np.sum(whole.array > 0) < 0.8
    shape = prior.fit_evidence(
        Evidence.within(cut, PreparedScan(cut, cut.with_array(np.ones(cut.array.shape, bool)))), 0, SILENT
    ).shape
    face = cut.array[:, :, -1] > 0
    # A prior squeezed to the moments of what is seen would close at the cut.
    assert np.mean(shape.resample_to(cut).array[:, :, -1][face] > 0) > 0.9
    assert shape.resample_to(cut).array[:, :, -1].max() > 12


def test_a_lump_on_a_neck_is_reported(lobe_model):
    prior, organ = shapeprior.load_model(lobe_model).trained.prior, occupancy(make_case("lobe", 31)[1], 3.0, 90)
    truth, places = organ.array > 0.5, organ.positions(np.ones(organ.array.shape, bool))
    arms = places - (organ.positions(truth).mean(0) + (0, 0, -100))
    lump, neck = np.linalg.norm(arms, axis=1) < 36, (np.hypot(*arms.T[:2]) < 5) & (np.abs(arms[:, 2] - 50) < 50)
    log_odds = organ.with_array(np.where(truth | (lump | neck).reshape(truth.shape), 5, -5).astype(np.float32))
    fit = prior.fit_evidence(Evidence(log_odds, organ.with_array(np.ones(truth.shape, bool))), 0, SILENT)
    largest = next(place for place in find_disagreements(fit, mirrored=False) if place.image_says == "inside")
    assert lump[np.linalg.norm(places - largest.position, axis=1).argmin()]
