"""Tables as spreadsheets save and open them."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path

from shapeprior.imaging.writing import whole_file


def read_table(path: str | Path, *required: str) -> list[dict[str, str]]:
    """One dictionary per row, keyed by the lower-case column names."""
    with open(path, newline="", encoding="utf-8-sig") as file:
        return [{key.lower(): value for key, value in row.items()} for row in csv.DictReader(file)]


def write_table(path: str | Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with whole_file(path) as temporary, open(temporary, "w", newline="", encoding="utf-8-sig") as file:
        csv.writer(file).writerows([header, *rows])
