"""The bundled models on scans that they were not trained on."""

import numpy as np
import pytest
import SimpleITK as sitk

import shapeprior
from shapeprior import NotFoundError
from shapeprior.geometry.grids import mirrored_image
from shapeprior.model.catalogue import bundled, read_card
from Testing import alterations as alter
from Testing import anatomy


def case(data, organ, name):
    return tuple(sitk.ReadImage(data / organ / kind / f"{name}.nii.gz") for kind in ("images", "labels"))


@pytest.fixture(scope="module")
def abdomen(data):
    image, truth = case(data, "liver", "ircad17")
    return image[::2, ::2], truth[::2, ::2] > 0


@pytest.mark.parametrize("name", ["hippocampus", "liver"])
def test_each_is_small_and_has_a_whole_card(name):
    card = read_card(name)
    assert bundled()[name].stat().st_size <= 10_000_000
    assert all((card.data, card.credit, card.licence, card.suits, card.accuracy, card.failures, card.sct_code))


def test_the_liver_in_a_drawn_abdomen():
    model = shapeprior.load_model("liver")
    image, truth = anatomy.abdomen_ct(model)
    assert shapeprior.score(model.segment(image).mask, truth).dice > 0.93


@pytest.mark.parametrize("side", ["left", "right"])
def test_the_hippocampus_and_its_side_in_a_drawn_crop(side):
    model = shapeprior.load_model("hippocampus")
    image, truth = (one if side == "left" else mirrored_image(one) for one in anatomy.hippocampus_t1(model))
    result = model.segment(image)
    assert result.side == side
    assert shapeprior.score(result.mask, truth).dice > 0.7  # the drawing has no border with the amygdala


@pytest.mark.parametrize("change", [alter.unchanged, alter.hospital_ct, alter.half_outside, alter.resected])
def test_the_liver(abdomen, change):
    image, truth = change(*abdomen)
    result = shapeprior.load_model("liver").segment(image)
    assert shapeprior.score(result.mask, truth).dice > 0.93
    assert result.diagnostics.partial == (change is alter.half_outside)


@pytest.mark.parametrize("change", [alter.unchanged, alter.whole_head])
@pytest.mark.slow
def test_both_hippocampi_under_their_own_names(data, change):
    image, labels = change(*case(data, "brain", "brain_1002"))
    sides = {side.side: side.mask for side in shapeprior.load_model("hippocampus").segment(image).sides}
    assert shapeprior.score(sides["left"], labels == 48).dice > 0.75
    assert shapeprior.score(sides["right"], labels == 47).dice > 0.75


def test_wrong_anatomy_is_refused(data, abdomen):
    brain, labels = case(data, "brain", "brain_1000")
    liver, hippocampus = shapeprior.load_model("liver"), shapeprior.load_model("hippocampus")
    flipped = [alter.flipped_header(*abdomen, axis)[0] for axis in range(3)]
    for image in (brain, data / "formats" / "dicom_ct", alter.rescaled(*abdomen, 1)[0], *flipped):
        with pytest.raises(NotFoundError):
            liver.segment(image)
    with pytest.raises(NotFoundError):
        hippocampus.segment(data / "vertebra" / "images" / "verse005.nii.gz")
    with pytest.raises(NotFoundError, match="near"):
        hippocampus.segment(brain, near=alter.centroid(labels == 48) + np.array([0, 0, 50]))
