"""The public function that compares two groups."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from shapeprior.analysis.comparison import Comparison, compare_shapes, listed_cases
from shapeprior.analysis.correspondence import fit_case
from shapeprior.analysis.design import make_design
from shapeprior.api.model import Model, trained_of
from shapeprior.batch.ledger import Ledger
from shapeprior.batch.workers import Workers
from shapeprior.datasets.cases import find_cases
from shapeprior.datasets.cohort import CaseTable, sources_of
from shapeprior.errors import InputError, Parameter
from shapeprior.io.formats import MASK_OUTPUTS, extension, visible
from shapeprior.io.labels import Label
from shapeprior.io.writing import check_output
from shapeprior.progress import Progress, Reporter
from shapeprior.reports.comparison import FILES, write_comparison

FEWEST_PERMUTATIONS = 99  # with fewer, no p-value can be as low as 0.01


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
    """Test whether two groups differ in volume and in shape, and write a report, a surface and tables.

    Parameters
    ----------
    model : Model, str or Path
        A model, its file, or the name of a bundled model. It puts the masks' points into correspondence.
    labels : folder, or list of paths, SimpleITK.Image or vtkPolyData
        The masks or meshes, such as a folder that `segment_many` wrote.
    groups : str or Path
        A table with a row for each case.
    out : str or Path
        The folder to write into.
    group : str
        The table's column that holds the two groups.
    person : str, optional
        Its column of people. By default person, patient, subject or participant_id; with none, each case is a person.
    covariates : str or list of str
        Its columns to adjust for, of numbers or of categories.
    label : int, str or list of them, optional
        The values or segment names that make up the organ. By default, all but 0.
    keep_size : bool
        If false, the shapes are scaled to one size before they are compared.
    permutations : int
        At least 99.
    seed : int
        For the permutations.
    jobs, dask
        As for `segment_many`.
    overwrite : bool
        Whether existing files may be replaced.
    progress : callable, optional
        Takes an `Update`. An exception raised in it cancels the work.

    Returns
    -------
    Comparison
        Differences in volume are in ml, and those in shape in mm.

    Raises
    ------
    InputError
        If a mask or an argument cannot be used, the table allows no sound test, or an output cannot be written.
    """
    workers, reporter = Workers(jobs, dask), Reporter(progress)
    covariates = [covariates] if isinstance(covariates, str) else covariates
    for name, value, least in (("permutations", permutations, FEWEST_PERMUTATIONS), ("seed", seed, 0)):
        if value < least:
            raise InputError(Parameter(name), f" must be at least {least}, not {value}.")
    table = CaseTable.read(groups, group, *([person] if person else []), *covariates)
    trained = trained_of(model)

    reporter(0, "Reading the masks")
    if isinstance(labels, str | Path) and Ledger(Path(labels)).exists():  # a batch may hold a mesh beside each mask
        labels = [path for path in visible(Path(labels)) if extension(path) in MASK_OUTPUTS]
    found = find_cases(labels, None, label).cases
    for name in FILES:
        check_output(Path(out, name), overwrite=overwrite, inputs=sources_of(found, groups, model))
    table = table.matched(found)
    cases, warnings = listed_cases(found, table, trained.card.paired)
    names = [case.name for case in cases]
    design = make_design(table, names, group, person, covariates)

    shapes = workers.map(lambda case, _: fit_case(trained, case), cases, "masks fitted", reporter.part(0.05, 0.85))
    reporter(0.85, "Permuting")
    comparison, aligned = compare_shapes(
        trained,
        dict(zip(names, shapes, strict=True)),
        design,
        keep_size=keep_size,
        permutations=permutations,
        seed=seed,
        warnings=warnings,
        report_path=Path(out, FILES[0]),
    )
    reporter(0.92, "Writing")
    write_comparison(comparison, shapes, aligned, trained.card.name)
    reporter(1, "Done")
    return comparison
