import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage
from scipy.spatial.distance import cdist

from shapeprior import InputError, score
from shapeprior.geometry.masks import crop_mask
from shapeprior.geometry.surfaces import mask_to_surface
from Testing.io.phantoms import ball, image_of, positions, save

FOUND, TRUE = ball((3, 12, 11), 7), ball((7, 10, 12), 6)


def test_every_measure_against_a_naive_calculation():
    points = positions(image_of(TRUE))
    table = cdist(*(points[mask & ~ndimage.binary_erosion(mask)] for mask in (FOUND, TRUE)))
    distances = np.concatenate([table.min(axis=0), table.min(axis=1)])
    assert score(image_of(FOUND), image_of(TRUE)).as_dict() == pytest.approx(
        {
            "dice": 2 * (FOUND & TRUE).sum() / (FOUND.sum() + TRUE.sum()),
            "overlap_error_percent": 100 * (FOUND ^ TRUE).sum() / (FOUND | TRUE).sum(),
            "volume_difference_percent": 100 * (FOUND.sum() - TRUE.sum()) / TRUE.sum(),
            "mean_distance_mm": distances.mean(),
            "rms_distance_mm": np.sqrt((distances**2).mean()),
            "p95_distance_mm": np.percentile(distances, 95),
            "max_distance_mm": distances.max(),
            "volume_ml": FOUND.sum() * 0.8 * 1.1 * 2 / 1000,
            "truth_volume_ml": TRUE.sum() * 0.8 * 1.1 * 2 / 1000,
        }
    )


def test_dice_and_maximum_agree_with_itk():
    overlap, hausdorff = sitk.LabelOverlapMeasuresImageFilter(), sitk.HausdorffDistanceImageFilter()
    for peer in (overlap, hausdorff):
        peer.Execute(image_of(FOUND), image_of(TRUE))
    result = score(image_of(FOUND), image_of(TRUE))
    assert (result["dice"], result.max_distance_mm) == pytest.approx(
        (overlap.GetDiceCoefficient(), hausdorff.GetHausdorffDistance())
    )


def test_storage_makes_no_difference(tmp_path):
    reordered = sitk.Flip(sitk.PermuteAxes(image_of(FOUND), (2, 0, 1)), (True, False, True))
    stored = score(save(reordered * 255, tmp_path / "a.nii.gz"), crop_mask(image_of(TRUE)))
    assert stored.as_dict() == pytest.approx(score(image_of(FOUND), image_of(TRUE)).as_dict())


def test_a_result_far_outside_the_truths_grid_still_counts():
    here, there = (image_of(TRUE, (1, 1, 1), (x, 0, 0), np.eye(3)) for x in (0, 5000))
    result = score(there, here)
    assert (result.dice, result.volume_difference_percent, result.max_distance_mm) == (0, 0, 5000)


def test_meshes_are_scored_on_the_masks_voxels():
    mask = image_of(TRUE)
    surface = mask_to_surface(mask)
    assert min(score(*pair).dice for pair in ((surface, mask), (mask, surface), (surface, surface))) > 0.985


def test_label_picks_in_whichever_is_not_a_plain_mask():
    other = ball((19, 19, 19), 3)
    atlas = image_of((47 * TRUE + 48 * other).astype(np.uint8))
    for pair in ((image_of(TRUE), atlas), (atlas, image_of(TRUE)), (atlas, atlas)):
        assert score(*pair, label=47).dice == 1
    with pytest.raises(InputError, match="The truth marks separate structures"):
        score(image_of(TRUE), atlas)
    with pytest.raises(InputError, match="The truth has no label 47"):
        score(image_of(TRUE), image_of(TRUE), label=47)


@pytest.mark.parametrize(
    ("result", "cause"), [(image_of(TRUE & False), "empty"), (image_of(TRUE, (800,) * 3), "units")]
)
def test_a_result_that_cannot_be_scored(result, cause):
    with pytest.raises(InputError, match=f"The result .*{cause}"):
        score(result, image_of(TRUE))
