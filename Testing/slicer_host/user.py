"""A user at a panel."""

import slicer


def press(button):
    assert button.enabled, f"{button.text} is disabled: {button.toolTip}"
    assert button.visible, f"{button.text} is hidden"
    button.click()


def run(action):
    """Presses the action's button, lets the event loop alone drive the job, and returns the job's result."""
    press(action.button)
    assert action.job is not None, action.message.label.text
    slicer.app.real.run_until(lambda: not action.is_running)
    assert action.job.error is None, action.message.label.text
    return action.job.result


def run_and_fail(action):
    """Returns the message that the panel shows."""
    press(action.button)
    slicer.app.real.run_until(lambda: not action.is_running)
    assert action.job.error is not None
    assert action.message.label.visible
    return action.message.label.text


def click_in_view(ras):
    """Adds a point to the list that is being placed."""
    scene = slicer.mrmlScene
    interaction = scene.GetNodeByID("vtkMRMLInteractionNodeSingleton")
    assert interaction.GetCurrentInteractionMode() == interaction.Place
    placing = scene.GetNodeByID(scene.GetNodeByID("vtkMRMLSelectionNodeSingleton").GetActivePlaceNodeID())
    placing.AddControlPointWorld(*ras)


def choose_model(panel, path):
    panel.segment.model_file.currentPath = str(path)
    panel.segment.model_choice.currentText = "From a file"
