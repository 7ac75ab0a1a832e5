"""An error's parts travel from the worker as data, and the panel and the console each word them."""

import numpy as np
import pytest
import SimpleITK as sitk

from Testing.slicer_host import MISSING

pytest.importorskip("qt", reason=MISSING)

from PySide6 import QtWidgets

from shapeprior import InputError
from shapeprior.extension.panels.action import CAPTIONS
from shapeprior.extension.scene.tables import find_table
from shapeprior.synthetic import make_case
from Testing.slicer_host import nodes, user


def test_the_panel_names_the_control_and_the_console_the_keyword(balls_panel, bean_model):
    volume = nodes.add_volume(make_case("bean", 1)[0])
    user.choose_model(balls_panel, bean_model)
    user.press(balls_panel.segment.near.place)
    user.click_in_view((900, 0, 0))
    rest = ": the point R 900.0 P 0.0 S 0.0 lies beyond the scan."

    assert user.run_and_fail(balls_panel.segment.apply) == '"Point near organ"' + rest
    with pytest.raises(InputError) as raised:
        balls_panel.logic.segment(volume, bean_model, near=(900, 0, 0)).wait()
    assert (str(raised.value), raised.value.parameter) == ("`near`" + rest, "near")


def test_a_file_name_that_looks_like_an_option_stays_as_it_is(balls_panel, tmp_path):
    (tmp_path / "old --label.nii").write_text("no image")
    train = balls_panel.train
    train.box.collapsed = False
    train.source.currentText, train.labels.currentPath = "Folders", str(tmp_path)
    assert "old --label.nii" in user.run_and_fail(train.check)


def test_a_case_that_cannot_be_used_is_explained_in_the_callers_words(balls_panel):
    array = np.zeros((20, 20, 20), np.uint8)
    array[2:6, 2:6, 2:6], array[12:18, 12:18, 12:18] = 1, 2
    label = nodes.add_volume(sitk.GetImageFromArray(array), "two of case 1 --label", "vtkMRMLLabelMapVolumeNode")
    balls_panel.train.box.collapsed = False
    user.press(balls_panel.train.all_button)

    user.run(balls_panel.train.check)

    (shown,) = nodes.table_rows(find_table("cases"))
    assert "The label of two of case 1 --label " in shown["Use"]
    assert 'with "Label"' in shown["Use"]
    (row,) = balls_panel.logic.check_cases([label]).wait().rows
    assert shown["Use"] == "Cannot be used: " + row.problem.replace("`label`", '"Label"')


def test_a_batchs_rows_say_when_an_option_has_no_control(balls_panel, bean_model, tmp_path):
    image = make_case("bean", 1)[0]
    (tmp_path / "scans").mkdir()
    sitk.WriteImage(sitk.JoinSeries([image, image]), tmp_path / "scans/two.nii")
    batch = balls_panel.batch
    batch.box.collapsed = False
    user.choose_model(balls_panel, bean_model)
    batch.images.currentPath, batch.out.currentPath = str(tmp_path / "scans"), str(tmp_path / "out")

    user.run(batch.run)

    (shown,) = nodes.table_rows(find_table("batch"))
    assert "Choose one with `series` (an option in Python, which this panel lacks), from 1 to 2" in shown["Message"]
    (row,) = balls_panel.logic.segment_many(tmp_path / "scans", tmp_path / "other", bean_model).wait().rows
    assert "Choose one with `series`, from 1 to 2" in row["message"]


def test_every_caption_is_that_of_a_control(balls_panel, liver_panel):
    shown = {
        widget.text().removesuffix(":")
        for panel in (balls_panel, liver_panel)
        for kind in (QtWidgets.QLabel, QtWidgets.QCheckBox)
        for widget in panel.parent.real.findChildren(kind)
    }
    assert set(CAPTIONS.by_parameter.values()) <= shown
