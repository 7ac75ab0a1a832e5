from types import SimpleNamespace

import numpy as np
import pytest

import shapeprior
from shapeprior.analysis import shape_space
from shapeprior.geometry.volume import Volume
from shapeprior.progress import SILENT
from Testing.helpers import Report, write_cases


def test_the_report_shows_the_card_the_modes_and_the_worst_shapes(bean_model, tmp_path):
    model = shapeprior.load_model(bean_model)
    inspection = shapeprior.inspect(bean_model, tmp_path / "model.html")
    report = Report(inspection.report)
    assert "can be roughly rebuilt" in report.text and len(report.captions) == 4
    assert f"{np.argmin(model.trained.training_dice) + 1}{min(model.trained.training_dice):.4f}" in report.text
    assert inspection.compactness_percent[1] == pytest.approx(100 * model.variances[0] / model.total_variance)
    fewest, *_, most = inspection.generalisation_mm.values()
    assert 0 < most < fewest < 2


@pytest.mark.slow
def test_unseen_labels_measure_generalisation(lobe_model, tmp_path):
    _, labels = write_cases(tmp_path, 1, "lobe")
    model, label = shapeprior.load_model(lobe_model), labels / "case_0.nii.gz"
    inspection = shapeprior.inspect(model, tmp_path / "model.html", labels=labels)
    assert inspection.generalisation_mm[2] == pytest.approx(
        shapeprior.score(model.fit(label, modes=2).mask, label).mean_distance_mm, rel=0.05
    )
    assert "from 1 given shapes" in Report(inspection.report).text


def test_a_space_of_spheres_has_its_closed_form_measures():
    """The first mode is the radius, with an SD of 2 mm. The second changes nothing."""
    from_centre = np.linalg.norm(np.mgrid[-24:25, -24:25, -24:25], axis=0)

    def shape(coefficients):
        return Volume(14.1 + 2 * coefficients[0] - from_centre, np.zeros(3), 1.0)

    coefficients = np.array([[-1.0, 0], [0, 0], [1, 0]])
    prior = SimpleNamespace(variances=np.array([4.0, 1.0]), training_coefficients=coefficients, shape=shape)
    model = SimpleNamespace(prior=prior)
    shapes = [shape_space.shape_mesh(model, row) for row in coefficients]
    draws = np.random.default_rng(0).standard_normal((shape_space.RANDOM_SHAPES, 2))[:, :1]

    assert shape_space.left_out_generalisation(model, shapes, SILENT)[1] == pytest.approx(0, abs=1e-6)
    expected = 2 * np.abs(draws - coefficients[:, 0]).min(axis=1).mean()
    assert shape_space.specificity(model, shapes, SILENT)[1] == pytest.approx(expected, abs=0.02)
