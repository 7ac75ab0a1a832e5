import numpy as np
import pytest
import SimpleITK as sitk

from Testing.slicer_host import MISSING

pytest.importorskip("qt", reason=MISSING)

import slicer
from scipy.spatial.transform import Rotation

from shapeprior import InputError
from shapeprior.extension.scene import frames
from shapeprior.extension.scene.labels import read_label
from shapeprior.extension.scene.pairing import scan_for
from shapeprior.extension.scene.points import lps_points
from shapeprior.extension.scene.volumes import read_scan
from shapeprior.extension.worker.conversion import to_label, to_scan
from shapeprior.geometry.surfaces import mask_to_surface, points_of
from shapeprior.io.reading import read_image
from Testing.slicer_host import nodes

RAMP = np.array([1.0, -2.0, 0.5])


def oblique_image(shape=(14, 12, 10), flip=1):
    image = sitk.GetImageFromArray(np.random.default_rng(0).random(shape, dtype=np.float32))
    image.SetSpacing((0.7, 1.3, 2.1))
    image.SetOrigin((11, -23, 37))
    image.SetDirection((Rotation.from_rotvec((0.9, -0.4, 1.3)).as_matrix() * (1, 1, flip)).ravel())
    return image


def motion():
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = Rotation.from_rotvec((0.2, 0.5, -0.3)).as_matrix(), (40, -7, 90)
    return matrix


def ras_positions(image, mask):
    indices = np.argwhere(mask)[:, ::-1].tolist()
    return np.array([image.TransformIndexToPhysicalPoint(index) for index in indices]) * (-1, -1, 1)


def fill_with_world_ramp(volume):
    """Each voxel then tells where in the world Slicer shows it."""
    array = slicer.util.arrayFromVolume(volume)
    array[:] = (nodes.world_positions(volume, np.ones(array.shape)) @ RAMP).reshape(array.shape)


@pytest.mark.parametrize("flip", [1, -1])
@pytest.mark.parametrize("transformed", [False, True])
def test_a_volume_keeps_its_voxels_and_their_places(flip, transformed):
    volume = nodes.add_volume(oblique_image(flip=flip))
    if transformed:
        nodes.put_under(motion(), volume)
    image = to_scan(read_scan(volume).voxels)
    array = sitk.GetArrayFromImage(image)
    np.testing.assert_array_equal(array, slicer.util.arrayFromVolume(volume))
    np.testing.assert_allclose(ras_positions(image, array > 0.9), nodes.world_positions(volume, array > 0.9), atol=1e-6)


@pytest.mark.parametrize("name", ["scan.nii.gz", "scan.nrrd"])
def test_a_loaded_volume_has_its_headers_numbers_to_the_last_bit(tmp_path, name):
    image = sitk.Image(4, 5, 6, sitk.sitkInt16)
    image.SetSpacing((1.44, 0.703, 4.8))
    image.SetOrigin((-181.3, 77.7, -1203.9))
    sitk.WriteImage(image, tmp_path / name)
    read, loaded = read_image(tmp_path / name), to_scan(read_scan(nodes.load_volume(tmp_path / name)).voxels)
    assert (loaded.GetSpacing(), loaded.GetOrigin()) == (read.GetSpacing(), read.GetOrigin())


@pytest.mark.parametrize("distortion", ["tilt", "uneven", "shear"])
def test_a_distorted_volume_is_straightened_and_its_node_left_alone(distortion):
    volume = nodes.add_volume(oblique_image((20, 24, 22)))
    axes = np.reshape(oblique_image().GetDirection(), (3, 3)).T * (-1, -1, 1)
    k = np.arange(20)[:, None]
    if distortion == "shear":
        nodes.put_under([[1, 0.3, 0, 5], [0, 1, 0.2, 0], [0, 0, 1, 0], [0, 0, 0, 1]], volume)
    else:
        nodes.displace_slices(volume, 0.6 * k * axes[1] + (distortion == "uneven") * 2 * np.maximum(k - 9, 0) * axes[2])
    fill_with_world_ramp(volume)
    before, names = slicer.util.arrayFromVolume(volume).copy(), nodes.scene_names()

    image = to_scan(read_scan(volume).voxels)

    direction = np.reshape(image.GetDirection(), (3, 3))
    np.testing.assert_allclose(direction.T @ direction, np.eye(3), atol=1e-9)
    array = sitk.GetArrayFromImage(image)
    covered = np.isfinite(array)
    errors = np.abs(array[covered] - ras_positions(image, covered) @ RAMP)
    assert np.percentile(errors, 80) < 0.01  # the rest lie within half a voxel of the scan's edge
    assert errors.max() < 2.5
    stretch = 1 + (distortion == "uneven") * 20 / (20 * 2.1)
    assert covered.sum() * np.prod(image.GetSpacing()) == pytest.approx(
        before.size * 0.7 * 1.3 * 2.1 * stretch, rel=0.1
    )
    np.testing.assert_array_equal(slicer.util.arrayFromVolume(volume), before)
    assert volume.GetParentTransformNode() is not None
    assert nodes.scene_names() == names


def test_a_sequence_gives_the_chosen_frame_and_shows_it():
    images = [oblique_image() + number for number in range(3)]
    sequence = nodes.add_sequence(images)
    assert frames.frame_count(sequence) == 3
    scan = read_scan(sequence, 2)
    np.testing.assert_array_equal(scan.voxels.array, sitk.GetArrayViewFromImage(images[2]))
    assert read_scan(scan.node).frame == 2
    np.testing.assert_array_equal(read_scan(scan.node, 1).voxels.array, sitk.GetArrayViewFromImage(images[1]))
    with pytest.raises(InputError, match="no frame 3"):
        read_scan(sequence, 3)


def test_a_multivolume_gives_the_chosen_component():
    """slicer-core lacks MultiVolume, so two subclasses stand in with the members that its headers declare."""

    class Display:
        frame = 0

        def SetFrameComponent(self, frame):
            self.frame = frame

        def GetFrameComponent(self):
            return self.frame

    class MultiVolume(slicer.vtkMRMLVectorVolumeNode):
        display = Display()

        def IsA(self, name):
            return name == "vtkMRMLMultiVolumeNode" or super().IsA(name)

        def GetDisplayNode(self):
            return self.display

    array = np.random.default_rng(0).random((4, 5, 6, 3))
    node = slicer.mrmlScene.AddNode(MultiVolume())
    slicer.util.updateVolumeFromArray(node, array)
    assert frames.frame_count(node) == 3
    np.testing.assert_array_equal(read_scan(node, 1).voxels.array, array[..., 1])
    assert node.display.frame == 1


def test_what_is_no_scan_is_refused_by_name():
    colour = slicer.util.addVolumeFromArray(np.zeros((4, 4, 4, 3)), None, "photo", "vtkMRMLVectorVolumeNode")
    empty = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLScalarVolumeNode", "blank")
    for node, message in ((colour, "photo has 3 values"), (empty, "blank holds no image"), ("ct.nii", "volume node")):
        with pytest.raises(InputError, match=message):
            read_scan(node)


def test_segments_are_read_by_name_where_the_views_show_them():
    volume = nodes.add_volume(oblique_image())
    nodes.put_under(motion(), volume)
    first, second = np.zeros((2, 14, 12, 10), bool)
    first[2:6, 3:9, 1:4] = second[4:9, 5:11, 2:8] = True  # they overlap, so Slicer keeps them in two layers
    node = nodes.add_segmentation(volume, Liver=first, Tumour=second)
    for label, expected in (("liver", first), (["Liver", "Tumour"], first | second)):
        image = to_label(read_label(node, label)[0])
        found = ras_positions(image, sitk.GetArrayFromImage(image))
        np.testing.assert_allclose(found, nodes.world_positions(volume, expected), atol=1e-4)
    with pytest.raises(InputError, match="several segments: Liver, Tumour"):
        read_label(node)
    with pytest.raises(InputError, match="no segment called Spleen"):
        read_label(node, "Spleen")
    node.GetSegmentation().AddEmptySegment("", "Spleen")
    with pytest.raises(InputError, match="Spleen of labels is empty"):
        read_label(node, "Spleen")


def test_a_model_is_read_in_world_lps():
    surface = mask_to_surface(oblique_image() > 0.1)
    model = slicer.modules.models.logic().AddModel(surface)
    nodes.put_under(motion(), model)
    expected = (points_of(surface) @ motion()[:3, :3].T + motion()[:3, 3]) * (-1, -1, 1)
    np.testing.assert_allclose(read_label(model)[0].points, expected, atol=1e-4)


def test_only_placed_points_count():
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsFiducialNode")
    node.AddControlPoint(1, 2, 3)
    node.AddControlPoint(0, 0, 0)
    node.SetNthControlPointPosition(1, 9, 9, 9, node.PositionPreview)
    nodes.put_under([[1, 0, 0, 10], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]], node)
    assert lps_points(node, "near") == lps_points((11, 2, 3), "near") == [[-11, -2, 3]]
    for bad in ((1, 2), "liver", (1, 2, np.nan), 5):
        with pytest.raises(InputError, match="`near` takes points of three finite numbers"):
            lps_points(bad, "near")


def test_labels_find_their_scans(tmp_path):
    image = oblique_image()
    first, second = nodes.add_volume(image, "case_1"), nodes.add_volume(image, "case_11")
    assert scan_for(nodes.add_segmentation(second, "drawn here")) is second
    assert scan_for(nodes.add_volume(image > 0.5, "Case_1-label", "vtkMRMLLabelMapVolumeNode")) is first
    assert scan_for(nodes.add_volume(image > 0.5, "case_2-label", "vtkMRMLLabelMapVolumeNode")) is None

    for folder in ("images", "labels"):
        (tmp_path / folder).mkdir()
        sitk.WriteImage(image > 0.5, tmp_path / folder / "p7.nii.gz")
    scan = nodes.load_volume(tmp_path / "images/p7.nii.gz")
    label = nodes.load_volume(tmp_path / "labels/p7.nii.gz", "vtkMRMLLabelMapVolumeNode")
    label.SetName("p7_1")
    assert scan_for(label) is scan

    nodes.add_volume(image, "case_1")
    with pytest.raises(InputError, match="could belong to"):
        scan_for(nodes.add_volume(image > 0.5, "case_1_seg", "vtkMRMLLabelMapVolumeNode"))
