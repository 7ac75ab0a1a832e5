"""released_scene/ was saved by ShapePrior 0.1.0, and the numbers here are those that it showed. Never save it again.

It holds a synthetic bean under a transform, a result that was edited, a second result from three points, a reference,
and a choice in nearly every control of Medial Ball Shape Space.
"""

from pathlib import Path

import numpy as np
import pytest

from Testing.slicer_host import MISSING

pytest.importorskip("qt", reason=MISSING)

import slicer

from shapeprior.extension.panels import widget
from shapeprior.extension.scene import points, results
from shapeprior.extension.scene.tables import find_table
from Testing.slicer_host import nodes, user

SCENE = Path(__file__).with_name("released_scene") / "scene.mrml"


@pytest.mark.parametrize("panel_first", [True, False])
@pytest.mark.parametrize("order", [1, -1], ids=["sections in order", "sections reversed"])
def test_the_panel_shows_every_saved_choice(app, monkeypatch, panel_first, order):
    monkeypatch.setattr(widget, "SECTIONS", dict(list(widget.SECTIONS.items())[::order]))
    if panel_first:
        app.open_panel("MedialBallShapeSpace")
    nodes.open_scene(SCENE)
    panel = app.open_panel("MedialBallShapeSpace")
    app.run_for(0.05)

    state = panel.state
    names = [node.GetName() for node in (state.volume, state.near, state.inside, state.outside, state.result)]
    assert names == ["bean scan", "bean scan near", "bean scan inside", "bean scan outside", "bean scan bean_1"]
    assert state.segment_options == {
        "model": Path("bean.spmodel"),
        "side": None,
        "energy": "learned",
        "refine": True,
        "seed": 7,
    }
    assert state.cases == {"labels": Path("labels"), "images": Path("images"), "label": ["bean"]}
    assert state.training == {"name": "my bean", "effort": 0.25, "balls": 12, "paired": False}
    assert [node.GetName() for node in panel.train.nodes.checkedNodes()] == ["reference"]
    assert panel.score.reference.currentNode().GetName() == "reference"
    assert not panel.correct.automatic.checked
    assert panel.validate.folds.value == 3
    assert panel.score.label.text == "3"
    boxes = (panel.score.segment, panel.export.mask_format, panel.export.surface_format)
    assert [box.currentText for box in boxes] == ["bean", ".nii.gz", ".ply"]
    pickers = (
        panel.export.folder,
        panel.train.path,
        panel.batch.images,
        panel.batch.points,
        panel.batch.out,
        panel.validate.groups,
        panel.validate.out,
    )
    assert [picker.currentPath for picker in pickers] == [
        "exported",
        "next.spmodel",
        "scans",
        "points.csv",
        "batch",
        "people.csv",
        "validation",
    ]
    # Each control has saved itself by now, so a renamed key would be one more.
    assert len(panel.logic.getParameterNode().GetParameterNames()) == SCENE.read_text().count(" parameter")


def test_the_results_open_whole_and_work_goes_on(app, balls_panel, bean_model):
    nodes.open_scene(SCENE)
    logic, volume = balls_panel.logic, balls_panel.state.volume
    edited, untouched = results.results_of(volume)
    app.run_for(0.35)
    assert [list(row.values()) for row in nodes.table_rows(find_table("volumes"))] == [
        ["bean scan", "bean", "2.351", "0.93", ""],
        ["bean scan", "bean", "1.027", "", "edited"],
    ]
    assert nodes.table_rows(find_table("score"))[0]["bean scan: bean"] == "0.9460"
    assert nodes.table_rows(find_table("cases"))[0]["Case"] == "reference"
    for result in (edited, untouched):
        assert results.surfaces_of(result)[0].GetPolyData().GetNumberOfPoints() > 1000
        assert results.disagreements_of(result).GetName().endswith("places to check")
    for role, place in (
        ("near", (16.5, -29.5, 6.5)),
        ("inside", (11.5, -17.5, -1.5)),
        ("outside", (15.5, -41.5, 10.5)),
    ):
        np.testing.assert_allclose(
            slicer.util.arrayFromMarkupsControlPoints(points.find_point_list(volume, role)), [place]
        )
    assert logic.score(untouched, balls_panel.score.reference.currentNode(), "bean").wait()["dice"] == pytest.approx(
        0.9460455
    )

    user.choose_model(balls_panel, bean_model)
    assert user.run(balls_panel.segment.apply) is untouched
    mask = nodes.segment_array(untouched, volume)
    assert (mask[8, 13, 18], mask[20, 37, 14]) == (True, False)  # at the inside and the outside point
    assert nodes.segment_array(edited, volume).sum() == 1027
