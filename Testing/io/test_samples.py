"""Files that other programs wrote, against the readings that independent readers give."""

import shutil

import numpy as np
import pydicom
import pytest
from scipy import ndimage

from shapeprior import InputError
from shapeprior.geometry.masks import volume_ml
from shapeprior.geometry.surfaces import points_of, triangles_of
from shapeprior.io.labels import read_mask
from shapeprior.io.meshes import read_surface
from shapeprior.io.points import read_named_points
from shapeprior.io.reading import read_frames, read_image
from Testing.io.phantoms import array, matrix, positions

CHEST = (128, 128, 34), (193.096, 216.396, -340.25), (-193.857, -170.557, -10.25)
# Size, the first and the last voxel's position, and the range of values.
IMAGES = {
    "legacy_4d.seg.nrrd": ((72, 88, 29), (-38.086, -61.524, -70), (31.25, 23.437, 0), (0, 1)),
    "one_layer.seg.nrrd": (*CHEST, (0, 7)),
    "two_layers.seg.nrrd": (*CHEST, (0, 7)),
    "chest_ct.nrrd": (*CHEST, (-3024, 3070)),
    "BallBinary30x30x30.nhdr": ((30, 30, 30), (0, 0, 0), (29, 29, 29), (0, 257)),
    "example.mhd": ((8, 9, 5), (0, 0, 0), (175, 160, 160), (290, 64970)),
    "qform_only.nii.gz": ((64, 64, 21), (0, 0, 0), (252, -252, 120), (-8.711, 18.583)),
    "no_orientation.nii.gz": ((64, 64, 10), (0, 0, 0), (189, 189, 27), (0, 63)),  # as Slicer places it
    "oblique.nii.gz": ((53, 61, 33), (78, 76, -64), (-78, -67.591, 80.906), (7.743, 103.767)),
    "one_frame_4d.nii.gz": ((128, 128, 10), (123.359, 102.855, -38.756), (-400.641, -421.145, 249.244), (0, 4095)),
    "two_frames_4d.nii.gz": ((128, 96, 24), (-117.855, 35.723, -7.249), (136.145, -143.603, 73.391), (0, 1162)),
    "ras.hdr": ((62, 41, 34), (73.377, 65.357, -31.532), (-72.122, -30.233, 46.562), (0, 255)),
    "ras.img": ((62, 41, 34), (73.377, 65.357, -31.532), (-72.122, -30.233, 46.562), (0, 255)),
    "avg152T1.hdr.gz": ((91, 109, 91), (0, 0, 0), (-180, 216, 180), (0, 437336.4)),  # as Slicer places it
    "aparc_aseg.mgz": ((256, 256, 256), (-121.767, 118.484, 127.561), (133.233, -136.516, -127.439), (0, 12175)),
    "dicom_ct": ((64, 64, 93), (0, 0, 0), (201.6, 201.6, 138), (0, 3926)),
}
# Triangles, the LPS bounds, and the volume in cubic millimetres where the mesh is closed.
MESHES = {
    "ascii.stl": (12, (-1, -1, -1), (1, 1, 1), 8),
    "ascii.ply": (12, (-1, -1, -1), (1, 1, 1), 8),
    "binary.stl": (2800, (-18.818, -53.677, -26.836), (84.711, 59.861, 66.769), 87869.3),
    "slicer_lps.stl": (344, (-2.946, -2.5, -2), (2.946, -0.5, 9), 37.1314),
    "brain.obj": (9064, (-73.237, -97.059, -53.006), (64.752, 75.31, 78.361), None),
    "plain.vtk": (720, (-0.997, -0.997, -1), (0.997, 0.997, 1), 4.09213),
    "slicer_ras_ascii.vtk": (96, (-0.487, -0.487, -0.5), (0.487, 0.487, 0.5), 0.448062),
    "slicer_ras.vtp": (28890, (-36.829, -55.813, -52.15), (45.233, 55.273, 54.755), None),
    "slicer_lps.vtp": (2586, (-2, -5.046, -2), (2, 2, 15.947), None),
    "open_surface.vtk": (36005, (-162.826, -99.279, -122.5), (170.463, 105.893, 57.969), None),
}
SEGMENTS = {
    "ribs": 8487, "cervical vertebral column": 1216, "thoracic vertebral column": 2712,
    "lumbar vertebral column": 3259, "right lung": 34450, "left lung": 33700, "tissue": 154589,
}  # fmt: skip


@pytest.fixture
def formats(data):
    return data / "formats"


@pytest.mark.parametrize("name", IMAGES)
def test_image(formats, name, capfd):
    size, first, last, values = IMAGES[name]
    frames = read_frames(formats / name).images
    assert len(frames) == (2 if name.startswith("two") else 1)
    assert frames[0].GetSize() == size
    assert frames[0].GetOrigin() == pytest.approx(first, abs=2e-3)
    assert frames[0].TransformIndexToPhysicalPoint([count - 1 for count in size]) == pytest.approx(last, abs=2e-3)
    voxels = np.array([array(frame) for frame in frames])
    assert (voxels.min(), voxels.max()) == pytest.approx(values, rel=1e-4)
    assert capfd.readouterr() == ("", "")


def test_a_scan_with_no_orientation_says_so_once(formats, tmp_path, caplog):
    path = shutil.copy(formats / "no_orientation.nii.gz", tmp_path)
    read_image(path)
    read_image(path)
    assert caplog.text.count("check left and right") == 1


def test_two_frames_need_a_choice(formats):
    with pytest.raises(InputError, match="2 volumes.*`series`"):
        read_image(formats / "two_frames_4d.nii.gz")
    first, second = (array(read_image(formats / "two_frames_4d.nii.gz", series=number)) for number in (1, 2))
    assert (first != second).any()


@pytest.mark.parametrize("name", ["dicom_ct_tilt", "dicom_ct_tilt_uneven"])
def test_tilted_slices_lie_where_their_headers_say(formats, name):
    image = read_image(formats / name)
    voxels = array(image).astype(np.float32)
    rows, columns = np.mgrid[60:450:3, 60:450:3].reshape(2, -1)
    for file in (formats / name).iterdir():
        dataset = pydicom.dcmread(file)
        axes = np.reshape(dataset.ImageOrientationPatient, (2, 3)) * float(dataset.PixelSpacing[0])
        points = np.array(dataset.ImagePositionPatient) + np.column_stack([columns, rows]) @ axes
        indices = np.linalg.solve(matrix(image)[:3, :3], (points - image.GetOrigin()).T)
        stored = dataset.pixel_array[rows, columns] * float(dataset.RescaleSlope) + float(dataset.RescaleIntercept)
        read = ndimage.map_coordinates(voxels, indices[::-1], order=1, mode="nearest")
        assert np.corrcoef(stored, read)[0, 1] > 0.997
        assert np.median(np.abs(stored - read)) < 3


@pytest.mark.parametrize("name", ["one_layer.seg.nrrd", "two_layers.seg.nrrd"])
def test_segments_by_name(formats, name):
    assert {segment: array(read_mask(formats / name, segment)).sum() for segment in SEGMENTS} == SEGMENTS
    assert array(read_mask(formats / name, ["Left Lung", 5])).sum() == 34450 + 33700
    with pytest.raises(InputError, match='`label`: "ribs", .*"tissue"'):
        read_mask(formats / name)


def test_a_value_means_something_only_within_its_layer(formats):
    assert array(read_mask(formats / "two_layers.seg.nrrd", "overlapping sphere")).sum() == 19139
    with pytest.raises(InputError, match='"ribs" and "overlapping sphere"'):
        read_mask(formats / "two_layers.seg.nrrd", 1)


def test_oldest_segmentation(formats):
    assert array(read_mask(formats / "legacy_4d.seg.nrrd", "Expanded_5_5_5_Bladder")).sum() == 84024


@pytest.mark.slow
def test_freesurfer_atlas(formats):
    with pytest.raises(InputError, match="`label`: 2, 4, .* 17, .* 53, .*12175"):
        read_mask(formats / "aparc_aseg.mgz")
    for value, towards_left in ((17, 1), (53, -1)):
        mask = read_mask(formats / "aparc_aseg.mgz", value)
        centre = mask.TransformContinuousIndexToPhysicalPoint(np.argwhere(array(mask)).mean(axis=0)[::-1].tolist())
        assert 15 < towards_left * centre[0] < 40
        assert 3 < volume_ml(mask) < 6


@pytest.mark.parametrize("name", MESHES)
def test_mesh(formats, name, capfd):
    triangles, low, high, volume = MESHES[name]
    surface = read_surface(formats / name)
    assert len(triangles_of(surface)) == pytest.approx(triangles, rel=0.02)  # less any duplicates
    assert points_of(surface).min(axis=0) == pytest.approx(low, abs=2e-3)
    assert points_of(surface).max(axis=0) == pytest.approx(high, abs=2e-3)
    mask = read_mask(surface)
    inside = positions(mask)[array(mask) > 0]
    assert np.ptp(inside, axis=0) == pytest.approx(np.subtract(high, low), rel=0.06)
    assert volume is None or 1000 * volume_ml(mask) == pytest.approx(volume, rel=0.03)
    assert capfd.readouterr() == ("", "")


def test_contours_are_no_surface(formats):
    with pytest.raises(InputError, match="contours.vtp holds lines"):
        read_mask(formats / "contours.vtp")


def test_point_list_in_ras(formats):
    points = read_named_points(formats / "landmarks.mrk.json")[1]
    assert points.shape == (32, 3)
    assert points[0] == pytest.approx((0.231, -2.933, -4.899), abs=1e-3)
    assert points.max(axis=0) == pytest.approx((34.727, 81.469, 27.66), abs=1e-3)


def test_hippocampus_halves_are_one_organ_and_the_two_sides_are_not(data):
    halves = data / "hippocampus/labels/hippocampus_001.nii.gz"
    assert volume_ml(read_mask(halves)) == pytest.approx(2.948)
    with pytest.raises(InputError, match="`label`: 47, 48"):
        read_mask(data / "brain/labels/brain_1000.nii.gz")


@pytest.mark.parametrize(
    "name", ["liver/images/ircad02.nii.gz", "formats/ras.hdr", "hippocampus/images/hippocampus_001.nii.gz"]
)
def test_a_scan_is_no_label(data, name):
    with pytest.raises(InputError, match="grey values"):
        read_mask(data / name)
