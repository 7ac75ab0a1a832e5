import numpy as np
import pytest
from scipy import stats

from shapeprior.analysis.statistics import limits_of_agreement, mean_interval, permutation_test
from shapeprior.formatting import four_digits


def two_groups(outcomes, second, covariates=(), permutations=9999, seed=0):
    nuisance = np.column_stack([np.ones(len(second)), *covariates])
    return permutation_test(outcomes.reshape(len(second), -1), second, nuisance, permutations=permutations, seed=seed)


@pytest.mark.parametrize(
    ("value", "text"),
    [(3.5, "3.500"), (1523.4, "1523"), (15234.0, "15230"), (1.2e-5, "0.00001200"), (-0.99996, "-1.000"), (0, "0.000")],
)
def test_numbers_have_four_significant_digits_and_no_exponent(value, text):
    assert four_digits(value) == text


def test_with_one_case_a_person_the_interval_is_students():
    values = np.random.default_rng(0).normal(size=12)
    assert mean_interval(values, np.arange(12)) == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval())


def test_repeating_each_persons_case_does_not_narrow_the_interval():
    values = np.random.default_rng(0).normal(size=12)
    repeated = mean_interval(np.repeat(values, 3), np.repeat(np.arange(12), 3))
    assert repeated == pytest.approx(mean_interval(values, np.arange(12)))


def test_limits_of_agreement_hold_95_percent_of_differences():
    differences = np.random.default_rng(0).normal(2, 3, 20000)
    assert limits_of_agreement(differences) == pytest.approx(np.percentile(differences, [2.5, 97.5]), abs=0.15)


def test_two_groups_agree_with_students_test_and_the_exact_permutation_test():
    second = np.repeat([0.0, 1.0], 6)
    values = np.random.default_rng(1).normal(size=12) + second
    effects = two_groups(values, second, permutations=50000)

    student = stats.ttest_ind(values[6:], values[:6])
    exact = stats.permutation_test((values[6:], values[:6]), lambda a, b: a.mean() - b.mean())
    pooled = np.sqrt((values[6:].var(ddof=1) + values[:6].var(ddof=1)) / 2)
    assert effects.t[0] == pytest.approx(student.statistic)
    assert effects.difference[0] + effects.margin[0] == pytest.approx(student.confidence_interval().high)
    assert effects.effect_size[0] == pytest.approx((values[6:].mean() - values[:6].mean()) / pooled)
    assert effects.p[0] == pytest.approx(exact.pvalue, abs=0.005)


def test_covariates_agree_with_the_normal_equations():
    random = np.random.default_rng(2)
    second, age = np.repeat([0.0, 1.0], [13, 17]), random.normal(size=30)
    values = random.normal(size=30) + 2 * age + 0.5 * second
    effects = two_groups(values, second, [age])

    design = np.column_stack([second, np.ones(30), age])
    slopes, (squares,), *_ = np.linalg.lstsq(design, values)
    t = slopes[0] / np.sqrt(squares / 27 * np.linalg.inv(design.T @ design)[0, 0])
    assert (effects.difference[0], effects.t[0]) == pytest.approx((slopes[0], t))
    assert effects.p[0] == pytest.approx(2 * stats.t.sf(abs(t), 27), abs=0.015)


def test_flipping_signs_agrees_with_the_exact_paired_test():
    differences = np.random.default_rng(3).normal(0.6, 1, 10)
    effects = permutation_test(
        differences[:, None], np.ones(10), np.empty((10, 0)), permutations=50000, seed=0, flip=True
    )
    exact = stats.permutation_test((differences,), np.mean, permutation_type="samples")
    assert effects.t[0] == pytest.approx(stats.ttest_1samp(differences, 0).statistic)
    assert effects.p[0] == pytest.approx(exact.pvalue, abs=0.005)


@pytest.mark.slow
def test_one_study_in_twenty_finds_anything_among_many_outcomes_that_a_confounder_drives():
    random = np.random.default_rng(4)
    second = np.repeat([0.0, 1.0], 15)
    found = []
    for seed in range(600):
        age = random.normal(size=30) + second
        outcomes = random.normal(size=(30, 40)) + age[:, None]
        found.append(two_groups(outcomes, second, [age], 199, seed).p.min() <= 0.05)
    assert 0.03 < np.mean(found) < 0.07


def test_an_outcome_that_never_varies_is_no_finding():
    assert two_groups(np.full(10, 3.3), np.repeat([0.0, 1.0], 5)).p[0] == 1
