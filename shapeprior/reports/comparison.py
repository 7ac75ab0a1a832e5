"""The report, the surface and the tables of a comparison of two groups."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from vtkmodules.util.numpy_support import numpy_to_vtk

from shapeprior.analysis.comparison import Comparison
from shapeprior.analysis.correspondence import FittedCase
from shapeprior.analysis.design import Design
from shapeprior.analysis.statistics import LEVEL
from shapeprior.geometry.surfaces import make_surface
from shapeprior.io.tables import write_table
from shapeprior.io.writing import write_surface
from shapeprior.reports.charts import groups_png
from shapeprior.reports.page import Page, new_page
from shapeprior.reports.surface_views import VIEWS, SurfaceView, colours_of, surfaces_png

FILES = ("report.html", "difference.vtp", "tests.csv", "coefficients.csv", "points.csv")
EXPORTED_POINTS = 1000  # a thousand cases then still fit in a spreadsheet


def write_comparison(comparison: Comparison, shapes: list[FittedCase], aligned: np.ndarray, organ: str) -> None:
    report, surface, tests, coefficients, points = (comparison.report.with_name(name) for name in FILES)
    _write_surface(surface, comparison)
    _write_tests(tests, comparison)
    _write_coefficients(coefficients, comparison, shapes)
    _write_points(points, comparison, shapes, aligned)

    first, second = comparison.design.groups
    with new_page(report, f"{second} against {first}: {organ}") as page:
        for warning in comparison.warnings:
            page.warning(warning)
        volume_finding, shape_finding = comparison.findings()
        page.heading("Volume")
        page.paragraph(volume_finding)
        _write_volumes(page, comparison.design, np.array([shape.volume_ml for shape in shapes]))
        page.heading("Shape")
        page.paragraph(shape_finding)
        _write_maps(page, comparison)
        page.heading("Method")
        page.paragraph(_method(comparison))


def _write_tests(path: Path, comparison: Comparison) -> None:
    first, second = comparison.design.groups
    peaks = {"volume_ml": comparison.volume.at_peak(), "shape_mm": comparison.shape.at_peak()}
    write_table(
        path,
        ["test", "group", "minus_group", *peaks["volume_ml"]],
        [[test, second, first, *numbers.values()] for test, numbers in peaks.items()],
    )


def _write_coefficients(path: Path, comparison: Comparison, shapes: list[FittedCase]) -> None:
    columns: dict[str, Sequence[object]] = {
        "case": comparison.cases,
        "person": comparison.design.person_of_case,
        "group": comparison.design.group_of_case,
        "volume_ml": [shape.volume_ml for shape in shapes],
        "fit_dice": [shape.fit_dice for shape in shapes],
        "mirrored": [shape.mirrored for shape in shapes],
    }
    for mode, values in enumerate(np.transpose([shape.coefficients for shape in shapes]).tolist(), 1):
        columns[f"mode_{mode}"] = values
    write_table(path, list(columns), zip(*columns.values(), strict=True))


def _write_points(path: Path, comparison: Comparison, shapes: list[FittedCase], aligned: np.ndarray) -> None:
    exported = np.unique(comparison.mean.spread(EXPORTED_POINTS)).tolist()
    decimals = 5 - int(np.log10(np.abs(comparison.mean.points).max()))  # six digits, whatever the organ's size
    write_table(
        path,
        ["case", "point", "l", "p", "s", "aligned_l", "aligned_p", "aligned_s"],
        (
            [case, number, *position]
            for case, shape, moved in zip(comparison.cases, shapes, aligned, strict=True)
            for number, position in zip(
                exported, np.hstack([shape.points, moved])[exported].round(decimals).tolist(), strict=True
            )
        ),
    )


def _write_surface(path: Path, comparison: Comparison) -> None:
    surface, effects = make_surface(comparison.mean.points, comparison.mean.triangles), comparison.shape
    colours = colours_of(effects.difference, np.abs(effects.difference).max() or 1)
    arrays = {
        "difference_mm": effects.difference,
        "significant_difference_mm": np.where(comparison.shape.significant, effects.difference, 0),
        "cohens_d": effects.effect_size,
        "t": effects.t,
        "p_corrected": effects.p,
        "RGB": np.round(255 * colours).astype(np.uint8),
    }
    for name, values in arrays.items():
        array = numpy_to_vtk(values, deep=True)
        array.SetName(name)
        surface.GetPointData().AddArray(array)
    surface.GetPointData().SetActiveScalars("difference_mm")
    write_surface(surface, path)


def _write_volumes(page: Page, design: Design, volumes: np.ndarray) -> None:
    by_group = {group: design.person_means(volumes, group) for group in design.groups}
    page.table(
        ["Group", "People", "Cases", "Mean volume (ml)", "SD (ml)"],
        [
            [group, len(means), design.group_of_case.count(group), float(means.mean()), float(means.std(ddof=1))]
            for group, means in by_group.items()
        ],
    )
    page.picture(groups_png(by_group, "Volume (ml)"), "Each dot is a person, before any adjustment for covariates.")


def _write_maps(page: Page, comparison: Comparison) -> None:
    first, second = comparison.design.groups
    difference = comparison.shape.difference
    maps = (difference, np.where(comparison.shape.significant, difference, np.nan))
    page.picture(
        surfaces_png([[SurfaceView(comparison.mean, view, view, values) for view in VIEWS] for values in maps], "mm"),
        f"The mean surface: red where {second} lies outside {first}, blue where inside. "
        f"The lower row keeps only what is significant at a corrected p ≤ {LEVEL}.",
    )


def _method(comparison: Comparison) -> str:
    design = comparison.design
    unit = "each person's difference, whose sign was flipped" if design.paired else "each person's mean, permuted"
    return (
        f"{len(comparison.mean.points)} corresponding points were placed on each mask's surface and aligned, "
        f"{'keeping' if comparison.keep_size else 'removing'} size. The volume, and each point's height along the mean "
        f"surface's normal, went into a linear model with {', '.join(design.covariates) or 'no'} "
        f"{'as ' if design.covariates else ''}covariates. The unit is {unit} {comparison.permutations} times after "
        "Freedman and Lane, each time aligning the groups' means by least absolute distance. "
        "Shape's p-values are corrected for the whole surface by the largest |t|; volume is a test "
        "of its own. The interval at the peak is not corrected for having been chosen."
    )
