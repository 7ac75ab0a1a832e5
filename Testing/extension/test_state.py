"""The state object needs neither Qt nor a scene."""

import os
import shutil
from pathlib import Path

import pytest

from shapeprior.extension.panels.state import PanelState

FORMATS = Path(__file__).parents[1] / "model" / "formats"


def test_one_update_is_one_notification_after_all_its_fields_are_set():
    state, seen = PanelState(), []
    state.listen(lambda: seen.append((state.side, state.running)))
    state.update(side="left", running="Apply")
    assert seen == [("left", "Apply")]


def test_a_value_that_stays_the_same_tells_nobody():
    state, seen = PanelState(settings={"seed": 3}), []
    state.listen(lambda: seen.append(state.settings))
    state.update(settings={"seed": 3}, side=None)
    state.update(settings={"seed": 4})
    assert seen == [{"seed": 4}]


def test_a_listener_hears_only_the_fields_that_it_names():
    state, seen = PanelState(), []
    state.listen(lambda: seen.append(state.volume), "volume", "result")
    state.update(side="left")
    state.update(volume="scan", result="mask")
    state.update(volume="scan", side="right")
    assert seen == ["scan"]


@pytest.mark.parametrize("order", [1, -1])
def test_a_listener_may_update_and_the_others_end_with_the_last_value(order):
    state, seen = PanelState(), []
    for listener in [lambda: state.update(result=f"mask of {state.volume}"), lambda: seen.append(state.result)][
        ::order
    ]:
        state.listen(listener)
    state.update(volume="scan")
    assert seen[-1] == "mask of scan"


def test_a_misspelt_field_is_refused_and_nothing_changes():
    state = PanelState()
    with pytest.raises(AttributeError, match="volme"):
        state.update(side="left", volme="scan")
    assert state.side is None


def test_the_card_follows_the_model_file(tmp_path):
    state = PanelState()
    assert state.card is None
    assert state.model_obstacle.startswith("Choose a model file")
    state.update(model=tmp_path / "organ.spmodel")
    assert "neither a model file" in state.model_obstacle
    for seconds, kind in enumerate(("bean", "lobe")):
        shutil.copy(FORMATS / f"1-{kind}.spmodel", state.model)
        os.utime(state.model, (seconds, seconds))
        assert (state.card.name, state.model_obstacle) == (kind, "")


def test_a_side_counts_only_for_a_paired_organ():
    state = PanelState(model="hippocampus", side="left", settings={"seed": 3})
    assert state.segment_options == {"model": "hippocampus", "side": "left", "seed": 3}
    state.update(model="liver")
    assert state.segment_options == {"model": "liver", "side": None, "seed": 3}
