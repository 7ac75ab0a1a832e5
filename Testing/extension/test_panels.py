import csv
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk

from Testing.slicer_host import MISSING

pytest.importorskip("qt", reason=MISSING)

import qt
import SampleData
import slicer
from PySide6 import QtWidgets

import shapeprior
from shapeprior.extension.scene.tables import find_table
from shapeprior.geometry.surfaces import points_of
from shapeprior.synthetic import make_case
from Testing.extension.test_reading_nodes import oblique_image
from Testing.extension.test_results import add_result, box
from Testing.slicer_host import nodes, user

MODULES = ["LiverLevelSet", "MedialBallShapeSpace"]


def open_all(panel):
    for section in panel.sections:
        section.box.collapsed = False


def write_cases(folder, kind, seeds):
    for part in ("images", "labels"):
        (folder / part).mkdir()
    for seed in seeds:
        for part, image in zip(("images", "labels"), make_case(kind, seed), strict=True):
            sitk.WriteImage(image, folder / part / f"case{seed}.nii.gz")


def test_the_host_rejects_what_pythonqt_would():
    selector = slicer.qMRMLNodeComboBox()
    for mistake, error in (
        (lambda: qt.QLabel("a").text(), TypeError),
        (lambda: selector.setNodeTypes([]), AttributeError),
        (lambda: selector.connect("currentNodeChanged()", print), AttributeError),
        (lambda: setattr(selector, "mine", 1), AttributeError),
        (lambda: setattr(qt.QComboBox(), "count", 1), AttributeError),
        (lambda: setattr(qt.QLabel(), "text", Path()), TypeError),
    ):
        with pytest.raises(error):
            mistake()


@pytest.mark.slow
@pytest.mark.parametrize("name", MODULES)
def test_the_self_test_passes(app, name):
    getattr(app.modules[name].source, f"{name}Test")().runTest()


@pytest.mark.parametrize("name", MODULES)
def test_every_control_has_a_tooltip_and_a_disabled_button_says_why(app, name):
    panel = app.open_panel(name)
    assert [section.title for section in panel.sections if not section.box.collapsed] == ["Segment", "Result"]
    assert panel.segment.apply.reason.text == "Load a scan first."
    open_all(panel)
    for section in panel.sections:
        for action in section.actions:
            assert action.button.enabled != action.reason.visible
    for kind in (QtWidgets.QPushButton, QtWidgets.QCheckBox, QtWidgets.QComboBox, QtWidgets.QAbstractSpinBox):
        for control in panel.parent.real.findChildren(kind):
            assert control.toolTip() or control.parent().toolTip()


@pytest.mark.slow
def test_a_whole_job_from_sample_data_to_export(app, dialogs, balls_panel, tmp_path):
    panel, folder = balls_panel, tmp_path / "結果 ñ"
    open_all(panel)
    sources = SampleData.SampleDataLogic.sampleDataSourcesByCategory("ShapePrior")
    assert [Path(source.thumbnailFileName).is_file() for source in sources] == [True, True]
    samples = sources[1].customDownloader(sources[1])
    for label in samples.labels[4:]:
        slicer.mrmlScene.RemoveNode(label)
    slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode", "forgotten")
    app.open_panel("MedialBallShapeSpace")
    assert panel.segment.volume.currentNode() is samples.scan

    user.press(panel.train.all_button)
    panel.train.name.text, panel.train.effort.value, panel.train.size.value = "<b>bean</b>", 0.05, 12
    panel.train.path.currentPath = str(folder / "bean")
    user.run(panel.train.learn)
    uses = [(row["Scan"], row["Use"]) for row in nodes.table_rows(find_table("cases"))]
    assert uses[:4] == [(f"bean {number}", "Shape and appearance") for number in range(1, 5)]
    assert uses[4:] == [("", "Cannot be used: forgotten has no segments.")]
    assert "Left out forgotten" in panel.train.learn.message.label.text
    assert panel.state.model == folder / "bean.spmodel"
    assert "&lt;b&gt;bean" in panel.segment.card_text.text

    result = user.run(panel.segment.apply)
    found = nodes.segment_array(result, samples.scan)
    assert np.abs(nodes.slice_centre() - nodes.world_positions(samples.scan, found).mean(axis=0)).max() < 4
    assert panel.result.table.widget.visible

    panel.score.reference.setCurrentNode(samples.reference)
    measures = user.run(panel.score.measure)
    truth = nodes.segment_array(samples.reference, samples.scan)
    assert measures["dice"] == pytest.approx(2 * (found & truth).sum() / (found.sum() + truth.sum()))
    assert measures["dice"] > 0.8
    assert nodes.table_rows(find_table("score"))[0] == {
        "Measure": "Dice",
        "new scan: <b>bean</b>": f"{measures['dice']:.4f}",
    }

    user.press(panel.result.edit_button)
    assert (app.selected_module, app.segment_editor.segmentation) == ("SegmentEditor", result)
    assert app.segment_editor.source is samples.scan
    found[: len(found) // 2] = False
    nodes.paint(result, samples.scan, found)

    app.open_panel("MedialBallShapeSpace")
    panel.export.folder.currentPath = str(folder)
    mask, surface, report = user.run(panel.export.save)
    exported = nodes.load_segmentation(mask)
    np.testing.assert_array_equal(nodes.segment_array(exported, samples.scan), found)
    assert exported.GetSegmentation().GetNthSegment(0).GetName() == "<b>bean</b>"
    assert surface.stat().st_size > 1000
    assert all(text in report.read_text("utf-8") for text in ("edited", f"{found.sum() / 1000:.3f}"[:4], "image/png"))

    report.write_text("mine")
    dialogs.answers.append(False)
    user.press(panel.export.save.button)
    assert not panel.export.save.is_running
    assert report.read_text() == "mine"
    assert user.run(panel.segment.apply) is not result
    assert "edited is kept" in panel.segment.apply.message.label.text


@pytest.mark.parametrize("kind", ["bean", "lobe"])
def test_sliders_show_the_models_shapes(app, balls_panel, request, kind):
    path = request.getfixturevalue(f"{kind}_model")
    model, explore, before = shapeprior.load_model(path), balls_panel.explore, nodes.scene_names()
    explore.box.collapsed = False
    user.choose_model(balls_panel, path)
    layout = slicer.app.layoutManager().layout
    view = user.run(explore.open)
    assert sum(slider.visible for slider in explore.modes) == len(model.variances)
    assert explore.shrink.visible == (kind == "bean")
    plotted = slicer.util.arrayFromTableColumn(view.chart.GetPlotSeriesNode().GetTableNode(), "Each mode")
    np.testing.assert_allclose(plotted, 100 * model.variances / model.total_variance, rtol=1e-5)

    for value in np.linspace(0, 2, 21):  # a drag that is faster than the worker
        explore.modes[0].value = float(value)
    explore.modes[1].value, explore.shrink.value = -1.0, 0.7
    app.run_until(lambda: explore.update_job.done)

    expected = model.shape([2, -1], 0.7 if kind == "bean" else None)
    np.testing.assert_allclose(points_of(view.surface.GetPolyData()), points_of(expected) * (-1, -1, 1), atol=1e-4)
    if kind == "bean":
        balls = model.balls([2, -1])
        assert nodes.world_box(view.balls)[0, 1] == pytest.approx((balls[:, 3] - balls[:, 0]).max(), abs=0.2)
    user.press(explore.close_button)
    assert (nodes.scene_names(), slicer.app.layoutManager().layout) == (before, layout)


def test_a_job_takes_the_model_path_that_the_picker_has_not_reported(balls_panel, bean_model, lobe_model):
    explore, picker = balls_panel.explore, balls_panel.segment.model_file
    explore.box.collapsed = False
    user.choose_model(balls_panel, f'"{bean_model}"')
    picker.currentPath = f'"{lobe_model}"'
    assert Path(user.run(explore.open).model) == lobe_model

    picker.currentPath = ""
    user.press(explore.open.button)
    assert not explore.open.is_running
    assert explore.open.reason.text.startswith("Choose a model file")


def test_the_panel_lists_the_places_to_check_and_jumps_to_them(app, liver_panel):
    places = [{"position": (n, 20.0, 30.0), "volume_ml": 1 / n, "image_says": "outside"} for n in (1, 4)]
    add_result(nodes.add_volume(oblique_image()), places=places, organ=box())
    listed = liver_panel.result.places
    app.run_until(lambda: listed.count == 2, 5)
    listed.currentIndex = 1
    assert listed.currentText == "2) 0.25 ml: the image says outside"
    user.press(liver_panel.result.jump_button)
    np.testing.assert_allclose(nodes.slice_centre(), (-4, -20, 30), atol=1e-4)


def test_choices_are_saved_with_the_scene_and_reset_when_it_closes(app, liver_panel, tmp_path):
    image, mask = make_case("bean", 1)
    panel = liver_panel
    nodes.add_volume(image, "first")
    second = nodes.add_volume(image, "second")
    slicer.util.setSliceViewerLayers(background=nodes.add_volume(image, "shown"))
    app.run_until(lambda: panel.segment.volume.currentNode().GetName() == "shown", 5)
    labels = nodes.add_segmentation(second, one=sitk.GetArrayFromImage(mask), two=sitk.GetArrayFromImage(mask))
    panel.segment.volume.setCurrentNode(second)
    user.press(panel.segment.near.place)
    user.click_in_view((1, 2, 3))
    user.choose_model(panel, tmp_path / 'мо"дель&.spmodel')
    panel.settings.energy.currentText, panel.settings.refine.checked, panel.settings.seed.value = "Edge", False, 7
    panel.score.reference.setCurrentNode(labels)
    panel.score.segment.currentText = "two"
    panel.train.nodes.check(labels)

    nodes.save_and_reload(tmp_path)

    for reopened in (False, True):
        if reopened:
            app.modules["LiverLevelSet"].close_panel()
            panel = app.open_panel("LiverLevelSet")
        assert panel.segment.volume.currentNode().GetName() == "second"
        assert panel.segment.near.node.GetNthControlPointPosition(0) == pytest.approx((1, 2, 3))
        assert panel.state.model == tmp_path / 'мо"дель&.spmodel'
        assert panel.state.settings == {"energy": "edge", "refine": False, "seed": 7}
        assert panel.score.segment.currentText == "two"
        assert [node.GetName() for node in panel.train.nodes.checkedNodes()] == ["labels"]
    assert "neither a model file" in panel.segment.apply.reason.text

    slicer.mrmlScene.Clear(0)
    assert panel.state.settings == {"energy": None, "refine": True, "seed": 0}
    assert panel.segment.apply.reason.text == "Load a scan first."


@pytest.mark.slow
def test_a_batch_goes_on_past_a_bad_scan_and_resumes(app, liver_panel, bean_model, tmp_path):
    write_cases(tmp_path, "bean", (60, 61))
    (tmp_path / "images/broken.nii.gz").write_text("no image")
    batch = liver_panel.batch
    batch.box.collapsed = False
    user.choose_model(liver_panel, bean_model)
    batch.images.currentPath, batch.out.currentPath = str(tmp_path / "images"), str(tmp_path / "out")

    user.run(batch.run)

    rows = nodes.table_rows(find_table("batch"))
    assert [row["Status"] for row in rows] == ["failed", "done", "done"]
    assert shapeprior.score(tmp_path / "out/case60.nii.gz", tmp_path / "labels/case60.nii.gz").dice > 0.85
    assert user.run(batch.run).skipped == 2
    user.press(batch.report_button)
    assert app.opened_files[-1] == tmp_path / "out/report.html"


@pytest.mark.slow
def test_validation_takes_the_cases_under_train(liver_panel, tmp_path):
    write_cases(tmp_path, "bean", range(6))
    (tmp_path / "people.csv").write_text("case,person\n" + "".join(f"case{n},p{n // 3}\n" for n in range(6)))
    train, validate = liver_panel.train, liver_panel.validate
    open_all(liver_panel)
    train.source.currentText, train.labels.currentPath = "Folders", f'"{tmp_path / "labels"}"'
    user.run(train.check)
    assert train.check.message.label.text.startswith("6 of 6 cases can be used, 0 of them with a scan.")
    validate.folds.value = 2
    validate.groups.currentPath, validate.out.currentPath = str(tmp_path / "people.csv"), str(tmp_path / "out")

    user.run(validate.run)

    with open(tmp_path / "out/cases.csv", encoding="utf-8-sig") as file:
        cases = list(csv.DictReader(file))
    assert len({(case["person"], case["fold"]) for case in cases}) == 2
    shown = nodes.table_rows(find_table("validation"))[0]
    assert float(shown["Mean"]) == pytest.approx(np.mean([float(case["dice"]) for case in cases]), abs=1e-3)
    assert 'use "Replace earlier results"' in user.run_and_fail(validate.run)


@pytest.mark.slow
def test_label_maps_and_models_train_too(liver_panel, tmp_path):
    labels = []
    for seed in range(3):
        mask = make_case("bean", seed)[1]
        labels.append(nodes.add_volume(mask * 5, f"map {seed}", "vtkMRMLLabelMapVolumeNode"))
    surface = nodes.add_segmentation(labels[0], organ=sitk.GetArrayFromImage(make_case("bean", 3)[1]))
    surface.CreateClosedSurfaceRepresentation()
    segment_id = surface.GetSegmentation().GetNthSegmentID(0)
    labels.append(slicer.modules.models.logic().AddModel(surface.GetClosedSurfaceInternalRepresentation(segment_id)))
    labels.append(nodes.add_volume(mask * 2, "other value", "vtkMRMLLabelMapVolumeNode"))
    logic = liver_panel.logic

    trained = logic.train(labels, tmp_path / "shapes.spmodel", label=5).wait()

    assert [bool(row.problem) for row in trained.cases.rows] == [False] * 4 + [True]
    assert "other value" in trained.cases.rows[-1].problem
    assert (logic.card(trained.path).shapes, logic.card(trained.path).scans) == (4, 0)
    with pytest.raises(shapeprior.InputError, match="already exists"):
        logic.train(labels, trained.path, label=5).wait()


def test_a_scan_that_is_shown_some_time_after_it_was_added_is_chosen(app, liver_panel):
    for seed in (1, 2):
        volume = nodes.add_volume(make_case("bean", seed)[0])
        app.run_for(0.05)
        slicer.util.setSliceViewerLayers(background=volume)
        app.run_for(0.05)
        assert liver_panel.segment.volume.currentNode() is volume
