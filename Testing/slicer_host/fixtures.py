"""The fixtures of Testing/extension."""

from unittest import mock

import pytest
import slicer

from Testing.slicer_host import application, strict
from Testing.slicer_host.ctk_widgets import MessageBox

application.start()  # on import, since the tests' own imports need `qt`


@pytest.fixture(autouse=True)
def app():
    """The application, with an empty scene and no panel. An exception in any slot fails the test."""
    running = application.start()
    running.load_extension()
    yield running
    with mock.patch(
        "shapeprior.extension.jobs.queue.JobQueue.shut_down"
    ):  # starting a worker for each test would take seconds
        for module in running.modules.values():
            if isinstance(module, application.Module):
                module.close_panel()
    slicer.mrmlScene.Clear(0)
    running.processEvents()
    errors, unanswered = list(strict.slot_errors), list(MessageBox.answers)
    for record in (strict.slot_errors, MessageBox.asked, MessageBox.answers):
        record.clear()
    assert not errors
    assert not unanswered, "A dialog that the test expected never came"


@pytest.fixture
def dialogs():
    return MessageBox


@pytest.fixture
def balls_panel(app):
    return app.open_panel("MedialBallShapeSpace")


@pytest.fixture
def liver_panel(app):
    return app.open_panel("LiverLevelSet")
