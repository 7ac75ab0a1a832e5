import itertools

import numpy as np
import pytest
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

import shapeprior
from shapeprior import InputError, NotFoundError
from shapeprior.appearance import preprocessing
from shapeprior.geometry.grids import index_to_lps, set_index_to_lps
from shapeprior.geometry.surfaces import points_of, surface_to_mask
from shapeprior.geometry.volume import mask_from_field
from shapeprior.synthetic import make_case
from Testing import alterations as alter
from Testing.truths import edge_uses


def dice(first, second):
    return shapeprior.score(first, second).dice


def grid_of(image):
    return image.GetSize(), image.GetSpacing(), image.GetOrigin(), image.GetDirection()


@pytest.mark.parametrize(
    ("options", "least"),
    [({}, 0.96), ({"refine": False}, 0.93), ({"energy": "region"}, 0.9), ({"energy": "edge"}, 0.9)],
)
def test_outlines_a_new_scan(model, kind, options, least):
    image, truth = make_case(kind, 20)
    result = model.segment(image, **options)
    assert dice(result.mask, truth) > least
    assert result.volume_ml == pytest.approx(alter.voxels(result.mask).sum() * np.prod(image.GetSpacing()) / 1000)
    assert set(edge_uses(result.surface)) == {2}
    assert not result.diagnostics.partial


@pytest.mark.slow
def test_every_voxel_order_gives_the_same_mask_on_its_own_grid(model, kind):
    image = make_case(kind, 21)[0]
    expected = model.segment(image).mask
    for axes in itertools.permutations(("LR", "PA", "SI")):
        for letters in itertools.product(*axes):
            stored = sitk.DICOMOrient(image, "".join(letters))
            mask = model.segment(stored).mask
            assert grid_of(mask) == grid_of(stored)
            assert dice(sitk.DICOMOrient(mask, "LPS"), expected) >= 0.99


@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd", ".mha"])
def test_an_oblique_file_far_from_the_origin_gives_the_same_mask(model, kind, suffix, tmp_path):
    image = make_case(kind, 21)[0]
    image.SetOrigin((2000.3, -1500.7, 900.1))
    grid = sitk.Image([round(2.6 * n) for n in image.GetSize()], sitk.sitkFloat32)
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_rotvec([0.2, -0.1, 0.15]).as_matrix() * np.array(image.GetSpacing()) / 2
    matrix[:3, 3] = alter.positions(image).mean((0, 1, 2), float) - matrix[:3, :3] @ (np.array(grid.GetSize()) - 1) / 2
    set_index_to_lps(grid, matrix)
    oblique = sitk.Resample(image, grid, interpolator=sitk.sitkBSpline, useNearestNeighborExtrapolator=True)
    sitk.WriteImage(oblique, tmp_path / f"scan{suffix}")
    mask = model.segment(tmp_path / f"scan{suffix}").mask
    assert index_to_lps(mask) == pytest.approx(matrix, abs=1e-3)
    # The straight scan's outline is drawn on the same voxels, since resampling a mask has an error of its own.
    (straight,) = model.segment(image)._basis.organs
    assert dice(mask, mask_from_field(straight.field, mask)) >= 0.99


def test_the_same_seed_gives_the_same_mask_and_the_scan_is_untouched(model, kind):
    image = make_case(kind, 22)[0]
    before, first = sitk.Hash(image), model.segment(image, seed=4).mask
    model.segment(make_case(kind, 23)[0])
    assert sitk.Hash(model.segment(image, seed=4).mask) == sitk.Hash(first)
    assert sitk.Hash(image) == before


def test_a_scan_too_large_to_hold_finely_gives_the_same_mask(model, kind, monkeypatch):
    image = make_case(kind, 22)[0]
    expected = model.segment(image).mask
    monkeypatch.setattr(preprocessing, "MOST_FINE_VOXELS", 1000)
    assert dice(model.segment(image).mask, expected) > 0.98


def test_scattered_nan_voxels_do_no_harm(model, kind):
    image, truth = make_case(kind, 22)
    values = alter.voxels(image)
    values[np.random.default_rng(0).random(values.shape) < 0.01] = np.nan
    result = model.segment(alter.holding(values, image))
    assert dice(result.mask, truth) > 0.96
    assert not result.diagnostics.partial


def test_the_prior_bridges_a_blanked_slab(model, kind):
    image, truth = alter.blanked_slab(*make_case(kind, 24))
    assert dice(model.segment(image).mask, truth) > 0.95


def test_a_cut_off_organ_is_outlined_and_called_partial(model, kind):
    image, truth = make_case(kind, 25)
    top = int(np.percentile(np.argwhere(alter.voxels(truth))[:, 0], 70))
    result = model.segment(image[:, :, :top])
    assert result.diagnostics.partial
    assert dice(result.mask, truth[:, :, :top]) > 0.93


def test_a_removed_lobe_is_not_filled_in(lobe_model):
    image, whole = make_case("lobe", 26)
    image, truth = alter.resected(image, whole)
    result = shapeprior.load_model(lobe_model).segment(image)
    assert dice(result.mask, truth) > 0.95


@pytest.mark.parametrize("wrong", ["noise", "constant", "nan", "other organ", "upside down", "tenfold", "tenth"])
def test_refuses_a_scan_without_the_organ(model, kind, wrong):
    image, truth = make_case(kind, 27)
    scans = {
        "noise": lambda: alter.holding(np.random.default_rng(0).normal(80, 60, image.GetSize()[::-1]), image),
        "constant": lambda: image * 0 + 80,
        "nan": lambda: image * np.nan,
        "other organ": lambda: make_case("bean" if kind == "lobe" else "lobe", 0)[0],
        "upside down": lambda: alter.holding(-alter.voxels(image)[::-1], image),
        "tenfold": lambda: alter.wrong_spacing(image, truth, 10)[0],
        "tenth": lambda: alter.wrong_spacing(image, truth, 0.1)[0],
    }
    with pytest.raises(NotFoundError):
        model.segment(scans[wrong]())


def test_a_rescaled_ct_is_refused_with_the_reason(lobe_model):
    with pytest.raises(NotFoundError, match="Hounsfield"):
        shapeprior.load_model(lobe_model).segment(alter.rescaled(*make_case("lobe", 20), 1)[0])


@pytest.mark.parametrize("refine", [True, False])
def test_points_are_honoured_and_change_only_their_surroundings(model, kind, refine):
    image, truth = make_case(kind, 28)
    plain, depth, places = model.segment(image, refine=refine).mask, alter.depth(truth), alter.positions(image)
    step, radius = max(image.GetSpacing()), np.cbrt(3 * model.trained.prior.volume / (4 * np.pi))
    inside, outside = places[np.abs(depth + 2 * step) < step / 2][7], places[np.abs(depth - 2 * step) < step / 2][-7]
    mask = model.segment(image, inside=[inside], outside=[outside], refine=refine).mask
    assert [mask[mask.TransformPhysicalPointToIndex(p.tolist())] for p in (inside, outside)] == [1, 0]
    changed = places[alter.voxels(mask) != alter.voxels(plain)]
    assert len(changed) > 10
    assert np.linalg.norm(changed[:, None] - [inside, outside], axis=2).min(1).max() < radius


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"near": (1, 2)}, "three finite numbers"),
        ({"inside": [(0, np.nan, 0)]}, "three finite numbers"),
        ({"near": (900, 0, 0)}, "L 900.*beyond the scan"),
        ({"inside": [(0, 0, 0)], "outside": [(0, 0, 0)]}, "both inside and outside"),
        ({"energy": "magic"}, "region, edge, learned"),
        ({"side": "up"}, "left, right or both"),
        ({"seed": -1}, "seed"),
    ],
)
def test_bad_requests_are_named(model, kind, options, message):
    with pytest.raises(InputError, match=message):
        model.segment(make_case(kind, 0)[0], **options)


def test_progress_rises_previews_and_cancels(model, kind):
    image, truth = make_case(kind, 20)
    updates = []
    model.segment(image, progress=updates.append)
    fractions = [update.fraction for update in updates]
    assert fractions == sorted(fractions)
    assert (fractions[0], fractions[-1]) == (0, 1)
    assert dice(surface_to_mask([u for u in updates if u.preview][-1].preview(), truth), truth) > 0.85

    def cancel(update):
        if update.preview:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        model.segment(image, progress=cancel)


def test_fitting_a_mask_carries_the_mean_surface_onto_it(model, kind):
    truth = make_case(kind, 29)[1]
    fit = model.fit(truth)
    assert dice(fit.mask, truth) > max(0.93, dice(model.fit(truth, modes=0).mask, truth))
    assert fit.points.shape == points_of(model.shape()).shape
    away = np.linalg.norm(fit.points[::9, None] - points_of(model.segment(make_case(kind, 29)[0]).surface), axis=2).min(
        1
    )
    assert away.mean() < 0.7 * max(truth.GetSpacing())


def test_a_correction_is_the_same_whatever_ran_before(model, kind):
    image, other = make_case(kind, 28)[0], make_case(kind, 29)[0]
    point = alter.centroid(model.segment(image).mask)
    after_itself = model.segment(image, outside=[point]).mask
    model.segment(other)
    assert sitk.Hash(model.segment(image, outside=[point]).mask) == sitk.Hash(after_itself)
