"""The points with which a user guides a segmentation, and the files that hold them."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path

from shapeprior.datasets.cohort import table_name
from shapeprior.errors import InputError
from shapeprior.formatting import list_some
from shapeprior.geometry.affines import swap_ras_lps
from shapeprior.geometry.points import GuidePoints, Point
from shapeprior.io.points import read_named_points
from shapeprior.io.tables import TABLE_EXTENSIONS, read_table

_KINDS = ("near", "inside", "outside")


def read_hints(paths: Sequence[str | Path], cases: Sequence[str], ras: bool) -> dict[str, GuidePoints]:
    """Read each case's points, in LPS mm.

    Parameters
    ----------
    paths : sequence of paths
        Tables with a column `case`, and Slicer point lists, which apply to every case.
    cases : sequence of str
        The names of the scans.
    ras : bool
        Whether a table's columns x, y and z are RAS.
    """
    hints = dict.fromkeys(cases, GuidePoints())
    for path in map(Path, paths):
        is_table = path.suffix.lower() in TABLE_EXTENSIONS
        found = _from_table(path, cases, ras) if is_table else dict.fromkeys(cases, _from_point_list(path))
        hints = {case: hints[case] + found[case] for case in cases}
    return hints


def _from_point_list(path: Path) -> GuidePoints:
    labels, points = read_named_points(path)
    list_kind = _kind_in(path.name) or ("near" if len(points) == 1 else None)
    kinds = [_kind_in(label) or list_kind for label in labels]
    if None in kinds:
        raise InputError(
            f"{path} holds several points and does not say what '{labels[kinds.index(None)]}' means. "
            "Put inside, outside or near in the name of each point, or of the file."
        )
    return _by_kind([(kind, tuple(point)) for kind, point in zip(kinds, points.tolist(), strict=True)], path)


def _from_table(path: Path, cases: Sequence[str], ras: bool) -> dict[str, GuidePoints]:
    rows = read_table(path, "case")
    axes = next((axes for axes in ("ras", "lps", "xyz") if set(axes) <= set(rows[0])), None)
    if axes is None:
        raise InputError(f"{path} needs the columns x, y and z, or r, a and s, or l, p and s.")
    points: dict[str, list[tuple[str | None, Point]]] = {}
    for row in rows:
        listed = points.setdefault(table_name(row["case"]), [])
        if not any(row[axis] for axis in axes):
            continue  # this case is to be searched for
        kind = _kind_in(row.get("kind") or "near")
        if kind is None:
            raise InputError(f"{row.place}: the kind is '{row['kind']}', and must be near, inside or outside.")
        point = [row.number(axis) for axis in axes]
        is_ras = axes == "ras" or (axes == "xyz" and ras)
        listed.append((kind, tuple(swap_ras_lps(point).tolist() if is_ras else point)))
    if not any(table_name(case) in points for case in cases):
        raise InputError(
            f"{path} names none of the scans. It lists {list_some(list(points))}; they are {list_some(cases)}."
        )
    if unlisted := [case for case in cases if table_name(case) not in points]:
        logging.getLogger(__name__).warning("%s has no point for %s.", path, list_some(unlisted))
    return {case: _by_kind(points.get(table_name(case), []), f"{path}, for {case},") for case in cases}


def _kind_in(name: str) -> str | None:
    found = re.search("|".join(_KINDS), name.lower())
    return found[0] if found else None


def _by_kind(points: list[tuple[str | None, Point]], source: object) -> GuidePoints:
    near, inside, outside = (tuple(point for kind, point in points if kind == wanted) for wanted in _KINDS)
    if len(near) > 1:
        raise InputError(f"{source} has {len(near)} points to search near. Keep one; others may be inside or outside.")
    return GuidePoints(near[0] if near else None, inside, outside)
