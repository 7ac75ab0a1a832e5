"""The public function that reports on a model."""

from pathlib import Path
from typing import Any

from shapeprior.analysis import shape_space
from shapeprior.api.model import Model, trained_of
from shapeprior.datasets.cases import find_cases
from shapeprior.datasets.cohort import sources_of
from shapeprior.errors import InputError
from shapeprior.io.labels import Label
from shapeprior.io.writing import check_output
from shapeprior.progress import Progress, Reporter
from shapeprior.reports.inspection import write_inspection


def inspect(
    model: Model | str | Path,
    out: str | Path,
    *,
    labels: Any = None,
    label: Label = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> shape_space.Inspection:
    """Write a report on a model: its card, its mean shape and modes, and how good its shape space is.

    Parameters
    ----------
    model : Model, str or Path
        A model, its file, or the name of a bundled model.
    out : str or Path
        The report, which ends in .html.
    labels : folder, or list of paths, SimpleITK.Image or vtkPolyData, optional
        Shapes that the model has not seen, to measure its generalisation on. Without them, each training shape is
        left out in turn, which is optimistic.
    label : int, str or list of them, optional
        The values or segment names that make up the organ in `labels`.
    overwrite : bool
        Whether an existing file may be replaced.
    progress : callable, optional
        Takes an `Update`. An exception raised in it cancels the work.

    Returns
    -------
    Inspection
        Compactness in percent, and generalisation and specificity in mm, by the number of modes.

    Raises
    ------
    InputError
        If the model or a label cannot be used, or the report cannot be written.
    """
    out, reporter = Path(out), Reporter(progress)
    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"The report is a web page, so {out} must end in .html.")
    trained = trained_of(model)
    unseen = () if labels is None else find_cases(labels, None, label).cases
    check_output(out, overwrite=overwrite, inputs=sources_of(unseen, model))

    reporter(0, "Rebuilding the training shapes")
    shapes = [shape_space.shape_mesh(trained, coefficients) for coefficients in trained.prior.training_coefficients]
    if unseen:
        masks = [case.mask for case in unseen]
        generalisation = shape_space.unseen_generalisation(trained, masks, reporter.part(0.1, 0.5))
    else:
        generalisation = shape_space.left_out_generalisation(trained, shapes, reporter.part(0.1, 0.5))
    specificity = shape_space.specificity(trained, shapes, reporter.part(0.5, 0.9))
    inspection = shape_space.Inspection(shape_space.compactness(trained), generalisation, specificity, out)

    reporter(0.9, "Drawing")
    write_inspection(inspection, trained, shapes, len(unseen))
    reporter(1, "Done")
    return inspection
