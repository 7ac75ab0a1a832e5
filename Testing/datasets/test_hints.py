import json

import openpyxl
import pytest

from shapeprior import InputError
from shapeprior.datasets.hints import read_hints
from shapeprior.geometry.points import GuidePoints


def point_list(path, *labels):
    points = [{"label": label, "position": [number, 2, 3]} for number, label in enumerate(labels)]
    path.write_text(json.dumps({"markups": [{"coordinateSystem": "LPS", "controlPoints": points}]}))
    return path


@pytest.mark.parametrize(
    ("name", "labels", "expected"),
    [
        ("F", ["F-1"], GuidePoints(near=(0, 2, 3))),
        ("Outside", ["F-1"], GuidePoints(outside=((0, 2, 3),))),
        ("F", ["near", "Inside-1", "Outside-1"], GuidePoints((0, 2, 3), ((1, 2, 3),), ((2, 2, 3),))),
    ],
)
def test_names_say_what_a_lists_points_mean_and_ras_does_not_touch_them(tmp_path, name, labels, expected):
    assert read_hints([point_list(tmp_path / f"{name}.mrk.json", *labels)], ["a"], ras=True) == {"a": expected}


def test_several_unnamed_points_are_not_guessed_at(tmp_path):
    with pytest.raises(InputError, match="'F-1' means"):
        read_hints([point_list(tmp_path / "F.mrk.json", "F-1", "F-2")], ["a"], ras=False)


@pytest.mark.parametrize(
    ("axes", "ras", "sign"), [("x;y;z", False, 1), ("x;y;z", True, -1), ("R;A;S", False, -1), ("l;p;s", True, 1)]
)
def test_a_table_gives_each_case_its_point(tmp_path, caplog, axes, ras, sign):
    (tmp_path / "p.csv").write_text(f"Case;{axes}\na.nii.gz;-1,5;2;3\nb;;;\n")
    hints = read_hints([tmp_path / "p.csv"], ["a", "b", "c"], ras)
    assert hints == {"a": GuidePoints((-1.5 * sign, 2 * sign, 3)), "b": GuidePoints(), "c": GuidePoints()}
    assert "no point for c." in caplog.text


def test_points_in_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["case", "r", "a", "s"])
    book.active.append([7, -1.125, 2, 3])
    book.save(tmp_path / "p.xlsx")
    assert read_hints([tmp_path / "p.xlsx"], ["7"], ras=False) == {"7": GuidePoints((1.125, -2, 3))}


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("case,x,y\na,1,2", "columns x, y and z"),
        ("case,x,y,z\nb,1,2,3", "names none"),
        ("case,x,y,z\na,1,,3", "y is empty"),
        ("case,x,y,z\na,1,2,3\na,4,5,6", "2 points"),
        ("case,x,y,z,kind\na,1,2,3,edge", "'edge'"),
    ],
)
def test_an_unclear_table_is_refused(tmp_path, table, message):
    (tmp_path / "p.csv").write_text(table)
    with pytest.raises(InputError, match=message):
        read_hints([tmp_path / "p.csv"], ["a"], ras=False)
