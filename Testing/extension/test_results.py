import numpy as np
import pytest
import SimpleITK as sitk

from Testing.slicer_host import MISSING

pytest.importorskip("qt", reason=MISSING)

import slicer
from vtkmodules.vtkFiltersCore import vtkImplicitPolyDataDistance

from shapeprior import InputError
from shapeprior.extension.scene import results, views
from shapeprior.extension.scene.segments import get_tag
from shapeprior.extension.scene.tables import find_table, volume_table
from shapeprior.extension.scene.volumes import read_scan
from shapeprior.extension.worker.conversion import to_scan, to_segment
from shapeprior.inference.quality import Diagnostics
from shapeprior.inference.result import Result
from shapeprior.model.card import Card
from Testing.extension.test_reading_nodes import motion, oblique_image
from Testing.slicer_host import nodes

CARD = Card("hippocampus", "balls", 5, 5, paired=True, colour=(0.9, 0.8, 0.1), sct_code="5366008")
SHAPE = (14, 12, 10)
VOXEL_ML = 0.7 * 1.3 * 2.1 / 1000


def box(low=2):
    mask = np.zeros(SHAPE, bool)
    mask[low : low + 4, 3:10, 2:7] = True
    mask[low, 3:5] = False
    return mask


def add_result(volume, partial=False, places=(), **sides):
    """Hands the scene these masks as the worker would."""
    scan, outlines = read_scan(volume), []
    for side, array in sides.items():
        mask = sitk.GetImageFromArray(array.astype(np.uint8))
        mask.CopyInformation(to_scan(scan.voxels))
        result = Result(mask, 0.0, Diagnostics(0.91, partial, "learned"), None if side == "organ" else side, (), None)
        outlines.append(to_segment(result))
    return results.add_result(scan, CARD, outlines, places)


def volume_rows(app):
    app.run_for(0.35)
    return nodes.table_rows(find_table("volumes"))


@pytest.fixture
def volume():
    volume_table()
    return nodes.add_volume(oblique_image())


@pytest.mark.parametrize("flip", [1, -1])
@pytest.mark.parametrize("matrix", [None, motion(), np.diag([-1, 1, 1, 1])], ids=["free", "moved", "mirrored"])
def test_the_segment_and_its_surface_lie_on_the_scan(flip, matrix):
    volume = nodes.add_volume(oblique_image(flip=flip))
    if matrix is not None:
        nodes.put_under(matrix, volume)
    result = add_result(volume, organ=box())
    np.testing.assert_array_equal(nodes.segment_array(result, volume), box())
    assert result.GetTransformNodeID() == volume.GetTransformNodeID()

    (surface,) = results.surfaces_of(result)
    distance = vtkImplicitPolyDataDistance()  # negative inside a surface that is wound outwards
    distance.SetInput(surface.GetPolyData())
    middle, local = nodes.world_positions(volume, box()).mean(axis=0), np.zeros(3)
    surface.TransformPointFromWorld(middle, local)
    assert distance.EvaluateFunction(local) < -1

    views.show_result(result)
    assert np.abs(nodes.slice_centre() - middle).max() < 1.5
    assert np.abs(slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLCameraNode").GetFocalPoint() - middle).max() < 1.5
    assert views.shown_scans() == [volume] * 3


def test_each_side_is_a_named_coloured_and_coded_segment_under_the_study(volume):
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    study = hierarchy.CreateStudyItem(hierarchy.CreateSubjectItem(hierarchy.GetSceneItemID(), "person"), "study")
    hierarchy.SetItemParent(hierarchy.GetItemByDataNode(volume), study)
    result = add_result(volume, left=box(1), right=box(8))

    for number, (side, code, mask) in enumerate((("left", "7771000", box(1)), ("right", "24028007", box(8)))):
        segment = result.GetSegmentation().GetNthSegment(number)
        assert (segment.GetName(), segment.GetColor()) == (f"{side} hippocampus", CARD.colour)
        entry = get_tag(segment, segment.GetTerminologyEntryTagName())
        assert f"SCT^5366008^Hippocampus~SCT^{code}^" in entry
        np.testing.assert_array_equal(nodes.segment_array(result, volume, number), mask)
    assert hierarchy.GetItemParent(hierarchy.GetItemByDataNode(result)) == study
    assert result.GetNodeReference(result.GetReferenceImageGeometryReferenceRole()) is volume


def test_a_second_run_replaces_only_its_own_side(volume):
    result = add_result(volume, left=box(1))
    assert add_result(volume, right=box(8)) is result
    names = nodes.scene_names()
    assert add_result(volume, left=box(2)) is result
    assert nodes.scene_names() == names
    np.testing.assert_array_equal(nodes.segment_array(result, volume, 0), box(2))
    np.testing.assert_array_equal(nodes.segment_array(result, volume, 1), box(8))


@pytest.mark.parametrize("edit", ["erase", "move a voxel", "shift", "add a segment", "clear"])
def test_a_second_run_never_overwrites_an_edit(volume, edit):
    first = add_result(volume, organ=box())
    edited = {"shift": box(3), "clear": np.zeros(SHAPE, bool)}.get(edit, box())
    if edit in ("erase", "move a voxel"):
        edited[3, 5, 2], edited[2, 3, 3] = False, edit == "move a voxel"
    if edit == "add a segment":
        first.GetSegmentation().AddEmptySegment("", "lesion")
    else:
        nodes.paint(first, volume, edited)
    second = add_result(volume, organ=box(5))
    assert second is not first
    np.testing.assert_array_equal(nodes.segment_array(second, volume), box(5))
    if edit != "clear":
        np.testing.assert_array_equal(nodes.segment_array(first, volume), edited)


def test_the_table_follows_edits_undoing_and_deleting(app, volume):
    result = add_result(volume, partial=True, organ=box())
    expected = {"Scan": "scan", "Segment": "hippocampus", "Volume (ml)": f"{130 * VOXEL_ML:.3f}", "Est. Dice": "0.91"}
    assert volume_rows(app) == [expected | {"Note": "partial"}]

    nodes.paint(result, volume, box() | box(6))
    edited = {"Volume (ml)": f"{260 * VOXEL_ML:.3f}", "Est. Dice": "", "Note": "edited, partial"}
    assert volume_rows(app) == [expected | edited]
    assert not results.surfaces_of(result)[0].GetDisplayVisibility()  # the 3D view shows the edit instead

    nodes.paint(result, volume, box())
    assert volume_rows(app) == [expected | {"Note": "partial"}]
    slicer.mrmlScene.RemoveNode(result)
    assert volume_rows(app) == []


@pytest.mark.parametrize("flip", [1, -1])
def test_a_saved_scene_still_tells_edited_from_untouched(app, tmp_path, flip):
    volume_table()
    volume = nodes.add_volume(oblique_image(flip=flip))
    nodes.paint(add_result(volume, organ=box()), volume, box(4) | box(5))
    add_result(volume, left=box(1), right=box(8))
    before = volume_rows(app)
    assert [row["Note"] for row in before] == ["", "", "edited"]
    nodes.save_and_reload(tmp_path)
    volume_table().update()
    assert volume_rows(app) == before
    assert results.scan_of(results.all_results()[0]).GetName() == "scan"


def test_a_scan_that_moved_during_the_run_gets_no_result(volume):
    scan = read_scan(volume)
    nodes.put_under(motion(), volume)
    with pytest.raises(InputError, match="was moved"):
        results.add_result(scan, CARD, [], [])
    assert not results.all_results()


def test_the_views_jump_to_a_disagreement(volume):
    nodes.put_under(motion(), volume)
    places = [{"position": (n, 20.0, 30.0), "volume_ml": 1 / n, "image_says": "inside"} for n in (1, 4)]
    result = add_result(volume, places=places, organ=box())
    views.show_disagreement(result, 1)
    np.testing.assert_allclose(nodes.slice_centre(), (-4, -20, 30), atol=1e-4)
    assert results.disagreements_of(result).GetNthControlPointLabel(1) == "0.25 ml: the image says inside"


def test_the_places_to_check_neither_take_the_users_clicks_nor_show_among_the_data(volume):
    markups = slicer.modules.markups.logic()
    own = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsFiducialNode")
    markups.StartPlaceMode(True)
    places = results.disagreements_of(add_result(volume, organ=box()))
    assert markups.GetActiveListID() == own.GetID()
    assert not slicer.mrmlScene.GetSubjectHierarchyNode().GetItemByDataNode(places)
