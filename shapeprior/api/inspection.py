"""A report on a model: what it is, what its shapes look like, and how good its shape space is."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from shapeprior.analysis import shape_space
from shapeprior.analysis.shape_space import Curve
from shapeprior.api.model import Model, trained_of
from shapeprior.datasets.cases import find_cases
from shapeprior.datasets.cohort import sources_of
from shapeprior.errors import InputError
from shapeprior.geometry.mesh import Mesh
from shapeprior.io.labels import Label
from shapeprior.io.writing import check_output
from shapeprior.progress import Progress, Reporter
from shapeprior.reports.charts import mode_curves_png
from shapeprior.reports.page import Page, new_page
from shapeprior.reports.surfaces import VIEWS, Panel, broadest_views, surfaces_png

MODES_SHOWN = 3
WORST_SHOWN = 5
_HEIGHT = "mm outside the mean shape"


@dataclass(frozen=True)
class Inspection:
    """Each curve maps a number of modes to a value."""

    compactness_percent: Curve
    generalisation_mm: Curve
    specificity_mm: Curve
    report: Path


def inspect(
    model: Model | str | Path,
    out: str | Path,
    *,
    labels: Any = None,
    label: Label = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Inspection:
    """Write the report to the HTML file `out`. `labels`, which the model has not seen, measure its generalisation."""
    out, report = Path(out), Reporter(progress)
    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"The report is a web page, so {out} must end in .html.")
    unseen = () if labels is None else find_cases(labels, None, label).cases
    check_output(out, overwrite=overwrite, inputs=sources_of(unseen, model))
    opened = Model(trained_of(model))

    report(0, "Rebuilding the training shapes")
    shapes = [Mesh.of(opened.shape(coefficients)) for coefficients in opened.trained.prior.training_coefficients]
    if unseen:
        generalisation = shape_space.unseen_generalisation(
            opened, [case.mask for case in unseen], report.part(0.1, 0.5)
        )
    else:
        generalisation = shape_space.left_out_generalisation(opened, shapes, report.part(0.1, 0.5))
    specificity = shape_space.specificity(opened, shapes, report.part(0.5, 0.9))
    inspection = Inspection(shape_space.compactness(opened), generalisation, specificity, out)

    report(0.9, "Drawing")
    mean = Mesh.of(opened.shape())
    with new_page(out, f"Model: {opened.card.name}") as page:
        page.facts(opened.card.rows())
        _write_shapes(page, opened, mean)
        _write_measures(page, inspection, len(unseen))
        _write_worst(page, opened, mean, shapes)
    report(1, "Done")
    return inspection


def _write_shapes(page: Page, model: Model, mean: Mesh) -> None:
    page.heading("The mean shape")
    page.picture(surfaces_png([[Panel(mean, view, view) for view in VIEWS]]), "The mean, from six sides.")
    page.heading("The first modes")
    rows = []
    for mode, variance in enumerate(model.variances[:MODES_SHOWN]):
        ends = {steps: Mesh.of(model.shape([0] * mode + [steps])) for steps in (-2, 2)}
        row = []
        for view in broadest_views(mean):
            low, high = (Panel(end, view, f"{steps:+} SD", mean.heights(end.points)) for steps, end in ends.items())
            row += [low, Panel(mean, view, f"Mode {mode + 1} ({variance / model.total_variance:.0%})"), high]
        rows.append(row)
    page.picture(
        surfaces_png(rows, _HEIGHT),
        "Each row is a mode, with its share of the variance, seen {} and {}.".format(*broadest_views(mean)),
    )


def _write_measures(page: Page, inspection: Inspection, unseen: int) -> None:
    curves = {
        "Compactness (%)": inspection.compactness_percent,
        "Generalisation (mm)": inspection.generalisation_mm,
        "Specificity (mm)": inspection.specificity_mm,
    }
    page.heading("Compactness, generalisation and specificity")
    page.picture(
        mode_curves_png({title: (list(curve), list(curve.values())) for title, curve in curves.items()}),
        "Higher is better for compactness, and lower for the other two.",
    )
    generalisation = (
        f"from {unseen} given shapes to the model's best fits."
        if unseen
        else "from a training shape to its rebuilding by the modes of the others. The file holds those shapes only as "
        "far as its modes go, so this is optimistic: give --labels to measure it on shapes that the model has not seen."
    )
    page.paragraph(
        f"Compactness is the share of the variance that the modes hold. Specificity is the mean surface distance from "
        f"a random shape to the nearest training shape. Generalisation is the mean surface distance {generalisation}"
    )
    counts = sorted({*inspection.generalisation_mm, *inspection.specificity_mm})
    page.table(["Modes", *curves], [[count, *(curve.get(count) for curve in curves.values())] for count in counts])


def _write_worst(page: Page, model: Model, mean: Mesh, shapes: list[Mesh]) -> None:
    worst = np.argsort(model.trained.training_dice, kind="stable")[:WORST_SHOWN].tolist()
    page.heading("The training shapes that fit worst")
    page.paragraph("A model holds no names, so shapes are numbered in the order of training. Check their labels.")
    page.table(
        ["Shape", "Dice of its rebuilding", "Distance from the mean (mm)"],
        [
            [number + 1, float(model.trained.training_dice[number]), shapes[number].distance_to(mean)]
            for number in worst
        ],
    )
    rows = [
        [Panel(shapes[number], view, f"Shape {number + 1}", mean.heights(shapes[number].points)) for number in worst]
        for view in broadest_views(mean)
    ]
    page.picture(surfaces_png(rows, _HEIGHT), "Those shapes, as the model rebuilds them.")
