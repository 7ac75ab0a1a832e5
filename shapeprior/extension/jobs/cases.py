"""Handing training cases to the worker, and listing what became of each."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from shapeprior.errors import InputError, Wording, as_keyword
from shapeprior.extension.jobs.job import Steps, TaskCall
from shapeprior.extension.scene import Node, pairing, tables, volumes
from shapeprior.extension.scene.labels import Label, read_label

Sources = str | Path | Sequence[Node]

TABLE = "cases"


@dataclass(frozen=True)
class CaseRow:
    case: str
    scan: str = ""
    problem: str = ""  # why it cannot be used
    cut: bool = False
    remarks: Sequence[str] = ()

    @property
    def status(self) -> str:
        if self.problem:
            return f"Cannot be used: {self.problem}"
        use = "Shape and appearance" if self.scan else "Shape only"
        return ". ".join([use, *["Cut by the scan's edge"] * self.cut, *self.remarks])


@dataclass(frozen=True)
class CaseList:
    rows: tuple[CaseRow, ...]
    notes: tuple[str, ...] = ()

    @property
    def remarks(self) -> list[str]:
        return [*(f"Left out {row.case}: {row.problem}" for row in self.rows if row.problem), *self.notes]


def gather(labels: Sources, images: Sources | None, label: Label, wording: Wording | None) -> Steps:
    """Leave the usable cases in the worker, fill the table of cases, and return a CaseList."""
    yield TaskCall("release", message="Reading the cases")
    if isinstance(labels, str | Path):
        listed = yield from _gather_folder(labels, images, label)
    else:
        listed = yield from _gather_nodes(labels, images, label, wording or as_keyword)
    tables.fill_table(TABLE, ("Case", "Scan", "Use"), ((row.case, row.scan, row.status) for row in listed.rows))
    return listed


def _gather_folder(labels: str | Path, images: Sources | None, label: Label) -> Steps:
    if not isinstance(images, str | Path | None):
        raise InputError("Labels from a folder need their images in a folder too.")
    folders = {"labels": Path(labels).absolute(), "images": images and Path(images).absolute()}
    found = yield TaskCall("add_folder", {**folders, "label": label}, "Reading the cases")
    return CaseList(tuple(CaseRow(**row) for row in found["rows"]), tuple(found["notes"]))


def _gather_nodes(labels: Sequence[Node], images: Sources | None, label: Label, wording: Wording) -> Steps:
    if not all(volumes.is_a(node, "vtkMRMLStorableNode") for node in labels):
        raise InputError("The labels must be a folder, or a list of segmentations, label maps or models.")
    if isinstance(images, str | Path) or (images is not None and len(images) != len(labels)):
        raise InputError("Labels from the scene need one volume node or None each, or no list of images at all.")
    rows: list[CaseRow] = []
    for number, node in enumerate(labels, 1):
        name = (
            pairing.case_name(node)
            if all(row.case != pairing.case_name(node) for row in rows)
            else f"{node.GetName()} ({number})"
        )
        try:
            volume = pairing.scan_for(node) if images is None else images[number - 1]
            scan = None if volume is None else volumes.read_scan(volume)
            content, remaining = read_label(node, label)
            arguments = {"name": name, "content": content, "scan": scan and scan.voxels, "label": remaining}
            found = yield TaskCall("add_case", arguments, f"Reading case {number} of {len(labels)}", needs=labels)
            rows.append(CaseRow(name, scan.name if scan else "", **found))
        except InputError as error:
            rows.append(CaseRow(name, problem=error.worded(wording)))
    return CaseList(tuple(rows))
