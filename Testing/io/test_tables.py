import csv
import datetime

import openpyxl
import pytest

from shapeprior import InputError
from shapeprior.io.tables import read_table, write_table

FORMS = [
    "case,volume\n007,1234.5\nÖz,0.25\n",
    "\ufeff Case ;VOLUME;;\r\n007;1.234,5;;\r\n;;;\r\nÖz ;0,25\r\n",
    "sep=;\ncase;volume\n007;1 234,5\nO\u0308z;2,5E-01",
    'My study, second visit\n\nvolume\tcase\n"1,234.5"\t="007"\nvolume\tcase\n.25\tÖz\n',
    '# a comment\r"case", "volume"\r"007", "1234,5"\r"Öz", "0,25"\r',
]


def table(tmp_path, text, encoding="utf-8"):
    (tmp_path / "a.csv").write_bytes(text.encode(encoding))
    return read_table(tmp_path / "a.csv", "Case")


@pytest.mark.parametrize("text", FORMS)
def test_forms_of_one_table(tmp_path, text):
    assert [(row["case"], row.number("Volume")) for row in table(tmp_path, text)] == [("007", 1234.5), ("Öz", 0.25)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("case,volume\n", "no rows"),
        ("name,volume\na,1", "no column case. Its columns are: name, volume"),
        ("case,volume,volume\na,1,2", "two columns named volume"),
        ("case,volume\na,1,5", "line 2 has more cells"),
        ('case,volume\na,"1\nb,2\n', "quote"),
        ('case,volume\na,"1,450"', 'line 2: volume is "1,450", which may have decimals or thousands'),
        ("case;volume\na;1.450\nb;980", "decimals or thousands"),
        ("case;volume\na;1.5\nb;2,5", 'line 3: volume is "2,5"'),
        ("case,volume\na,1\nb,", "line 3: volume is empty"),
        ("case,volume\na,nan", 'volume is "nan"'),
    ],
)
def test_a_doubtful_table_gets_a_message(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        [row.number("volume") for row in table(tmp_path, text)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("name", ["ü", "é", "ø", "Müller", "Søren", "Renée", "œ’€"])
def test_a_short_table_is_decoded_right(tmp_path, encoding, name):
    mark = "\ufeff" if encoding == "utf-16-be" else ""
    assert table(tmp_path, f"{mark}case\tage\r\n{name}\t3\r\n", encoding) == [{"case": name, "age": "3"}]


def test_a_workbook_reads_as_it_is_shown(tmp_path):
    book = openpyxl.Workbook()
    for row in (
        ["My study"],
        [],
        ["Case", "Volume", "Seen"],
        ["007", 1.234, datetime.date(2024, 3, 1)],
        [8, 0.1 + 0.2, datetime.datetime(2024, 3, 1, 9, 30)],
        [12.0, 1450, True],
        ["Öz", "2,5"],
    ):
        book.active.append(row)
    book.active["A5"].number_format = "000"
    book.save(tmp_path / "a.XLSX")
    *rows, last = read_table(tmp_path / "a.XLSX", "case")
    assert [(row["case"], row.number("volume"), row["seen"]) for row in rows] == [
        ("007", 1.234, "2024-03-01"),
        ("008", 0.3, "2024-03-01 09:30:00"),
        ("12", 1450, "TRUE"),
    ]
    with pytest.raises(InputError, match='line 7: volume is "2,5"'):
        last.number("volume")


def test_other_workbooks_are_told_how_to_save(tmp_path):
    with pytest.raises(InputError, match="Save it as .xlsx or CSV"):
        read_table(tmp_path / "a.xls")


def test_text_is_never_a_formula_and_numbers_stay_numbers(tmp_path):
    names = ["=1+1", "+1", "-a", "@a", " =a", "a;=1+1", 'a "b", c']
    write_table(tmp_path / "a.csv", ["case", "=volume", "note"], [(name, -1.5, None) for name in names])
    with open(tmp_path / "a.csv", encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["case", "'=volume", "note"]
    assert rows == [[name, "-1.5", ""] for name in ("'=1+1", "'+1", "'-a", "'@a", "' =a", "a;'=1+1", 'a "b", c')]
    assert [row["case"] for row in read_table(tmp_path / "a.csv")][:4] == names[:4]
