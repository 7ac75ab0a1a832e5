"""What a comparison of two groups found, and its report, surface and tables."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonDataModel import vtkPolyData

from shapeprior.analysis.correspondence import FittedCase
from shapeprior.analysis.design import Design
from shapeprior.analysis.statistics import LEVEL, Effects
from shapeprior.formatting import describe_point, four_digits
from shapeprior.geometry.mesh import Mesh
from shapeprior.geometry.surfaces import make_surface
from shapeprior.io.tables import write_table
from shapeprior.io.writing import write_surface
from shapeprior.reports.charts import groups_png
from shapeprior.reports.page import Page, new_page
from shapeprior.reports.surfaces import VIEWS, Panel, colours_of, surfaces_png

FILES = ("report.html", "difference.vtp", "tests.csv", "coefficients.csv", "points.csv")
EXPORTED_POINTS = 1000  # a thousand cases then still fit in a spreadsheet


@dataclass(frozen=True)
class Comparison:
    """Differences are the second of `design.groups` minus the first."""

    design: Design
    cases: tuple[str, ...]
    volume: Effects  # one entry, in ml
    shape: Effects  # one entry for each point of `mean`, in mm along its outward normal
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
        """For a difference anywhere on the surface."""
        return float(self.shape.p.min())

    def findings(self) -> list[str]:
        first, second = self.design.groups
        shape = f"Shape: no significant difference, corrected p = {self.shape_p:.4g}."
        if self.shape.significant.any():
            share, peak = np.average(self.shape.significant, weights=self.mean.areas), self.shape.peak
            shape = (
                f"Shape: differs on {100 * share:.3g} % of the surface, corrected p = {self.shape_p:.4g}; most at "
                f"{describe_point(self.mean.points[peak])}, by {_effect(self.shape, peak, 'mm')}."
            )
        return [f"Volume, {second} minus {first}: {_effect(self.volume, 0, 'ml')}, p = {self.volume_p:.4g}.", shape]


def _effect(effects: Effects, index: int, unit: str) -> str:
    difference, low, high = map(four_digits, _numbers(effects, index)[:3])
    return f"{difference} {unit} (95 % CI {low} to {high}), Cohen's d = {effects.effect_size[index]:.2f}"


def _numbers(effects: Effects, index: int) -> list[float]:
    difference, margin = effects.difference[index], effects.margin[index]
    values = (difference, difference - margin, difference + margin, effects.effect_size[index])
    return [float(value) for value in values]


def write_comparison(comparison: Comparison, shapes: list[FittedCase], aligned: np.ndarray, organ: str) -> None:
    report, surface, tests, coefficients, points = (comparison.report.with_name(name) for name in FILES)
    design = comparison.design
    write_surface(_coloured_surface(comparison), surface)
    write_table(
        tests,
        ["test", "group", "minus_group", "difference", "low", "high", "cohens_d", "p"],
        [
            ["volume_ml", *design.groups[::-1], *_numbers(comparison.volume, 0), comparison.volume_p],
            ["shape_mm", *design.groups[::-1], *_numbers(comparison.shape, comparison.shape.peak), comparison.shape_p],
        ],
    )
    modes = [f"mode_{mode + 1}" for mode in range(len(shapes[0].coefficients))]
    write_table(
        coefficients,
        ["case", "person", "group", "volume_ml", "fit_dice", "mirrored", *modes],
        (
            [*who, shape.volume_ml, shape.fit_dice, shape.mirrored, *shape.coefficients.tolist()]
            for *who, shape in zip(comparison.cases, design.person_of_case, design.group_of_case, shapes, strict=True)
        ),
    )
    exported = np.unique(comparison.mean.spread(EXPORTED_POINTS)).tolist()
    decimals = 5 - int(np.log10(np.abs(comparison.mean.points).max()))
    write_table(
        points,
        ["case", "point", "l", "p", "s", "aligned_l", "aligned_p", "aligned_s"],
        (
            [case, number, *position]
            for case, shape, moved in zip(comparison.cases, shapes, aligned, strict=True)
            for number, position in zip(
                exported, np.hstack([shape.points, moved])[exported].round(decimals).tolist(), strict=True
            )
        ),
    )

    first, second = design.groups
    with new_page(report, f"{second} against {first}: {organ}") as page:
        for warning in comparison.warnings:
            page.warning(warning)
        volume_finding, shape_finding = comparison.findings()
        page.heading("Volume")
        page.paragraph(volume_finding)
        _write_volumes(page, design, np.array([shape.volume_ml for shape in shapes]))
        page.heading("Shape")
        page.paragraph(shape_finding)
        _write_maps(page, comparison)
        page.heading("Method")
        page.paragraph(_method(comparison))


def _coloured_surface(comparison: Comparison) -> vtkPolyData:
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
    return surface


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
        surfaces_png([[Panel(comparison.mean, view, view, values) for view in VIEWS] for values in maps], "mm"),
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
