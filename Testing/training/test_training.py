import numpy as np
import pytest
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

import shapeprior
from shapeprior import InputError, NotFoundError
from shapeprior.appearance import preprocessing
from shapeprior.geometry.grids import mirrored_image
from shapeprior.geometry.surfaces import mask_to_surface
from shapeprior.synthetic import make_case
from Testing import alterations as alter

METHODS = pytest.mark.parametrize("train", [shapeprior.train_balls, shapeprior.train_levelset])


def beans(count=5):
    return [list(part) for part in zip(*(make_case("bean", seed) for seed in range(count)), strict=True)]


def dice(first, second):
    return shapeprior.score(first, second).dice


def two_beans(seed):
    """A scan with a left bean and another, mirrored, on the right; labels 1 and 2."""
    (left, left_mask), (right, right_mask) = make_case("bean", seed), make_case("bean", seed + 50)
    halves = [alter.voxels(one) / np.median(alter.voxels(one)) for one in (right, left)]
    image = sitk.GetImageFromArray(np.concatenate([halves[0][..., ::-1], halves[1]], axis=2))
    labels = np.concatenate([2 * alter.voxels(right_mask)[..., ::-1], alter.voxels(left_mask)], axis=2)
    return image, sitk.GetImageFromArray(labels.astype(np.uint8))


@METHODS
@pytest.mark.slow
def test_a_study_at_twenty_microns_is_as_accurate(train):
    scores = []
    for factor in (1, 0.02):
        images, masks = zip(*(alter.wrong_spacing(*make_case("bean", seed), factor) for seed in range(6)), strict=True)
        scores.append(dice(train(masks[:5], images[:5], effort=0.06).segment(images[5]).mask, masks[5]))
    assert min(scores) > 0.94
    assert scores[1] == pytest.approx(scores[0], abs=0.01)


@pytest.mark.parametrize(("train", "kind"), [(shapeprior.train_balls, "bean"), (shapeprior.train_levelset, "lobe")])
@pytest.mark.slow
def test_a_model_from_surfaces_alone_segments_with_the_region_energy(train, kind):
    model = train([mask_to_surface(make_case(kind, seed)[1]) for seed in range(5)])
    image, truth = make_case(kind, 20)
    result = model.segment(image)
    assert result.diagnostics.energy == "region"
    assert dice(result.mask, truth) > 0.9
    with pytest.raises(InputError, match="without images"):
        model.segment(image, energy="learned")
    for values in (np.zeros(image.GetSize()[::-1]), np.random.default_rng(0).normal(80, 30, image.GetSize()[::-1])):
        with pytest.raises(NotFoundError):
            model.segment(alter.holding(values, image))


@pytest.mark.slow
def test_training_repeats_itself_to_the_byte(tmp_path):
    images, masks = beans(3)
    for name in "ab":
        shapeprior.train_balls(masks, images, effort=0.05, seed=7).save(tmp_path / name)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


@pytest.mark.slow
def test_labels_of_both_sides_make_a_paired_model():
    images, labels = zip(*map(two_beans, range(4)), strict=True)
    model = shapeprior.train_balls(labels, images, label=[1, 2], effort=0.15)
    assert (model.card.paired, model.card.shapes) == (True, 8)
    image, truth = two_beans(9)
    both = model.segment(image)
    assert [side.side for side in both.sides] == ["left", "right"]
    assert min(dice(side.mask, truth == value) for value, side in enumerate(both.sides, 1)) > 0.95
    assert both.volume_ml == pytest.approx(sum(side.volume_ml for side in both.sides))
    for options in ({"side": "right"}, {"near": alter.centroid(truth == 2) + 3}):
        one = model.segment(image, **options)
        assert one.side == "right"
        assert dice(one.mask, truth == 2) > 0.95
    assert model.segment(image[:36]).side == "right"
    with pytest.raises(NotFoundError, match="only the right"):
        model.segment(image[:36], side="left")
    assert [model.fit(truth == value).mirrored for value in (1, 2)] == [False, True]


@pytest.mark.slow
def test_a_model_of_one_labelled_side_gives_that_side_unless_asked():
    images, labels = zip(*map(two_beans, range(5)), strict=True)
    model, (image, truth) = shapeprior.train_balls(labels, images, label=2, effort=0.15), two_beans(9)
    assert model.card.side == "right"
    assert dice(model.segment(image).mask, truth == 2) > 0.95
    assert dice(model.segment(image, side="both").mask, truth > 0) > 0.95


@pytest.mark.slow
def test_a_mirrored_case_is_named_and_does_not_spoil_the_model():
    masks = [make_case("lobe", seed)[1] for seed in range(6)]
    clean = shapeprior.train_levelset(masks)
    masks[3] = mirrored_image(masks[3])
    model = shapeprior.train_levelset(masks)
    assert any("Mirror" in note and "case 4" in note for note in model.notes)
    assert model.total_variance == pytest.approx(clean.total_variance, rel=0.01)
    with pytest.raises(InputError, match="mirror images.*case 4"):
        shapeprior.train_levelset(masks, paired=False)


@METHODS
@pytest.mark.parametrize("fault", ["other units", "another organ"])
def test_a_stranger_is_named(train, fault):
    images, masks = beans()
    if fault == "other units":
        masks[2] = alter.wrong_spacing(images[2], masks[2], 0.1)[1]
    else:
        masks[2] = alter.wrong_spacing(*make_case("torus", 0), 0.65)[1]
    with pytest.raises(InputError, match=f"case 3.*{fault}"):
        train(masks)


def test_a_cut_off_case_is_kept_out_of_the_shape_space():
    masks = beans()[1]
    masks[1] = masks[1][:, :28]
    model = shapeprior.train_balls(masks)
    assert model.card.shapes == 4
    assert any("Cut off" in note and "case 2" in note for note in model.notes)


def test_bad_training_sets_are_named():
    images, masks = beans(3)
    with pytest.raises(InputError, match="at least 3 shapes"):
        shapeprior.train_balls(masks[:2])
    with pytest.raises(InputError, match="case 1 has only .* too few for 200 balls"):
        shapeprior.train_balls([mask[::3, ::3, ::2] for mask in masks], balls=200)
    with pytest.raises(InputError, match="between 4 and 300"):
        shapeprior.train_balls(masks, balls=0)
    with pytest.raises(InputError, match="case 2 is blank"):
        shapeprior.train_balls(masks, [images[0], images[1] * 0, images[2]])
    images, masks = (list(part) for part in zip(*(make_case("lobe", seed) for seed in range(4)), strict=True))
    images[3] = sitk.RescaleIntensity(images[3])
    with pytest.raises(InputError, match="case 4 .* Hounsfield"):
        shapeprior.train_levelset(masks, images)


def phantom(inside, seed):
    """A noisy bright organ, from a test of (x, y, z) millimetres."""
    rng = np.random.default_rng(seed)
    organ = inside(np.moveaxis(np.indices((44, 44, 90))[::-1], 0, -1) - (45, 22, 22) + rng.uniform(-1, 1, 3), rng)
    image = sitk.GetImageFromArray(50 + 50 * organ + rng.normal(0, 5, organ.shape))
    return image, sitk.GetImageFromArray(organ.astype(np.uint8))


def tube(at, rng):
    return (np.hypot(at[..., 1] - 4 * np.sin(at[..., 0] / 15), at[..., 2]) < 2) & (np.abs(at[..., 0]) < 36)


def turned_ellipsoid(at, rng):
    return np.linalg.norm(at @ Rotation.random(None, rng).as_matrix() / (16, 9, 6), axis=-1) < 1


@pytest.mark.parametrize("organ", [tube, turned_ellipsoid])
@pytest.mark.slow
def test_long_thin_organs_and_scans_in_any_pose(organ):
    images, masks = zip(*(phantom(organ, seed) for seed in range(7)), strict=True)
    model = shapeprior.train_balls(masks[:6], images[:6], balls=20, effort=0.06)
    result = model.segment(images[6])
    assert dice(result.mask, masks[6]) > 0.93
    assert result.side is None  # the two ends of a tube are not a left and a right one


def test_among_like_structures_a_point_chooses_and_without_one_none_is_chosen(bean_model):
    model, (image, truth) = shapeprior.load_model(bean_model), make_case("bean", 20)
    stack = sitk.GetImageFromArray(np.tile(alter.voxels(image), (2, 1, 1)))
    with pytest.raises(NotFoundError, match="More than one"):
        model.segment(stack)
    for level in np.eye(2)[:, :, None, None, None]:
        one = alter.holding(np.concatenate(level * alter.voxels(truth)) > 0, stack)
        for options in ({"near": alter.centroid(one)}, {"inside": [alter.centroid(one)]}):
            assert dice(model.segment(stack, **options).mask, one) > 0.95


@pytest.mark.slow
def test_scans_too_large_to_hold_finely_train_as_well(monkeypatch):
    monkeypatch.setattr(preprocessing, "MOST_FINE_VOXELS", 1000)
    images, masks = beans(6)
    assert dice(shapeprior.train_balls(masks[:5], images[:5], effort=0.15).segment(images[5]).mask, masks[5]) > 0.95


def test_a_noise_free_phantom_is_not_diffused_away():
    masks = beans(6)[1]
    assert dice(shapeprior.train_levelset(masks[:5]).segment(masks[5] * 100).mask, masks[5]) > 0.93


def test_labels_in_several_pieces_are_refused():
    masks = [sitk.GetImageFromArray(np.tile(sitk.GetArrayFromImage(mask), (2, 1, 1))) for mask in beans(3)[1]]
    with pytest.raises(InputError, match="several pieces"):
        shapeprior.train_balls(masks)
