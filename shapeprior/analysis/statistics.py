"""Confidence intervals, and permutation tests of one effect in a linear model."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

Adjustment = Callable[[np.ndarray], np.ndarray]

LEVEL = 0.05  # of significance, and one minus that of confidence
_VALUES_PER_BLOCK = 1_000_000  # bounds the memory that the permutations take
_TIE = 1e-9  # relative; equal statistics differ by rounding


def mean_interval(values: np.ndarray, people: np.ndarray) -> tuple[float, float]:
    """The 95 % interval of the mean over cases, where one person's cases may be alike.

    Student's t with the jackknife's standard error, leaving out one person at a time. With one case a person this is
    the textbook interval.
    """
    person = np.unique(people, return_inverse=True)[1]
    counts = np.bincount(person)
    if len(counts) < 2:
        return np.nan, np.nan
    means_without = (values.sum() - np.bincount(person, values)) / (len(values) - counts)
    half = special.stdtrit(len(counts) - 1, 1 - LEVEL / 2) * np.sqrt((len(counts) - 1) * means_without.var())
    return float(values.mean() - half), float(values.mean() + half)


def limits_of_agreement(differences: np.ndarray) -> tuple[float, float]:
    half = special.ndtri(1 - LEVEL / 2) * differences.std(ddof=1)  # Bland and Altman
    return float(differences.mean() - half), float(differences.mean() + half)


@dataclass(frozen=True)
class Effects:
    """The estimated effect of the group. Each array has one entry for each outcome."""

    difference: np.ndarray  # adjusted for the covariates
    margin: np.ndarray  # half the 95 % interval of the difference, uncorrected
    effect_size: np.ndarray  # Cohen's d: the difference over the residual standard deviation
    t: np.ndarray
    p: np.ndarray  # two-sided, corrected for all the outcomes

    @property
    def significant(self) -> np.ndarray:
        return self.p <= LEVEL

    @property
    def peak(self) -> int:
        """The outcome with the largest significant difference or, if there is none, the one that comes nearest."""
        return int(np.abs(self.difference * self.significant if self.significant.any() else self.t).argmax())

    def at_peak(self) -> dict[str, float]:
        """The numbers of that outcome, by their columns in tests.csv."""
        difference, margin = float(self.difference[self.peak]), float(self.margin[self.peak])
        return {
            "difference": difference,
            "low": difference - margin,
            "high": difference + margin,
            "cohens_d": float(self.effect_size[self.peak]),
            "p": float(self.p.min()),
        }


def permutation_test(
    outcomes: np.ndarray,
    effect: np.ndarray,
    nuisance: np.ndarray,
    *,
    permutations: int,
    seed: int,
    flip: bool = False,
    adjust: Adjustment | None = None,
) -> Effects:
    """Test the regressor `effect` (n) on each column of `outcomes` (n, k), given the columns of `nuisance` (n, c).

    The residuals of the nuisance model are shuffled (Freedman and Lane), or with `flip` have their signs flipped, as
    paired differences need. Comparing with the largest |t| of each shuffle controls the family-wise error.
    `adjust` changes the rows of estimated effects (b, k), the shuffles' as well as the true one.
    """
    count, freedom = len(outcomes), len(outcomes) - nuisance.shape[1] - 1
    basis, triangle = np.linalg.qr(np.column_stack([nuisance, effect]))
    residuals = outcomes - basis[:, :-1] @ (basis[:, :-1].T @ outcomes)
    # An outcome that the nuisance explains wholly leaves only rounding, which must not count as a finding.
    residuals[:, np.linalg.norm(residuals, axis=0) <= _TIE * np.linalg.norm(outcomes, axis=0)] = 0
    squares = (residuals**2).sum(axis=0)

    def fit(bases: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        # The effect's coordinate and the residual SD, for (b, c + 1, n) bases, which are cheaper to shuffle than data.
        coordinates = (bases.reshape(-1, count) @ residuals).reshape(*bases.shape[:2], -1)
        unexplained = squares - np.einsum("bck,bck->bk", coordinates, coordinates)
        spread = np.sqrt(np.maximum(unexplained, _TIE * squares + np.finfo(float).tiny) / freedom)
        return adjust(coordinates[:, -1]) if adjust else coordinates[:, -1], spread

    random = np.random.default_rng(seed)
    if flip:
        shuffled = basis.T * random.choice([-1.0, 1.0], (permutations, 1, count))
    else:
        shuffled = basis[random.permuted(np.tile(np.arange(count), (permutations, 1)), axis=1)].transpose(0, 2, 1)
    blocks = min(permutations, 1 + permutations * basis.shape[1] * outcomes.shape[1] // _VALUES_PER_BLOCK)
    largest = np.concatenate([np.abs(np.divide(*fit(block))).max(axis=1) for block in np.array_split(shuffled, blocks)])

    (coordinate,), (spread,) = fit(basis.T[None])
    difference, error = coordinate / triangle[-1, -1], spread / abs(triangle[-1, -1])
    t = difference / error
    as_large = permutations - np.searchsorted(np.sort(largest), np.abs(t) * (1 - _TIE))
    margin = special.stdtrit(freedom, 1 - LEVEL / 2) * error
    return Effects(difference, margin, difference / spread, t, (as_large + 1) / (permutations + 1))
