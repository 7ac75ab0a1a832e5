import numpy as np
import pytest
from scipy import stats

from shapeprior import InputError
from Testing.helpers import design_of

HALVES = ["a"] * 6 + ["b"] * 6


def test_a_person_with_two_scans_counts_once():
    values = np.random.default_rng(0).normal(size=12)
    effects = design_of(group=HALVES, patient=np.arange(12) // 2).test(values[:, None], 9999, 0)
    means = values.reshape(6, 2).mean(axis=1)
    assert effects.t[0] == pytest.approx(stats.ttest_ind(means[3:], means[:3]).statistic)
    assert effects.p[0] > 0.09  # three people against three have only 20 orders


def test_people_in_both_groups_get_a_paired_test_in_which_their_sex_cancels():
    values = np.random.default_rng(0).normal(size=12)
    design = design_of(["sex"], group=HALVES, person=np.arange(12) % 6, sex="fmmfmf" * 2)
    assert design.test(values[:, None], 99, 0).t[0] == pytest.approx(stats.ttest_rel(values[6:], values[:6]).statistic)


def test_covariates_may_be_categories_or_have_decimal_commas():
    random = np.random.default_rng(0)
    age, site = random.uniform(50, 80, 12), np.array(list("xyz") * 4)
    values = 0.3 * age + 5 * (site == "y") - 2 * (site == "z") + 1.5 * (np.array(HALVES) == "b")
    design = design_of(["Age", "site"], group=HALVES, age=[str(years).replace(".", ",") for years in age], site=site)
    assert design.test(values[:, None], 99, 0).difference[0] == pytest.approx(1.5)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"group": "abc" * 4}, "holds 3: a, b, c"),
        ({"group": "a" * 11 + "b"}, "1 in 'b', too few"),
        ({"person": [0, 1, 2, 3, 4, 5, 5, 6, 7, 8, 9, 10]}, "5 belong to both groups"),
        ({"age": [60] * 11 + [""]}, "no 'age' for c11"),
        ({"age": [60] * 11 + ["NA"]}, 'line 13: age is "NA"'),
        ({"age": [60] * 12}, "same for every case"),
        ({"age": [60] * 6 + [70] * 6}, "cannot be told apart"),
    ],
)
def test_a_table_that_allows_no_sound_test_is_refused(columns, message):
    with pytest.raises(InputError, match=message):
        design_of(["age"], **{"group": HALVES, "age": np.arange(12) % 5} | columns)
