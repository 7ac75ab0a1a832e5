"""From a table of cases to a linear model with one row for each person."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shapeprior.analysis.statistics import Adjustment, Effects, permutation_test
from shapeprior.datasets.cohort import PERSON_COLUMNS, CaseTable
from shapeprior.errors import InputError, Parameter
from shapeprior.formatting import list_some

_NUMBER_LIKE = re.compile(r"[-+−]?[.,]?\d[\d.,'’ ]*([eE][-+]?\d+)?")
_ROUNDING = 1e-9  # of a standardised covariate


@dataclass(frozen=True)
class Design:
    """A linear model: the outcomes of each person are regressed on `effect` and the columns of `nuisance`."""

    groups: tuple[str, str]  # differences are the second minus the first
    group_of_case: list[str]
    person_of_case: list[str]
    covariates: tuple[str, ...]
    paired: bool  # every person is in both groups
    cases_to_people: np.ndarray  # (people, cases): each person's mean, or where paired their difference of means
    effect: np.ndarray
    nuisance: np.ndarray

    def test(self, outcomes: np.ndarray, permutations: int, seed: int, adjust: Adjustment | None = None) -> Effects:
        by_person = self.cases_to_people @ outcomes  # which has a row for each case
        return permutation_test(
            by_person, self.effect, self.nuisance, permutations=permutations, seed=seed, flip=self.paired, adjust=adjust
        )

    def person_means(self, values: np.ndarray, group: str) -> np.ndarray:
        members = np.array(self.group_of_case) == group
        person = np.unique(np.array(self.person_of_case)[members], return_inverse=True)[1]
        return np.bincount(person, values[members]) / np.bincount(person)


def make_design(
    table: CaseTable, cases: Sequence[str], group: str, person: str | None, covariates: Sequence[str]
) -> Design:
    """`group`, `person` and `covariates` name columns. Raises InputError if they allow no sound test."""
    group_of_case = table.column(group, cases)
    groups = sorted(set(group_of_case))
    if len(groups) != 2:
        raise InputError(
            f"The column '{group}' of {table.path} must hold two groups, but for these cases it holds {len(groups)}: "
            f"{list_some(groups)}. Name the right column with ",
            Parameter("group"),
            ".",
        )
    person = person or table.first_of(PERSON_COLUMNS)
    person_of_case = table.column(person, cases) if person else list(cases)
    people, person_number = np.unique(person_of_case, return_inverse=True)
    membership = person_number == np.arange(len(people))[:, None]  # (people, cases)
    first, second = (membership & (np.array(group_of_case) == name) for name in groups)
    in_both = first.any(axis=1) & second.any(axis=1)
    paired = bool(in_both.all())
    if in_both.any() and not paired:
        raise InputError(
            f"In {table.path}, {list_some(people[in_both].tolist())} belong to both groups and others to only one. "
            "Each person must be in one group, or every person in both."
        )

    columns = np.column_stack([np.empty((len(cases), 0)), *(_regressors(table, name, cases) for name in covariates)])
    if paired:
        cases_to_people = _means(second) - _means(first)
        effect, nuisance = np.ones(len(people)), cases_to_people @ columns
        nuisance = nuisance[:, np.abs(nuisance).max(axis=0) > _ROUNDING]  # what is constant in each person cancels
    else:
        cases_to_people = _means(membership)
        effect = second.any(axis=1).astype(float)
        nuisance = np.column_stack([np.ones(len(people)), cases_to_people @ columns])

    sizes = [first.any(axis=1).sum(), second.any(axis=1).sum()]
    if min(sizes) < 2 or len(people) - nuisance.shape[1] - 1 < 2:  # two people a group, two degrees of freedom
        raise InputError(
            f"{table.path} leaves {sizes[0]} people in '{groups[0]}' and {sizes[1]} in '{groups[1]}', "
            "too few for a test" + (" with these covariates." if covariates else ".")
        )
    if np.linalg.matrix_rank(np.column_stack([nuisance, effect])) <= nuisance.shape[1]:
        raise InputError(
            f"In {table.path}, one of '{group}' and the covariates ({', '.join(covariates)}) follows from the others, "
            "so their effects cannot be told apart. Leave that covariate out."
        )
    return Design(
        (groups[0], groups[1]),
        group_of_case,
        person_of_case,
        tuple(covariates),
        paired,
        cases_to_people,
        effect,
        nuisance,
    )


def _means(members: np.ndarray) -> np.ndarray:
    return members / members.sum(axis=1, keepdims=True)


def _regressors(table: CaseTable, name: str, cases: Sequence[str]) -> np.ndarray:
    """One standardised column for numbers, or one for each category but the first."""
    cells = table.column(name, cases)
    if len(set(cells)) == 1:
        raise InputError(f"The covariate '{name}' of {table.path} is the same for every case. Leave it out.")
    if not any(_NUMBER_LIKE.fullmatch(cell) for cell in cells):
        return (np.array(cells)[:, None] == np.unique(cells)[1:]).astype(float)
    values = np.array([table.rows[case].number(name) for case in cases])
    return (values - values.mean()) / (values.std() or 1)
