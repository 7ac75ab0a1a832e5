"""A batch's table and contact sheet. The table's columns are the fields of `batch.row.Row`."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import astuple, fields

from shapeprior.batch.ledger import Ledger
from shapeprior.batch.row import Row
from shapeprior.formatting import four_digits
from shapeprior.io.tables import write_table
from shapeprior.reports.overlays import VIEWS
from shapeprior.reports.page import new_page

TABLE = "results.csv"
SHEET = "report.html"


def write_results(ledger: Ledger, latest: Mapping[str, Row], organ: str) -> None:
    """Describe the whole folder, so that running one case again keeps the others' rows."""
    rows = [row.for_saving() for _, row in sorted({**ledger.rows(), **latest}.items())]
    write_table(ledger.out / TABLE, [column.name for column in fields(Row)], map(astuple, rows))

    with new_page(ledger.out / SHEET, f"Segmentations: {organ}") as page:
        page.paragraph(f"{tally(rows)}.")
        if failures := [row for row in rows if not row.has_mask]:
            page.heading("Not segmented")
            # A message may quote a path or a header, which must not get into a page that is shared.
            page.warning(f"The reason for each is in {TABLE}.")
            page.table(["Case", "Status"], [[row.case, row.status] for row in failures])
        page.heading("Outlines, least certain first")
        page.paragraph(f"Quality is the model's own estimate of its Dice, and can miss an error. {VIEWS}")
        outlined = sorted((row for row in rows if row.has_mask), key=lambda row: (row.quality is None, row.quality))
        page.picture_grid((png, describe_row(row)) for row in outlined if (png := ledger.overlay(row.case)))


def describe_row(row: Row) -> str:
    volumes = {"left ": row.left_ml, "right ": row.right_ml}
    if row.side != "both":
        volumes = {f"{row.side} " if row.side else "": row.volume_ml}
    measured = ", ".join(f"{side}{four_digits(ml)} ml" for side, ml in volumes.items() if ml is not None)
    quality = "corrected by hand" if row.quality is None else f"quality {row.quality:.3f}"
    return f"{row.case}: {measured}{' (partial)' if row.partial else ''}, {quality}"


def tally(rows: Iterable[Row]) -> str:
    """Such as "198 done, 2 failed"."""
    return ", ".join(f"{count} {status}" for status, count in Counter(row.status for row in rows).most_common())
