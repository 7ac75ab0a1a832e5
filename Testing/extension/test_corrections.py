"""The worker holds a scan's uncorrected result. The truth here is always a fresh run of the package itself."""

import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk

from Testing.slicer_host import MISSING

pytest.importorskip("qt", reason=MISSING)

import slicer

import shapeprior
from shapeprior.extension.jobs.job import TaskCall
from shapeprior.extension.jobs.process import WorkerProcess
from shapeprior.extension.jobs.queue import job_queue
from shapeprior.extension.jobs.segmenting import held_result
from shapeprior.extension.scene import results
from shapeprior.synthetic import make_case
from Testing.slicer_host import nodes, user

IMAGE, TRUTH = make_case("bean", 54)
ORGAN = np.argwhere(sitk.GetArrayFromImage(TRUTH))
BELOW, WITHIN, ABOVE = ORGAN[0] - (2, 0, 0), ORGAN[-1] - (2, 0, 0), ORGAN[-1] + (2, 0, 0)


def lps(voxel, image=IMAGE):
    return np.array(image.TransformIndexToPhysicalPoint(voxel[::-1].tolist()))


def ras(voxel, image=IMAGE):
    return lps(voxel, image) * (-1, -1, 1)


def fresh_mask(model, image=IMAGE, inside=(), outside=()):
    points = {"inside": [lps(voxel, image) for voxel in inside], "outside": [lps(voxel, image) for voxel in outside]}
    return sitk.GetArrayFromImage(shapeprior.load_model(model).segment(image, **points).mask) > 0


def is_held(key):
    def ask():
        return (yield TaskCall("correct", {"key": key, "inside": [], "outside": []}))

    return job_queue().submit(ask()).wait() is not None


@pytest.fixture
def scans_sent(monkeypatch):
    """Grows by one whenever a scan travels to the worker."""
    sent, send = [], WorkerProcess.send

    def record(process, message):
        if "scan" in message.get("arguments", ()):
            sent.append(message["task"])
        send(process, message)

    monkeypatch.setattr(WorkerProcess, "send", record)
    return sent


def test_placed_moved_and_deleted_points_give_a_fresh_runs_mask_without_the_scan(
    app, balls_panel, bean_model, scans_sent
):
    volume, apply, correct = nodes.add_volume(IMAGE), balls_panel.segment.apply, balls_panel.correct
    user.choose_model(balls_panel, bean_model)
    correct.box.collapsed = False
    result = user.run(apply)
    masks = [nodes.segment_array(result, volume)]

    def place(row, voxel):
        user.press(row.place)
        user.click_in_view(ras(voxel))

    def drag(node, voxel):
        node.SetNthControlPointPosition(0, *ras(voxel))
        node.InvokeEvent(node.PointEndInteractionEvent)

    for change, inside, outside in (
        (lambda: place(correct.inside, BELOW), [BELOW], []),
        (lambda: place(correct.outside, WITHIN), [BELOW], [WITHIN]),
        (lambda: drag(correct.inside.node, ABOVE), [ABOVE], [WITHIN]),
        (lambda: correct.outside.node.RemoveNthControlPoint(0), [ABOVE], []),
        (lambda: user.press(correct.inside.clear), [], []),
    ):
        earlier = apply.job
        change()
        app.run_until(lambda earlier=earlier: apply.job is not earlier and apply.job.done, 60)
        masks.append(nodes.segment_array(apply.job.result, volume))
        assert (masks[-1] != masks[-2]).any()
        np.testing.assert_array_equal(masks[-1], fresh_mask(bean_model, inside=inside, outside=outside))
    assert len(scans_sent) == 1


def test_a_point_that_is_placed_during_a_run_is_applied_after_it(app, balls_panel, bean_model):
    volume, apply = nodes.add_volume(IMAGE), balls_panel.segment.apply
    user.choose_model(balls_panel, bean_model)
    balls_panel.correct.box.collapsed = False
    user.press(apply.button)
    first = apply.job
    user.press(balls_panel.correct.inside.place)
    user.click_in_view(ras(BELOW))
    app.run_until(lambda: apply.job is not first and apply.job.done, 60)
    assert nodes.segment_array(apply.job.result, volume)[tuple(BELOW)]


CHANGES = [
    "one voxel",
    "spacing",
    "transform",
    "warp",
    "twin scan",
    "frame",
    "model file",
    "near",
    "energy",
    "refine",
    "seed",
]


@pytest.mark.parametrize("change", CHANGES)
def test_the_held_result_serves_no_other_scan_model_or_setting(balls_panel, bean_model, tmp_path, scans_sent, change):
    logic, model = balls_panel.logic, Path(shutil.copy(bean_model, tmp_path))
    volume = nodes.add_sequence([IMAGE, IMAGE + 1]) if change == "frame" else nodes.add_volume(IMAGE)
    transform = None if change == "frame" else nodes.put_under(np.eye(4), volume)
    if change == "warp":
        nodes.displace_slices(volume, np.outer(np.arange(IMAGE.GetDepth()), (0, 0.05, 0)))
    logic.segment(volume, model).wait()
    logic.segment(volume, model, inside=ras(BELOW)).wait()
    assert len(scans_sent) == 1

    settings = {"frame": 1, "near": ras(WITHIN), "energy": "learned", "refine": False, "seed": 1}
    if change == "one voxel":
        slicer.util.arrayFromVolume(volume)[0, 0, 0] += 1  # of which VTK is not told
    elif change == "spacing":
        volume.SetSpacing(1.01, 1, 1)
    elif change == "transform":
        slicer.util.updateTransformMatrixFromArray(transform, np.eye(4) + 0.5 * np.eye(4, k=3))
    elif change == "warp":
        slicer.util.arrayFromGridTransform(volume.GetParentTransformNode())[10] += (0, 0.2, 0)
        slicer.util.arrayFromGridTransformModified(volume.GetParentTransformNode())
    elif change == "twin scan":
        volume = nodes.add_volume(IMAGE)
    elif change == "model file":
        with zipfile.ZipFile(model, "a") as archive:
            archive.comment = b"trained again"
    logic.segment(volume, model, inside=ras(BELOW), **({change: settings[change]} if change in settings else {})).wait()
    assert len(scans_sent) == 2


@pytest.mark.slow
def test_a_new_worker_segments_again(balls_panel, bean_model, scans_sent):
    volume = nodes.add_volume(IMAGE)
    balls_panel.logic.segment(volume, bean_model).wait()
    job_queue().shut_down()
    result = balls_panel.logic.segment(volume, bean_model, inside=ras(BELOW)).wait()
    np.testing.assert_array_equal(nodes.segment_array(result, volume), fresh_mask(bean_model, inside=[BELOW]))
    assert len(scans_sent) == 2


@pytest.mark.parametrize("end", ["delete the scan", "close the scene"])
def test_the_held_result_goes_with_its_scan(balls_panel, bean_model, end):
    volume = nodes.add_volume(IMAGE)
    balls_panel.logic.segment(volume, bean_model).wait()
    key = held_result().key
    slicer.mrmlScene.RemoveNode(nodes.add_volume(IMAGE, "another"))
    assert is_held(key)
    assert not is_held("another key")
    if end == "delete the scan":
        slicer.mrmlScene.RemoveNode(volume)
    else:
        slicer.mrmlScene.Clear(0)
    assert not is_held(key)
    assert held_result().volume is None


@pytest.mark.slow
def test_inside_points_choose_between_look_alikes(balls_panel, bean_model, scans_sent):
    image = sitk.GetImageFromArray(np.concatenate([sitk.GetArrayFromImage(IMAGE)] * 2))
    volume, logic = nodes.add_volume(image), balls_panel.logic
    lower, next_bean = ORGAN[len(ORGAN) // 2], (IMAGE.GetDepth(), 0, 0)
    with pytest.raises(shapeprior.NotFoundError, match="More than one structure"):
        logic.segment(volume, bean_model).wait()

    for inside, outside, travels in (([lower], [], 1), ([lower], [WITHIN], 0), ([lower + next_bean], [], 1)):
        scans_sent.clear()
        points = {"inside": [ras(one, image) for one in inside], "outside": [ras(one, image) for one in outside]}
        found = nodes.segment_array(logic.segment(volume, bean_model, **points).wait(), volume)
        np.testing.assert_array_equal(found, fresh_mask(bean_model, image, inside, outside))
        assert len(scans_sent) == travels
    assert not found[: IMAGE.GetDepth()].any()

    with pytest.raises(shapeprior.NotFoundError, match="More than one structure"):
        logic.segment(volume, bean_model).wait()
    assert len(results.all_results()) == 1
