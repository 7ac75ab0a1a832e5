import numpy as np
import pytest

from shapeprior import InputError, validate
from shapeprior.analysis import validation as validation_module
from shapeprior.analysis.metrics import Score
from shapeprior.analysis.validation import Trial, Validation
from Testing.helpers import Report, rows_of, write_cases

PERSON = {f"case_{number}": f"p{number // 2}" for number in range(8)}


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    """Four people with two labels each. The last label has no image."""
    folder = tmp_path_factory.mktemp("cases")
    images, labels = write_cases(folder, 8)
    (images / "case_7.nii.gz").unlink()
    rows = [f"{case},{person},ill" for case, person in PERSON.items()]
    (folder / "people.csv").write_text("\n".join(["case,patient,group", *rows]))
    return labels, images, folder / "people.csv"


@pytest.mark.slow
def test_no_person_is_in_both_training_and_test(cases, tmp_path, monkeypatch):
    labels, images, people = cases
    trained_on, train = [], validation_module.train

    def watched(training, *settings):
        trained_on.append({case.name for case in training})
        return train(training, *settings)

    monkeypatch.setattr(validation_module, "train", watched)
    validation = validate("balls", labels, images, out=tmp_path, groups=people, folds=2, balls=12, effort=0.03)

    rows = rows_of(tmp_path / "cases.csv")
    assert [row["case"] for row in rows] == list(PERSON)[:7]
    for fold, training in enumerate(trained_on, 1):
        tested = {PERSON[row["case"]] for row in rows if int(row["fold"]) == fold}
        assert training == {case for case, person in PERSON.items() if person not in tested}
    dice, estimate = [float(row["dice"]) for row in rows if row["dice"]], validation.summary["dice"]
    assert (
        0.75 < estimate.low < estimate.mean == pytest.approx(np.mean(dice), abs=1e-4) and estimate.mean < estimate.high
    )

    plot, worst, *_ = Report(validation.report).captions
    assert plot.startswith("Bland-Altman")
    assert worst.startswith(min(rows, key=lambda row: float(row["dice"] or 1))["case"])


@pytest.mark.slow
def test_without_images_the_shape_space_is_validated_and_jobs_change_nothing(cases, tmp_path):
    serial, parallel = (
        validate("levelset", cases[0], out=tmp_path / str(jobs), folds=2, modes=3, jobs=jobs) for jobs in (1, 2)
    )
    assert len(serial.trials) == 8 and 0.8 < serial.summary["dice"].mean < 1
    assert serial.trials == parallel.trials
    assert "No images were given" in Report(serial.report).text


def test_a_refused_scan_is_counted_beside_the_summary():
    trials = (Trial("a", "a", 1, Score(0.9, *[1.0] * 8)), Trial("b", "b", 2, message="not found"))
    assert "1 of 2 cases" in (refusals := Validation("balls", True, trials, {}, (), None).refusals)
    assert "0.4500" in refusals


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"folds": 5}, "the people 4"), ({"person": "group"}, "the people 1"), ({"person": "who"}, "who")],
)
def test_impossible_splits_are_refused(cases, tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        validate("balls", cases[0], out=tmp_path, groups=cases[2], **settings)


@pytest.mark.parametrize("settings", [{"energy": "magic"}, {"effort": 0}, {"modes": 3}, {"jobs": 0}])
def test_a_wrong_option_is_refused_before_any_case_is_read(tmp_path, settings):
    with pytest.raises(InputError) as refusal:
        validate("balls", tmp_path / "absent", out=tmp_path, **settings)
    assert [refusal.value.parameter] == list(settings)


def test_a_case_that_the_table_lacks_is_named(cases, tmp_path):
    (tmp_path / "some.csv").write_text(cases[2].read_text().replace("case_3", "case_x"))
    with pytest.raises(InputError, match="case_3"):
        validate("balls", cases[0], out=tmp_path, groups=tmp_path / "some.csv")
