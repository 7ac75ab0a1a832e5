"""Tables as spreadsheets save and open them: delimited text through the csv module, and .xlsx through openpyxl."""

import csv
import datetime
import io
import math
import re
import unicodedata
import warnings
import zipfile
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from shapeprior.errors import InputError
from shapeprior.io.damage import reading
from shapeprior.io.writing import whole_file

Lines = list[tuple[int, list[str]]]  # each line's number and cells

_WORKBOOKS = (".xlsx", ".xlsm")
_OTHER_WORKBOOKS = (".xls", ".xlsb", ".ods", ".numbers")
TABLE_EXTENSIONS = (".csv", ".tsv", ".txt", *_WORKBOOKS, *_OTHER_WORKBOOKS)
# SyntaxError is the base of the XML parsers' errors, and RuntimeError what zipfile raises on an unknown method.
_WORKBOOK_ERRORS = (
    zipfile.BadZipFile, zlib.error, EOFError, OSError, SyntaxError, RuntimeError, LookupError, ValueError, TypeError,
)  # fmt: skip
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")  # 1,234 and 1.234 read either way
_WITH_POINT = re.compile(r"[+-]?(?=\.?\d)(\d*|[1-9]\d{0,2}(,\d{3})+)(\.\d*)?([eE][+-]?\d+)?")
_WITH_COMMA = re.compile(r"[+-]?(?=,?\d)(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?([eE][+-]?\d+)?")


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
        if pattern.fullmatch(text) and math.isfinite(value := float(text.replace(thousands, "").replace(",", "."))):
            return value
        found = f'"{self[column]}"' if self[column] else "empty"
        raise InputError(f"{self.place}: {column} is {found}, and a number written like the column's others is needed.")


def column_key(name: str) -> str:
    return _tidy(name).lower()


def read_table(path: str | Path, *required: str) -> list[TableRow]:
    """Read the rows below a table's header.

    Parameters
    ----------
    path : path
        Delimited text in UTF-8, UTF-16 or Windows-1252, or an Excel workbook, whose first sheet is read.
    *required : str
        Columns that the table must have. The header is the first line that names them all.
    """
    path = Path(path)
    names = [column_key(name) for name in required]
    if path.suffix.lower() in _OTHER_WORKBOOKS:
        raise InputError(f"{path} is in a format that is not read. Save it as .xlsx or CSV.")
    delimiter, lines = ("", _read_workbook(path)) if path.suffix.lower() in _WORKBOOKS else _read_text(path, names)
    if not lines:
        raise InputError(f"{path} is empty.")
    header_line, titles = max(lines, key=lambda line: _header_rank(line, names))
    header = [title.lower() for title in titles]
    if missing := [name for name in names if name not in header]:
        raise InputError(
            f"{path} has no column {', '.join(missing)}. Its columns are: {', '.join(filter(None, header))}."
        )
    if repeated := [name for name in header if name and header.count(name) > 1]:
        raise InputError(f"{path} has two columns named {repeated[0]}. Rename or remove one.")

    rows = {}
    for line, cells in lines:
        # The header comes again where two exports were joined.
        if line > header_line and [cell.lower() for cell in cells] != header:
            if delimiter and any(cells[len(header) :]):
                raise InputError(
                    f'{path}, line {line} has more cells than the header. Quote text that holds a "{delimiter}".'
                )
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
        csv.writer(file).writerows(map(_as_text, row) for row in (header, *rows))


def _as_text(cell: object) -> object:
    # Where the list separator is a semicolon, a spreadsheet starts a new cell at each one, quoted or not.
    return re.sub(r"(^|[;\t\r\n])(?=[\s\"]*[=+\-@])", r"\1'", cell) if isinstance(cell, str) else cell


def _tidy(cell: str) -> str:
    cell = " ".join(unicodedata.normalize("NFC", cell).replace("\u200b", "").replace("\ufeff", "").split())
    if cell.startswith('="') and cell.endswith('"'):  # how exporters keep leading zeros
        return cell[2:-1]
    return re.sub(r"^'(?=[=+\-@])", "", cell)  # the quote that kept it from being a formula


def _read_text(path: Path, required: list[str]) -> tuple[str, Lines]:
    """The delimiter that gives the best header, and the lines as it splits them."""
    from bs4.dammit import UnicodeDammit

    with reading(path, "a table", (csv.Error,)):
        # A byte order mark decides, or else the first of these that fits. Nothing is guessed from the letters.
        text = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
        source = [*io.StringIO(text.replace("\0", ""), newline=None), "\n", "\n"]
        parsed = {mark: list(csv.reader(source, delimiter=mark, skipinitialspace=True)) for mark in ",;\t|"}
    lines = {mark: _without_blanks_and_comments(rows) for mark, rows in parsed.items()}
    delimiter = max(lines, key=lambda mark: max((_header_rank(line, required) for line in lines[mark]), default=()))
    if parsed[delimiter][-1]:  # an open quote has swallowed the empty lines that were added
        raise InputError(f"{path} has a quote that is never closed.")
    return delimiter, lines[delimiter]


def _read_workbook(path: Path) -> Lines:
    import openpyxl

    with reading(path, "an Excel workbook", _WORKBOOK_ERRORS), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of styles and extensions that it does not know
        sheet = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True).worksheets[0]
        sheet.reset_dimensions()  # some programs state them wrongly
        rows = [[(cell.value, cell.number_format) for cell in row] for row in sheet.iter_rows()]
    return _without_blanks_and_comments([[_as_shown(value, style or "") for value, style in row] for row in rows])


def _as_shown(value: Any, number_format: str) -> str:
    """A workbook's cell as text: 7 in the format "000" is 007, and a date is 2024-03-01. Decimals are not rounded."""
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        return f"{value:.15g}".zfill(len(number_format) if set(number_format) == {"0"} else 0)
    return "" if value is None else str(value)


def _without_blanks_and_comments(rows: list[list[str]]) -> Lines:
    lines = [(number, [_tidy(cell) for cell in cells]) for number, cells in enumerate(rows, 1)]
    return [(number, cells) for number, cells in lines if any(cells) and not cells[0].startswith(("# ", "sep="))]


def _header_rank(line: tuple[int, list[str]], required: list[str]) -> tuple[int, ...]:
    """Highest for the first line that names the required columns and, unlike a title, has several cells."""
    number, cells = line
    names = [cell.lower() for cell in cells if cell]
    return sum(name in names for name in required), len(names) > 1, -number, len(cells)


def _compact(text: str) -> str:
    """Without the spaces and apostrophes that group digits, and with a plain minus."""
    return re.sub(r"(?<=\d)[ '’](?=\d{3})", "", unicodedata.normalize("NFKC", text)).replace("\u2212", "-")


def _decimal_mark(column: list[str], delimiter: str) -> str:
    """What the column's numbers prove their decimal mark to be, or "" where they leave it open."""
    texts = [_compact(cell) for cell in column]
    if not delimiter and any("." in text for text in texts):  # a workbook's numbers were turned into text with a point
        return "."
    if any(_WITH_POINT.fullmatch(text) and not _WITH_COMMA.fullmatch(text) for text in texts):
        return "."
    if any(_WITH_COMMA.fullmatch(text) and not _WITH_POINT.fullmatch(text) for text in texts):
        return ","
    return "." if delimiter != ";" and not any("," in text for text in texts) else ""
