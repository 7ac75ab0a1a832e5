import gc
import weakref

import numpy as np
import pytest
import SimpleITK as sitk

import shapeprior
from shapeprior import InputError
from shapeprior.synthetic import make_case
from Testing import alterations as alter


def value_at(result, point):
    return result.mask[result.mask.TransformPhysicalPointToIndex(list(map(float, point)))]


@pytest.fixture(scope="module")
def bean(bean_model):
    """A model, a scan, its result, and two points 2 mm outside and inside the organ."""
    model, (image, truth) = shapeprior.load_model(bean_model), make_case("bean", 28)
    depth, places = alter.depth(truth), alter.positions(image)
    return model, image, model.segment(image), places[np.abs(depth + 2) < 0.5][7], places[np.abs(depth - 2) < 0.5][-7]


def test_corrections_add_up_to_what_segment_gives_and_leave_the_result_alone(bean):
    model, image, result, beyond, within = bean
    before = sitk.Hash(result.mask)
    corrected = result.corrected(outside=[within]).corrected(inside=[beyond])
    assert (value_at(corrected, beyond), value_at(corrected, within)) == (1, 0)
    assert sitk.Hash(corrected.mask) == sitk.Hash(model.segment(image, inside=[beyond], outside=[within]).mask)
    assert corrected.volume_ml == pytest.approx(alter.voxels(corrected.mask).sum() / 1000)
    assert sitk.Hash(result.mask) == sitk.Hash(result.corrected().mask) == before


def test_a_later_point_replaces_the_one_that_it_contradicts(bean):
    _, _, result, _, within = bean
    assert sitk.Hash(result.corrected(outside=[within]).corrected(inside=[within]).mask) == sitk.Hash(result.mask)
    with pytest.raises(InputError, match="both inside and outside"):
        result.corrected([within], [within])
    with pytest.raises(InputError, match="beyond the scan") as refusal:
        result.corrected(outside=[(900, 0, 0)])
    assert refusal.value.parameter == "outside"


def test_a_point_in_a_missed_part_brings_most_of_it_back(lobe_model):
    image, truth = make_case("lobe", 28)
    depth, places = alter.depth(truth), alter.positions(image)
    centre = places[np.abs(depth - 4) < 2][places[np.abs(depth - 4) < 2][:, 0].argmin()]
    tumour = (np.linalg.norm(places - centre, axis=-1) < 22) & (depth > 0)
    result = shapeprior.load_model(lobe_model).segment(alter.holding(alter.voxels(image) - 600 * tumour, image))
    missed = tumour & (alter.voxels(result.mask) == 0)
    corrected = result.corrected(inside=[places[missed].mean(0)])
    assert missed.sum() > 200
    assert alter.voxels(corrected.mask)[missed].mean() > 0.5
    assert shapeprior.score(corrected.mask, truth).dice > shapeprior.score(result.mask, truth).dice


def test_nothing_of_a_scan_outlives_its_result(bean):
    model, image, *_ = bean
    result = model.segment(image)
    scan = weakref.ref(result._basis.organs[0].candidate.scan)
    del result
    gc.collect()
    assert scan() is None


def test_saving_writes_the_mask_and_never_replaces_the_scan(bean, tmp_path):
    model, image, *_ = bean
    sitk.WriteImage(image, scan := tmp_path / "scan.nii.gz")
    result = model.segment(scan)
    assert result.save(tmp_path / "mask.seg.nrrd", surface="stl") == [tmp_path / "mask.seg.nrrd", tmp_path / "mask.stl"]
    saved = sitk.ReadImage(tmp_path / "mask.seg.nrrd")
    assert np.array_equal(alter.voxels(saved), alter.voxels(result.mask))
    assert saved.GetMetaData("Segment0_Name") == model.card.organ_name(result.side)
    assert shapeprior.score(tmp_path / "mask.stl", result.mask).dice > 0.98
    with pytest.raises(InputError, match="overwrite=True"):
        result.save(tmp_path / "mask.seg.nrrd")
    with pytest.raises(InputError, match="an input is never replaced"):
        result.corrected().save(scan, overwrite=True)
    with pytest.raises(InputError, match="must end in"):
        result.save(tmp_path / "mask.png")
