import numpy as np
import pytest
import SimpleITK as sitk

from Testing.slicer_host import MISSING

pytest.importorskip("qt", reason=MISSING)

import slicer
from scipy.spatial.transform import Rotation

import shapeprior
from shapeprior.cli.main import main
from shapeprior.extension.scene import results
from shapeprior.synthetic import make_case
from Testing.slicer_host import nodes, user

TURN = Rotation.from_rotvec((0.06, -0.05, 0.08)).as_matrix()


def dice(first, second):
    return 2 * (first & second).sum() / (first.sum() + second.sum())


def moved(image, rotation, translation):
    """The same voxels, with their header turned and shifted in LPS."""
    image = sitk.Image(image)
    image.SetDirection((rotation @ np.reshape(image.GetDirection(), (3, 3))).ravel())
    image.SetOrigin(rotation @ image.GetOrigin() + translation)
    return image


def command_line_mask(model, scan, folder, *options):
    assert main(["segment", str(model), str(scan), "-o", str(folder / "mask.nrrd"), *options]) == 0
    return nodes.load_volume(folder / "mask.nrrd", "vtkMRMLLabelMapVolumeNode")


@pytest.mark.parametrize("kind", ["bean", pytest.param("lobe", marks=pytest.mark.slow)])
@pytest.mark.parametrize("pose", ["oblique", "flipped", "transformed"])
def test_the_segment_equals_the_command_lines_mask(liver_panel, request, tmp_path, kind, pose):
    model, (image, _) = request.getfixturevalue(f"{kind}_model"), make_case(kind, 50)
    shift = np.array([31.5, -12.25, 240.0])
    on_disk = sitk.DICOMOrient(image, "ASR") if pose == "flipped" else moved(image, TURN, shift)
    if pose == "flipped":
        on_disk = on_disk[::-1] if np.linalg.det(np.reshape(on_disk.GetDirection(), (3, 3))) > 0 else on_disk
    sitk.WriteImage(on_disk, tmp_path / "scan.nrrd")
    if pose == "transformed":
        volume, lps = nodes.add_volume(image), np.eye(4)
        lps[:3, :3], lps[:3, 3] = TURN, shift
        nodes.put_under(nodes.FLIP @ lps @ nodes.FLIP, volume)
    else:
        volume = nodes.load_volume(tmp_path / "scan.nrrd")

    result = liver_panel.logic.segment(volume, model).wait()

    expected = command_line_mask(model, tmp_path / "scan.nrrd", tmp_path)
    assert slicer.util.arrayFromVolume(expected).sum() > 1000
    np.testing.assert_array_equal(nodes.segment_array(result, expected), slicer.util.arrayFromVolume(expected))


def test_a_tilted_and_uneven_series_is_segmented_as_loaded(liver_panel, lobe_model):
    image, truth = make_case("lobe", 51)
    kept = [*range(0, 16, 2), *range(16, 48)]
    rolls = np.arange(len(kept)) // 2 - 10
    # Each stored slice is shifted, and Slicer's acquisition transform puts it back.
    stored = sitk.GetImageFromArray(
        np.stack([np.roll(sitk.GetArrayFromImage(image)[k], -roll, 0) for k, roll in zip(kept, rolls, strict=True)])
    )
    stored.SetSpacing(image.GetSpacing())
    stored.SetOrigin(image.GetOrigin())
    volume = nodes.add_volume(stored)
    nodes.displace_slices(volume, [(0, -3.0 * rolls[n], 4.0 * (k - n)) for n, k in enumerate(kept)])

    result = liver_panel.logic.segment(volume, lobe_model).wait()

    assert volume.GetParentTransformNode() is not None
    assert result.GetParentTransformNode() is None
    true_mask = sitk.GetArrayFromImage(truth) > 0
    assert dice(nodes.segment_array(result, nodes.add_volume(image)), true_mask) > 0.88
    assert liver_panel.logic.volumes(result)[0].volume_ml == pytest.approx(true_mask.sum() * 0.036, rel=0.12)


def test_the_panel_segments_the_chosen_frame_of_a_sequence(app, balls_panel, bean_model):
    cases = [make_case("bean", seed) for seed in (52, 53)]
    segment = balls_panel.segment
    sequence = nodes.add_sequence([image for image, _ in cases])
    segment.volume.setCurrentNode(sequence)
    user.choose_model(balls_panel, bean_model)
    assert segment.frame.visible
    segment.frame.value = 1

    result = user.run(segment.apply)

    expected = shapeprior.load_model(bean_model).segment(cases[1][0]).mask
    np.testing.assert_array_equal(
        nodes.segment_array(result, results.scan_of(result)), sitk.GetArrayFromImage(expected)
    )
    assert balls_panel.logic.volumes(result)[0].scan.endswith("frame 1")


def test_a_placed_point_corrects_the_result_and_stays_with_its_scan(app, balls_panel, bean_model):
    volume = nodes.add_volume(make_case("bean", 54)[0])
    segment, correct = balls_panel.segment, balls_panel.correct
    user.choose_model(balls_panel, bean_model)
    result = user.run(segment.apply)
    before = nodes.segment_array(result, volume)
    correct.box.collapsed = False

    for row, voxel, wanted in (
        (correct.inside, np.argwhere(before)[0] - (2, 0, 0), True),
        (correct.outside, np.argwhere(before)[-1] - (1, 0, 0), False),
    ):
        assert before[tuple(voxel)] != wanted
        at = np.zeros_like(before)
        at[tuple(voxel)] = True
        earlier = segment.apply.job
        user.press(row.place)
        user.click_in_view(nodes.world_positions(volume, at)[0])
        app.run_until(lambda earlier=earlier: segment.apply.job is not earlier and segment.apply.job.done, 60)
        assert segment.apply.job.result is result
        assert nodes.segment_array(result, volume)[tuple(voxel)] == wanted

    segment.volume.setCurrentNode(nodes.add_volume(make_case("bean", 55)[0], "next person"))
    assert correct.inside.node is correct.outside.node is None
    segment.volume.setCurrentNode(volume)
    assert correct.inside.node.GetNumberOfControlPoints() == 1


def test_a_scan_without_the_organ_is_refused_and_leaves_the_scene_as_it_was(balls_panel, bean_model):
    nodes.add_volume(sitk.GetImageFromArray(np.random.default_rng(0).random((34, 52, 36))))
    user.choose_model(balls_panel, bean_model)
    before = nodes.scene_names()
    assert "bean" in user.run_and_fail(balls_panel.segment.apply)
    assert isinstance(balls_panel.segment.apply.job.error, shapeprior.NotFoundError)
    assert nodes.scene_names() == before
    assert balls_panel.segment.apply.button.enabled


@pytest.mark.slow
def test_one_click_on_a_real_ct(liver_panel, data, tmp_path):
    scan = data / "liver/images/ircad14.nii.gz"
    volume = nodes.load_volume(scan)

    result = user.run(liver_panel.segment.apply)

    expected = command_line_mask("liver", scan, tmp_path)
    np.testing.assert_array_equal(nodes.segment_array(result, volume), slicer.util.arrayFromVolume(expected))
    truth = nodes.load_volume(data / "liver/labels/ircad14.nii.gz", "vtkMRMLLabelMapVolumeNode")
    assert liver_panel.logic.score(result, truth).wait()["dice"] > 0.9
    assert "Known failures" in liver_panel.segment.card_text.text
    assert not liver_panel.segment.side.visible


@pytest.mark.slow
def test_a_real_brain_gets_a_segment_for_each_side(balls_panel, data):
    volume = nodes.load_volume(min((data / "brain/images").iterdir()))
    labels = nodes.load_volume(min((data / "brain/labels").iterdir()), "vtkMRMLLabelMapVolumeNode")
    balls_panel.enter()
    assert balls_panel.segment.side.visible
    balls_panel.segment.side.currentText = "Both"

    result = user.run(balls_panel.segment.apply)

    rows = balls_panel.logic.volumes(result)
    assert sorted(row.name for row in rows) == ["left hippocampus", "right hippocampus"]
    for number, row in enumerate(rows):
        truth = slicer.util.arrayFromVolume(labels) == {"left": 48, "right": 47}[row.segment_id]
        assert dice(nodes.segment_array(result, volume, number), truth) > 0.6
    measures = balls_panel.logic.score(result, labels, 47).wait()
    assert measures["volume_ml"] == pytest.approx(next(row.volume_ml for row in rows if row.segment_id == "right"))
