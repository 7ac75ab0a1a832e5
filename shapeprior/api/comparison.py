"""Whether and where two groups differ, in volume and in shape."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from shapeprior.analysis.correspondence import FittedCase, align, describe
from shapeprior.analysis.design import make_design
from shapeprior.analysis.heights import Heights
from shapeprior.api.model import Model, trained_of
from shapeprior.batch.ledger import Ledger
from shapeprior.batch.workers import WORKER_DIED, Workers
from shapeprior.datasets.cases import Case, find_cases
from shapeprior.datasets.cohort import CaseTable, sources_of
from shapeprior.errors import InputError
from shapeprior.formatting import list_some
from shapeprior.geometry.mesh import Mesh
from shapeprior.io.formats import MASK_OUTPUTS, extension, visible
from shapeprior.io.labels import Label
from shapeprior.io.writing import check_output
from shapeprior.progress import Progress, Reporter
from shapeprior.reports.comparison import FILES, Comparison, write_comparison

FEWEST_PERMUTATIONS = 99
POOR_FIT_DICE = 0.75


def compare(
    model: Model | str | Path,
    labels: Any,
    groups: str | Path,
    out: str | Path,
    *,
    group: str = "group",
    person: str | None = None,
    covariates: str | Sequence[str] = (),
    label: Label = None,
    keep_size: bool = False,
    permutations: int = 9999,
    seed: int = 0,
    jobs: int = 1,
    dask: str | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Comparison:
    """Test the two groups of the table `groups`, and write the report, the surface and the tables into `out`.

    `group`, `person` and `covariates` name the table's columns. Shapes are scaled to one size unless `keep_size`.
    """
    out, workers, report = Path(out), Workers(jobs, dask), Reporter(progress)
    covariates = [covariates] if isinstance(covariates, str) else covariates
    if permutations < FEWEST_PERMUTATIONS:
        raise InputError(f"A test needs at least {FEWEST_PERMUTATIONS} permutations, not {permutations}.")
    table = CaseTable.read(groups, group, *([person] if person else []), *covariates)
    opened = Model(trained_of(model))
    report(0, "Reading the masks")
    found = find_cases(_without_surfaces(labels), None, label).cases
    table = table.matched(found)
    for name in FILES:
        check_output(out / name, overwrite=overwrite, inputs=sources_of(found, groups, model))
    cases, warnings = _listed_cases(found, table)
    if opened.card.paired:
        _check_one_side(cases)
    names = [case.name for case in cases]
    design = make_design(table, names, group, person, covariates)

    shapes = _describe_all(opened, cases, workers, report.part(0.05, 0.85))
    if poor := [name for name, shape in zip(names, shapes, strict=True) if shape.fit_dice < POOR_FIT_DICE]:
        warnings.append(f"The model fits these badly (Dice under {POOR_FIT_DICE}), so check them: {list_some(poor)}.")

    report(0.85, "Permuting")
    aligned, mean = align(shapes, Mesh.of(opened.shape()), keep_size)
    heights = Heights.of(aligned, mean, keep_size)
    volumes = np.array([[shape.volume_ml] for shape in shapes])
    comparison = Comparison(
        design,
        tuple(names),
        design.test(volumes, permutations, seed),
        design.test(heights.values, permutations, seed, heights.localised),
        mean,
        permutations,
        keep_size,
        tuple(warnings),
        out / FILES[0],
    )
    report(0.92, "Writing")
    write_comparison(comparison, shapes, aligned, opened.card.name)
    report(1, "Done")
    return comparison


def _without_surfaces(labels: Any) -> Any:
    """A batch's folder may hold each case twice, as a mask and as a mesh."""
    if isinstance(labels, str | Path) and Ledger(Path(labels)).exists():
        return [path for path in visible(Path(labels)) if extension(path) in MASK_OUTPUTS]
    return labels


def _listed_cases(found: Sequence[Case], table: CaseTable) -> tuple[list[Case], list[str]]:
    """The cases that have both a mask and a row, and warnings about the others."""
    cases = [case for case in found if case.name in table.rows]
    if not cases:
        raise InputError(
            f"{table.path} names none of the masks. It lists {list_some(list(table.rows), 3)}, "
            f"and the masks are {list_some([case.name for case in found], 3)}."
        )
    doubts = {
        "Left out, having no row in the table": [case.name for case in found if case.name not in table.rows],
        "Left out, having no mask": sorted(set(table.rows) - {case.name for case in cases}),
        "These touch the edge of their scans, so may be cut off": [case.name for case in cases if case.cut],
    }
    return cases, [f"{doubt}: {list_some(names)}." for doubt, names in doubts.items() if names]


def _check_one_side(cases: Sequence[Case]) -> None:
    for case in cases:
        if sitk.GetArrayFromImage(sitk.ConnectedComponent(case.mask, True)).max() > 1:
            raise InputError(
                f"The mask {case.name} has two pieces, as if it held both sides. Compare one side at a time: "
                f"in the table, name its mask for that side, such as {case.name}_left."
            )


def _describe_all(model: Model, cases: list[Case], workers: Workers, report: Reporter) -> list[FittedCase]:
    shapes = {}
    with workers.run(partial(describe, model), cases) as answers:
        for case, shape in answers:
            if shape is None:
                raise InputError(f"{case.name} could not be fitted: {WORKER_DIED}.")
            shapes[case.name] = shape
            report(len(shapes) / len(cases), f"Fitted {len(shapes)} of {len(cases)} masks")
    return [shapes[case.name] for case in cases]
