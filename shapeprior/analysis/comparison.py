"""Whether and where two groups differ, in volume and in shape."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from shapeprior.analysis.correspondence import FittedCase, Heights, align
from shapeprior.analysis.design import Design
from shapeprior.analysis.shape_space import shape_mesh
from shapeprior.analysis.statistics import Effects
from shapeprior.datasets.cases import Case
from shapeprior.datasets.cohort import CaseTable
from shapeprior.errors import InputError
from shapeprior.formatting import describe_point, four_digits, list_some
from shapeprior.geometry.masks import split_mask
from shapeprior.geometry.mesh import Mesh
from shapeprior.model.trained import TrainedModel

POOR_FIT_DICE = 0.75  # below it, the user is asked to check the mask


@dataclass(frozen=True)
class Comparison:
    """What a comparison found. A difference is the second of `design.groups` minus the first.

    Attributes
    ----------
    design : Design
    cases : tuple of str
        The cases compared.
    volume : Effects
        One entry, in ml.
    shape : Effects
        One entry for each point of `mean`, in mm along its outward normal.
    mean : Mesh
        The mean of the aligned shapes, in LPS mm.
    permutations : int
    keep_size : bool
    warnings : tuple of str
        The cases that were left out, or that should be checked.
    report : Path
    """

    design: Design
    cases: tuple[str, ...]
    volume: Effects
    shape: Effects
    mean: Mesh
    permutations: int
    keep_size: bool
    warnings: tuple[str, ...]
    report: Path

    @property
    def volume_p(self) -> float:
        return float(self.volume.p[0])

    @property
    def shape_p(self) -> float:
        """The corrected p-value for a difference anywhere on the surface."""
        return float(self.shape.p.min())

    def findings(self) -> list[str]:
        first, second = self.design.groups
        shape = f"Shape: no significant difference, corrected p = {self.shape_p:.4g}."
        if self.shape.significant.any():
            share = np.average(self.shape.significant, weights=self.mean.areas)
            shape = (
                f"Shape: differs on {100 * share:.3g} % of the surface, corrected p = {self.shape_p:.4g}; most at "
                f"{describe_point(self.mean.points[self.shape.peak])}, by {_describe_peak(self.shape, 'mm')}."
            )
        return [
            f"Volume, {second} minus {first}: {_describe_peak(self.volume, 'ml')}, p = {self.volume_p:.4g}.",
            shape,
        ]


def listed_cases(found: Sequence[Case], table: CaseTable, paired_organ: bool) -> tuple[list[Case], list[str]]:
    """The cases that have both a mask and a row, and warnings. A paired organ is compared one side at a time."""
    cases = [case for case in found if case.name in table.rows]
    if not cases:
        raise InputError(
            f"{table.path} names none of the masks. It lists {list_some(list(table.rows), 3)}, "
            f"and the masks are {list_some([case.name for case in found], 3)}."
        )
    for case in cases:
        if paired_organ and len(split_mask(case.mask)) > 1:
            raise InputError(
                f"The mask {case.name} has two pieces, as if it held both sides. Compare one side at a time: "
                f"in the table, name its mask for that side, such as {case.name}_left."
            )
    doubts = {
        "Left out, having no row in the table": [case.name for case in found if case.name not in table.rows],
        "Left out, having no mask": sorted(set(table.rows) - {case.name for case in cases}),
        "These touch the edge of their scans, so may be cut off": [case.name for case in cases if case.cut],
    }
    return cases, [f"{doubt}: {list_some(names)}." for doubt, names in doubts.items() if names]


def compare_shapes(
    model: TrainedModel,
    shapes: dict[str, FittedCase],
    design: Design,
    *,
    keep_size: bool,
    permutations: int,
    seed: int,
    warnings: list[str],
    report_path: Path,
) -> tuple[Comparison, np.ndarray]:
    """Test the shapes, given by case in the design's order. Also returns their (cases, n, 3) aligned points."""
    if poor := [case for case, shape in shapes.items() if shape.fit_dice < POOR_FIT_DICE]:
        warnings = [
            *warnings,
            f"The model fits these badly (Dice under {POOR_FIT_DICE}), so check them: {list_some(poor)}.",
        ]
    aligned, mean = align(list(shapes.values()), shape_mesh(model), keep_size)
    heights = Heights.of(aligned, mean, keep_size)
    comparison = Comparison(
        design=design,
        cases=tuple(shapes),
        volume=design.test(np.array([[shape.volume_ml] for shape in shapes.values()]), permutations, seed),
        shape=design.test(heights.values, permutations, seed, heights.robustly_aligned),
        mean=mean,
        permutations=permutations,
        keep_size=keep_size,
        warnings=tuple(warnings),
        report=report_path,
    )
    return comparison, aligned


def _describe_peak(effects: Effects, unit: str) -> str:
    peak = effects.at_peak()
    interval = f"95 % CI {four_digits(peak['low'])} to {four_digits(peak['high'])}"
    return f"{four_digits(peak['difference'])} {unit} ({interval}), Cohen's d = {peak['cohens_d']:.2f}"
