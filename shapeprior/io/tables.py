"""Tables as spreadsheets save and open them."""

from __future__ import annotations

import csv
import io
import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path

from shapeprior.errors import InputError
from shapeprior.io.writing import whole_file

_DELIMITERS = ",;\t|"
_FORMULA_STARTS = ("=", "+", "-", "@")
_QUOTED = re.compile(r'(?:^|[,;\t|]) *"[^"]*(?:""[^"]*)*"?', re.MULTILINE)
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")  # 1,234 and 1.234 read either way
_WITH_POINT = re.compile(r"[+-]?(\d*|[1-9]\d{0,2}(,\d{3})+)(\.\d*)?([eE][+-]?\d+)?")
_WITH_COMMA = re.compile(r"[+-]?(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?([eE][+-]?\d+)?")


class TableRow(dict[str, str]):
    """A row's text by its columns' lower-case names. Read numbers with `number`, which knows decimal commas."""

    def __init__(self, cells: dict[str, str], place: str, decimal_marks: dict[str, str]) -> None:
        super().__init__(cells)
        self.place = place  # such as "groups.csv, line 4"
        self._decimal_marks = decimal_marks

    def number(self, column: str) -> float:
        column = column_key(column)
        text, mark = _compact(self[column]), self._decimal_marks[column]
        if not mark and _GROUPED.fullmatch(text):
            raise InputError(
                f'{self.place}: {column} is "{self[column]}", which may have decimals or thousands. '
                "Write the column without thousands separators, with another number of decimals."
            )
        pattern, thousands = (_WITH_COMMA, ".") if mark == "," else (_WITH_POINT, ",")
        if pattern.fullmatch(text) and re.match(r"\D*\d", text.lower().partition("e")[0]):
            value = float(text.replace(thousands, "").replace(",", "."))
            if math.isfinite(value):
                return value
        found = f'"{self[column]}"' if self[column] else "empty"
        raise InputError(f"{self.place}: {column} is {found}, and a number written like the column's others is needed.")


def column_key(name: str) -> str:
    return _tidy(name).lower()


def read_table(path: str | Path, *required: str) -> list[TableRow]:
    """The rows below the header, which is the first line that names every required column."""
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise InputError(f'{path} is not UTF-8 text. Save it from the spreadsheet as "CSV UTF-8".') from error
    if any(quoted.endswith("\0") for quoted in re.findall(_QUOTED, text + "\0")):
        raise InputError(f"{path} has a quote that is never closed.")
    delimiter, header, body = _find_header(path, text, [column_key(name) for name in required])

    rows = {}
    for line, cells in body:
        if any(cells[len(header) :]):
            raise InputError(
                f'{path}, line {line} has more cells than the header. Quote text that holds a "{delimiter}".'
            )
        if [cell.lower() for cell in cells] != header:  # the header comes again where two exports were joined
            rows[line] = {name: cell for name, cell in zip(header, cells + [""] * len(header), strict=False) if name}
    if not rows:
        raise InputError(f"{path} has no rows below its header.")
    marks = {name: _decimal_mark([row[name] for row in rows.values()], delimiter) for name in header if name}
    return [TableRow(cells, f"{path}, line {line}", marks) for line, cells in rows.items()]


def write_table(path: str | Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a CSV file in which no text can run as a formula. None is an empty cell."""
    with (
        whole_file(path) as temporary,
        open(temporary, "w", newline="", encoding="utf-8-sig", errors="replace") as file,
    ):
        writer = csv.writer(file)
        writer.writerow(map(_as_text, header))
        writer.writerows(map(_as_text, row) for row in rows)


def _as_text(cell: object) -> object:
    if not isinstance(cell, str):
        return cell
    # Where the list separator is a semicolon, a spreadsheet starts a new cell at each one, quoted or not.
    return re.sub(r"(^|[;\t\r\n])(?=[\s\"]*[=+\-@])", r"\1'", cell)


def _tidy(cell: str) -> str:
    cell = " ".join(unicodedata.normalize("NFC", cell).replace("\u200b", "").replace("\ufeff", "").split())
    if cell.startswith('="') and cell.endswith('"'):  # how exporters keep leading zeros
        return cell[2:-1]
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(_FORMULA_STARTS) else cell


def _find_header(
    path: str | Path, text: str, required: list[str]
) -> tuple[str, list[str], list[tuple[int, list[str]]]]:
    tables = {delimiter: _split(text, delimiter) for delimiter in _DELIMITERS}
    candidates = [
        (sum(name in names for name in required), sum(map(bool, names)) > 1, -line, len(names), delimiter, names, index)
        for delimiter, lines in tables.items()
        for index, (line, cells) in enumerate(lines)
        for names in [[cell.lower() for cell in cells]]
    ]
    if not candidates:
        raise InputError(f"{path} is empty.")
    *_, delimiter, header, index = max(candidates, key=lambda candidate: candidate[:4])
    if missing := [name for name in required if name not in header]:
        raise InputError(
            f"{path} has no column {', '.join(missing)}. Its columns are: {', '.join(filter(None, header))}."
        )
    if repeated := [name for name in header if name and header.count(name) > 1]:
        raise InputError(f"{path} has two columns named {repeated[0]}. Rename or remove one.")
    return delimiter, header, tables[delimiter][index + 1 :]


def _split(text: str, delimiter: str) -> list[tuple[int, list[str]]]:
    """Each line's number and cells, without empty lines, comments and Excel's "sep=" line."""
    reader = csv.reader(io.StringIO(text.replace("\0", "")), delimiter=delimiter, skipinitialspace=True)
    try:
        lines = [(reader.line_num, [_tidy(cell) for cell in cells]) for cells in reader]
    except csv.Error:  # a cell of absurd length
        return []
    return [(line, cells) for line, cells in lines if any(cells) and not cells[0].startswith(("# ", "sep="))]


def _compact(text: str) -> str:
    """Without the spaces and apostrophes that group digits, and with a plain minus."""
    return re.sub(r"(?<=\d)[ '’](?=\d{3})", "", unicodedata.normalize("NFKC", text)).replace("\u2212", "-")


def _decimal_mark(column: list[str], delimiter: str) -> str:
    """What the column's numbers prove their decimal mark to be, or "" where they leave it open."""
    texts = [_compact(cell) for cell in column]
    for mark, pattern in ((".", _WITH_POINT), (",", _WITH_COMMA)):
        if any(
            pattern.fullmatch(text) and not (_WITH_POINT.fullmatch(text) and _WITH_COMMA.fullmatch(text))
            for text in texts
        ):
            return mark
    return "." if delimiter != ";" and not any("," in text for text in texts) else ""
