"""Handing training cases to the worker, and listing what became of each."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from shapeprior.errors import InputError
from shapeprior.gui.jobs import Request, Steps
from shapeprior.scene.coordinates import Node
from shapeprior.scene.labels import Label, read_label
from shapeprior.scene.pairing import case_name, scan_for
from shapeprior.scene.tables import fill_table
from shapeprior.scene.volumes import is_a, read_scan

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
    def left_out(self) -> list[str]:
        return [f"Left out {row.case}: {row.problem}" for row in self.rows if row.problem]


def gather(labels: Sources, images: Sources | None, label: Label) -> Steps:
    """Leaves the usable cases in the worker, fills the table of cases and returns a CaseList."""
    yield Request("forget_cases", message="Reading the cases")
    if isinstance(labels, str | Path):
        if not isinstance(images, str | Path | None):
            raise InputError("Labels from a folder need their images in a folder too.")
        found = yield Request("add_folder", {"labels": labels, "images": images, "label": label}, "Reading the cases")
        listed = CaseList(tuple(CaseRow(**row) for row in found["rows"]), tuple(found["notes"]))
    else:
        if not all(is_a(node, "vtkMRMLStorableNode") for node in labels):
            raise InputError("The labels must be a folder, or a list of segmentations, label maps or models.")
        if isinstance(images, str | Path) or (images is not None and len(images) != len(labels)):
            raise InputError("Labels from the scene need one volume node or None each, or no list of images at all.")
        rows: list[CaseRow] = []
        for number in range(len(labels)):
            rows.append((yield from _gather_node(labels, images, number, label, {row.case for row in rows})))
        listed = CaseList(tuple(rows))
    fill_table(TABLE, ("Case", "Scan", "Use"), ((row.case, row.scan, row.status) for row in listed.rows))
    return listed


def _gather_node(
    labels: Sequence[Node], images: Sequence[Node] | None, number: int, label: Label, taken: set[str]
) -> Steps:
    node = labels[number]
    name = case_name(node) if case_name(node) not in taken else f"{node.GetName()} ({number + 1})"
    try:
        volume = scan_for(node) if images is None else images[number]
        scan = None if volume is None else read_scan(volume)
        content, remaining = read_label(node, label)
    except InputError as error:
        return CaseRow(name, problem=str(error))
    arguments = {"name": name, "content": content, "scan": scan and scan.voxels, "label": remaining}
    row = yield Request("add_case", arguments, f"Reading case {number + 1} of {len(labels)}", needs=labels)
    return CaseRow(name, scan.name if scan else "", **row)
