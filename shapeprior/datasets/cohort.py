"""A table with a row for each case, and who the people behind the cases are."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from shapeprior.datasets.cases import Case
from shapeprior.errors import InputError, Parameter
from shapeprior.formatting import list_some
from shapeprior.io.formats import stem
from shapeprior.io.tables import TableRow, column_key, read_table

PERSON_COLUMNS = ("person", "patient", "subject", "participant_id")


@dataclass(frozen=True)
class CaseTable:
    path: str | Path
    rows: dict[str, TableRow]  # by case

    @classmethod
    def read(cls, path: str | Path, *required: str) -> "CaseTable":
        """Cases are named in the column `case`, or else in the first, with or without their files' extensions."""
        rows: dict[str, TableRow] = {}
        for row in read_table(path, *required):
            case = table_name(row["case"] if "case" in row else next(iter(row.values())))
            if case in rows:
                raise InputError(f"{path} has two rows for the case '{case}'. Its column 'case' must name each once.")
            rows[case] = row
        return cls(path, rows)

    def matched(self, cases: Sequence[Case]) -> "CaseTable":
        """The table under the cases' own names, where it calls them by their label's or their image's file."""
        rows = dict(self.rows)
        for case in cases:
            aliases = (table_name(alias) for alias in (case.name, *sources_of([case])))
            if alias := next((alias for alias in aliases if alias in rows), None):
                rows[case.name] = rows.pop(alias)
        return CaseTable(self.path, rows)

    def first_of(self, columns: Sequence[str]) -> str | None:
        return next((column for column in columns if column in next(iter(self.rows.values()))), None)

    def column(self, name: str, cases: Sequence[str]) -> list[str]:
        values = [self.rows[case][column_key(name)] if case in self.rows else "" for case in cases]
        if missing := [case for case, value in zip(cases, values, strict=True) if not value]:
            raise InputError(f"{self.path} gives no '{name}' for {list_some(missing)}.")
        return values


def table_name(case: str | Path) -> str:
    """A case or its file as a table calls it. macOS stores a file name's accents apart, and spreadsheets do not."""
    return unicodedata.normalize("NFC", stem(case))


def people_of(cases: Sequence[Case], groups: str | Path | None, person: str | None) -> tuple[list[str], str]:
    """The person behind each case, for splitting into folds, and a line that tells the user how they were found."""
    names = [case.name for case in cases]
    if groups is None:
        if person is not None:
            raise InputError(Parameter("person"), " names a column of the table given with ", Parameter("groups"), ".")
        return names, "Each case counts as another person. If some share one, give a table of cases and people."
    table = CaseTable.read(groups, *([person] if person else [])).matched(cases)
    column = person or table.first_of((*PERSON_COLUMNS, "group"))
    if column is None:
        raise InputError(
            f"{groups} has no column called person or patient. Name the one to split by with ", Parameter("person"), "."
        )
    people = table.column(column, names)
    return people, f"The column '{column}' puts the {len(names)} cases under {len(set(people))} people."


def sources_of(cases: Sequence[Case], *others: Any) -> list[str | Path]:
    """The paths that a study reads, and so must never write."""
    sources = [*others, *(source for case in cases for source in (case.label_source, case.image_source))]
    return [source for source in sources if isinstance(source, str | Path)]
