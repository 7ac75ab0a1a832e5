import json

import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage

from shapeprior import InputError
from shapeprior.formatting import describe_point
from shapeprior.geometry.masks import clean_mask, crop_mask, mask_on_grid, volume_ml
from shapeprior.io.labels import read_mask
from shapeprior.io.points import read_named_points
from Testing.io.phantoms import array, assert_same, ball, image_of, positions, save

ORGAN = ball()
FORMS = {
    "0/255": ORGAN * np.uint8(255),
    "negative": ORGAN * np.int16(-1),
    "floats": ORGAN * np.float32(2.9999),
    "NaN outside": np.where(ORGAN, 1, np.nan),
    "probabilities": np.where(ORGAN, 0.97, 0.02),
    "two halves": ORGAN * (1 + (np.arange(24) > 10)).astype(np.uint8),
}


@pytest.mark.parametrize("form", FORMS)
def test_forms_of_one_mask(tmp_path, form):
    mask = read_mask(save(image_of(FORMS[form]), tmp_path / "a.nii.gz"))
    assert mask.GetPixelID() == sitk.sitkUInt8
    assert_same(mask, image_of(ORGAN))


@pytest.mark.parametrize(("height", "dtype"), [(1, np.float32), (255, np.uint8), (255, np.float32)])
def test_an_interpolated_mask_is_cut_at_half_height(height, dtype):
    blurred = ndimage.shift(ORGAN * float(height), (0.21, 0.33, 0.42), order=1).round(3).astype(dtype)
    assert np.array_equal(array(read_mask(image_of(blurred))), blurred >= height / 2)


def test_separate_values_need_a_choice():
    left, right = ball((12, 12, 5), 3), ball((12, 12, 17), 4)
    both = image_of((47 * left + 48 * right).astype(np.uint8))
    with pytest.raises(InputError, match="`label`: 47, 48"):
        read_mask(both)
    for label in (48, "48", [48], np.array([48]), 48.0, (48, 49)):
        assert np.array_equal(array(read_mask(both, label)), right)
    assert np.array_equal(array(read_mask(both, (47, 48))), left | right)
    for label in (3, ["liver", 48]):
        with pytest.raises(InputError, match="has no label (3|liver). It has: 47, 48"):
            read_mask(both, label)


def test_many_touching_values_are_an_atlas():
    with pytest.raises(InputError, match="`label`: 3, 4, 5, 6, 7, 8, 9"):
        read_mask(image_of(ORGAN * (1 + np.arange(24, dtype=np.uint8) // 2)))


def test_a_stray_voxel_of_another_value_is_no_structure():
    voxels = ORGAN.astype(np.uint8)
    voxels[0, 0, 0] = 2
    assert np.array_equal(array(clean_mask(read_mask(image_of(voxels)))), ORGAN)


@pytest.mark.parametrize(
    ("voxels", "cause"),
    [
        (np.zeros((5, 5, 5), np.uint8), "is empty"),
        (ORGAN + np.uint8(1), "no background"),
        (np.random.default_rng(0).random((20, 20, 20)), "grey values"),
    ],
)
def test_what_is_no_label(tmp_path, voxels, cause):
    with pytest.raises(InputError, match=f"a.nrrd .*{cause}"):
        read_mask(save(image_of(voxels), tmp_path / "a.nrrd"))


def test_cleaning_drops_islands_and_fills_cavities_but_keeps_tunnels_and_pairs():
    shape = (24, 24, 44)
    pair = ball(shape=shape, radius=8) | ball((12, 12, 32), 6, shape)
    pair[:, 9:11, 13:15] = False
    spoiled = pair.copy()
    spoiled[0:2, 0:2, 0:2] = True
    spoiled[11:13, 9:11, 7:9] = False
    assert_same(clean_mask(image_of(spoiled)), image_of(pair))


def test_a_cropped_or_finer_label_returns_to_its_place():
    mask = image_of(ball((3, 10, 11)))  # it touches the edge
    for moved in (crop_mask(mask), crop_mask(mask, 5), sitk.Expand(mask, (2, 3, 2), sitk.sitkNearestNeighbor)):
        assert_same(mask_on_grid(moved, mask), mask, atol=0)
        assert volume_ml(moved) == pytest.approx(volume_ml(mask))
    assert not array(mask_on_grid(image_of(ORGAN, origin=(0, 0, 0)), mask)).any()


def test_volume_on_a_sheared_grid():
    mask = image_of(np.ones((4, 4, 4), bool), direction=[(1, 0, 0.6), (0, 1, 0), (0, 0, 0.8)])
    corner = positions(mask)[0, 0, 0]
    steps = [positions(mask)[index] - corner for index in ((0, 0, 1), (0, 1, 0), (1, 0, 0))]
    assert 1000 * volume_ml(mask) == pytest.approx(64 * np.cross(*steps[:2]) @ steps[2])


def test_point_lists(tmp_path):
    points = [{"label": "in", "position": [1000, 2000, 3000]}, {"position": "", "positionStatus": "undefined"}]
    markup = {"coordinateSystem": "RAS", "coordinateUnits": ["um", "UCUM", "micrometer"], "controlPoints": points}
    (tmp_path / "a.mrk.json").write_text(json.dumps({"markups": [markup]}), encoding="utf-8-sig")
    (tmp_path / "old.fcsv").write_text("# CoordinateSystem = 0\nF_1,1,2,3,0,0,0,1,1,1,0,in,,\n")
    (tmp_path / "new.FCSV").write_text("# CoordinateSystem = LPS\nF_1,-1,-2,3,0,0,0,1,1,1,0,in,,\n")
    for path in tmp_path.iterdir():
        names, read = read_named_points(path)
        assert (names, read.tolist()) == (["in"], [[-1, -2, 3]])


@pytest.mark.parametrize(
    "text", ["", "[]", "{", '{"markups": [{}]}', '{"markups": [{"controlPoints": [{"position": [1]}]}]}']
)
def test_a_bad_point_list_is_named(tmp_path, text):
    (tmp_path / "a.json").write_text(text)
    with pytest.raises(InputError, match="a.json"):
        read_named_points(tmp_path / "a.json")


def test_a_point_is_named_by_the_patients_sides():
    assert describe_point((-12, -3.5, 40.1)) == "R 12.0 A 3.5 S 40.1"
    assert describe_point((12, 3.5, -40.1)) == "L 12.0 P 3.5 I 40.1"
