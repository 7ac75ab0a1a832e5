"""The report on a model."""

import numpy as np

from shapeprior.analysis.shape_space import Inspection, shape_mesh
from shapeprior.geometry.mesh import Mesh
from shapeprior.model.trained import TrainedModel
from shapeprior.reports.charts import mode_curves_png
from shapeprior.reports.page import Page, new_page
from shapeprior.reports.surface_views import VIEWS, SurfaceView, broadest_views, surfaces_png

MODES_SHOWN = 3
WORST_SHOWN = 5
_LEGEND = "mm outside the mean shape"


def write_inspection(inspection: Inspection, model: TrainedModel, shapes: list[Mesh], unseen: int) -> None:
    """`shapes` are the training shapes. `unseen` counts the other shapes on which generalisation was measured."""
    mean = shape_mesh(model)
    with new_page(inspection.report, f"Model: {model.card.name}") as page:
        page.facts(model.card.rows())
        _write_shapes(page, model, mean)
        _write_measures(page, inspection, unseen)
        _write_worst(page, model, mean, shapes)


def _write_shapes(page: Page, model: TrainedModel, mean: Mesh) -> None:
    page.heading("The mean shape")
    page.picture(surfaces_png([[SurfaceView(mean, view, view) for view in VIEWS]]), "The mean, from six sides.")
    page.heading("The first modes")
    rows = []
    for mode, share in enumerate(model.prior.variances[:MODES_SHOWN] / model.prior.total_variance):
        low, high = (shape_mesh(model, [0] * mode + [deviations]) for deviations in (-2, 2))
        columns = [
            (low, "-2 SD", mean.heights(low.points)),
            (mean, f"Mode {mode + 1} ({share:.0%})", None),
            (high, "+2 SD", mean.heights(high.points)),
        ]
        rows.append(
            [SurfaceView(mesh, view, title, mm) for view in broadest_views(mean) for mesh, title, mm in columns]
        )
    caption = f"Each row is a mode, with its share of the variance, seen {' and '.join(broadest_views(mean))}."
    page.picture(surfaces_png(rows, _LEGEND), caption)


def _write_measures(page: Page, inspection: Inspection, unseen: int) -> None:
    curves = {
        "Compactness (%)": inspection.compactness_percent,
        "Generalisation (mm)": inspection.generalisation_mm,
        "Specificity (mm)": inspection.specificity_mm,
    }
    page.heading("Compactness, generalisation and specificity")
    page.picture(mode_curves_png(curves), "Higher is better for compactness, and lower for the other two.")
    generalisation = (
        f"from {unseen} given shapes to the model's best fits."
        if unseen
        else "from a training shape to its rebuilding by the modes of the others. The file holds those shapes only as "
        "far as its modes go, so this is optimistic: give labels that the model has not seen to measure it on those."
    )
    page.paragraph(
        f"Compactness is the share of the variance that the modes hold. Specificity is the mean surface distance from "
        f"a random shape to the nearest training shape. Generalisation is the mean surface distance {generalisation}"
    )
    counts = sorted({*inspection.generalisation_mm, *inspection.specificity_mm})
    page.table(["Modes", *curves], [[count, *(curve.get(count) for curve in curves.values())] for count in counts])


def _write_worst(page: Page, model: TrainedModel, mean: Mesh, shapes: list[Mesh]) -> None:
    worst = np.argsort(model.training_dice, kind="stable")[:WORST_SHOWN].tolist()
    page.heading("The training shapes that fit worst")
    page.paragraph("A model holds no names, so shapes are numbered in the order of training. Check their labels.")
    page.table(
        ["Shape", "Dice of its rebuilding", "Distance from the mean (mm)"],
        [[number + 1, float(model.training_dice[number]), shapes[number].distance_to(mean)] for number in worst],
    )
    rows = [
        [
            SurfaceView(shapes[number], view, f"Shape {number + 1}", mean.heights(shapes[number].points))
            for number in worst
        ]
        for view in broadest_views(mean)
    ]
    page.picture(surfaces_png(rows, _LEGEND), "Those shapes, as the model rebuilds them.")
