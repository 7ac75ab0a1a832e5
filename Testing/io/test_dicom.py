import io
import shutil
from pathlib import Path

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from PIL import Image
from pydicom import uid
from pydicom.encaps import encapsulate

from shapeprior import InputError
from shapeprior.io.gaps import gaps_in, refuse_gaps
from shapeprior.io.reading import read_image
from Testing.io.phantoms import array, dicom_slices, multi_frame, positions, ramp, save_dicom

EVEN = np.arange(10) * 2.5


def assert_ramp(image, add=0, rows=slice(None)):
    np.testing.assert_allclose(array(image)[:, rows], ramp(positions(image))[:, rows] + add, atol=1.5)
    axes = np.reshape(image.GetDirection(), (3, 3))
    np.testing.assert_allclose(axes.T @ axes, np.eye(3), atol=1e-5)


def test_nested_folder_with_stray_files_and_copies(tmp_path, capfd):
    paths = save_dicom(dicom_slices(EVEN[::-1]), tmp_path / "Иванов/study/series")
    shutil.copy(paths[3], paths[3].with_name("copy of it.DCM"))
    for name in ("README.txt", ".DS_Store", "._" + paths[0].name, "viewer.exe"):
        paths[0].with_name(name).write_bytes(b"stray" * 50)
    (report,) = dicom_slices([0], series=9, SOPClassUID=uid.BasicTextSRStorage)
    del report.PixelData, report.Rows
    save_dicom([report], tmp_path)
    image = read_image(tmp_path)
    assert (image.GetSize(), image.GetSpacing(), image.GetOrigin()) == ((18, 14, 10), (1.5, 2, 2.5), (-10, 5, 0))
    assert image.GetMetaDataKeys() == ()
    assert_ramp(image)
    assert capfd.readouterr() == ("", "")


def test_old_files_with_no_preamble(tmp_path):
    for number, dataset in enumerate(dicom_slices(EVEN)):
        del dataset.file_meta
        dataset.save_as(tmp_path / f"I{number}", implicit_vr=True)
    assert_ramp(read_image(tmp_path))


def test_rounded_positions_need_no_interpolation(tmp_path):
    save_dicom(dicom_slices(np.round(np.arange(60) * 0.625, 2)), tmp_path)
    assert read_image(tmp_path).GetDepth() == 60


@pytest.mark.parametrize("tilt", [0, 15, -15])
@pytest.mark.parametrize("heights", [EVEN, [0, 1, 2, 3, 4, 7, 10, 13, 16], [0, 4, 8, 9.1, 14, 19, 24]])
def test_tilted_and_uneven_slices(tmp_path, tilt, heights):
    save_dicom(dicom_slices(heights, tilt=tilt, size=(30, 18)), tmp_path)
    image = read_image(tmp_path)
    assert_ramp(image, rows=slice(5, -5))
    assert image.GetSpacing()[2] * (image.GetDepth() - 1) == pytest.approx(heights[-1] * np.cos(np.radians(tilt)), 1e-4)


def compressed(dataset, codec, folder):
    frames = dataset.pixel_array.reshape(-1, dataset.Rows, dataset.Columns)
    if codec == "RLE":
        dataset.compress(uid.RLELossless)
        return dataset
    fragments = []
    for frame in frames:
        if codec == "JPEG 2000":
            Image.fromarray(frame).save(stream := io.BytesIO(), "JPEG2000", no_jp2=True)
            fragments.append(stream.getvalue())
            syntax = uid.JPEG2000Lossless
        else:
            sitk.WriteImage(sitk.GetImageFromArray(frame), str(folder / ".frame.dcm"), True, compressor="JPEG")
            coded = pydicom.dcmread(folder / ".frame.dcm")
            fragments.append(next(pydicom.encaps.generate_frames(coded.PixelData, number_of_frames=1)))
            syntax = coded.file_meta.TransferSyntaxUID
    dataset.PixelData, dataset.file_meta.TransferSyntaxUID = encapsulate(fragments), syntax
    assert syntax.is_compressed
    return dataset


@pytest.mark.parametrize("codec", [None, "RLE", "JPEG 2000", "JPEG lossless"])
@pytest.mark.parametrize("enhanced", [False, True])
def test_compressed_and_multi_frame_files_whole_and_cut(tmp_path, capfd, codec, enhanced):
    datasets = [multi_frame(dicom_slices(EVEN[::-1]))] if enhanced else dicom_slices(EVEN)
    paths = save_dicom([compressed(dataset, codec, tmp_path) if codec else dataset for dataset in datasets], tmp_path)
    image = read_image(paths[0] if enhanced else tmp_path)
    assert image.GetSize() == (18, 14, 10)
    assert_ramp(image)

    whole = paths[-1].read_bytes()  # the last slice, whose loss would leave no gap
    for length in range(132, len(whole) - 10, len(whole) // 12):
        paths[-1].write_bytes(whole[:length])
        with pytest.raises(InputError, match=f"{paths[-1].name} is damaged"):
            read_image(tmp_path)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("name", ["MR_small_jpeg_ls_lossless", "MR_small_jp2klossless", "J2K_pixelrep_mismatch"])
def test_signed_pixels_from_other_encoders_are_decoded_as_gdcm_does(tmp_path, name):
    source = Path(pydicom.__file__).parent / "data" / "test_files" / f"{name}.dcm"
    dataset = pydicom.dcmread(source)
    dataset.ImageOrientationPatient = [1, 0, 0, 0, 1, 0]
    for height in range(3):
        dataset.ImagePositionPatient = [0, 0, height]
        dataset.save_as(tmp_path / f"{height}.dcm")
    assert np.array_equal(array(read_image(tmp_path))[0], array(sitk.ReadImage(source))[0])


def test_several_series_get_a_list(tmp_path):
    save_dicom(dicom_slices(EVEN, series=2, SeriesDescription="Arterial"), tmp_path)
    save_dicom(dicom_slices(EVEN[:6], series=7, add=100, SeriesDescription="Portal"), tmp_path)
    with pytest.raises(
        InputError, match=r"`series`:\n  2: CT Arterial, 10 slices.*\n  7: CT Portal, 6 slices"
    ) as caught:
        read_image(tmp_path)
    assert "Secret" not in str(caught.value)
    assert_ramp(read_image(tmp_path, series=7), add=100)
    with pytest.raises(InputError, match="no series 1"):
        read_image(tmp_path, series=1)


@pytest.mark.parametrize(
    ("tag", "shift", "count"),
    [("AcquisitionNumber", 0, 10), ("AcquisitionNumber", 0.4, 10), ("EchoNumbers", 0, 7), (None, 0, 10)],
)
def test_phases_of_one_series_are_never_mixed(tmp_path, tag, shift, count):
    first = dicom_slices(EVEN, **({tag: 1} if tag else {}))
    second = dicom_slices(EVEN[:count] + shift, add=100, **({tag: 2} if tag else {}))
    for dataset in second:
        dataset.InstanceNumber += 10
    save_dicom(first + second, tmp_path)
    with pytest.raises(InputError, match="holds 2 series"):
        read_image(tmp_path)
    assert_ramp(read_image(tmp_path, series=1))
    assert_ramp(read_image(tmp_path, series=2), add=100)


def test_slabs_of_one_scan_are_joined(tmp_path):
    save_dicom(dicom_slices(EVEN, AcquisitionNumber=1) + dicom_slices(EVEN + 22.5, AcquisitionNumber=2), tmp_path)
    assert read_image(tmp_path).GetDepth() == 19


def test_scouts_are_passed_over(tmp_path):
    save_dicom(dicom_slices([0, 9, 18], series=1, ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"]), tmp_path)
    with pytest.raises(InputError, match="only scouts"):
        read_image(tmp_path)
    save_dicom(dicom_slices([0, 9, 18], series=2, SeriesDescription="3-plane survey"), tmp_path)
    save_dicom(dicom_slices(EVEN, series=3) + dicom_slices([0], series=3, tilt=90), tmp_path)
    assert read_image(tmp_path).GetDepth() == 10


def test_one_slice_points_to_its_folder(tmp_path):
    with pytest.raises(InputError, match="give their folder"):
        read_image(save_dicom(dicom_slices(EVEN), tmp_path)[0])


@pytest.mark.parametrize("lost", [[12], [12, 13, 14], [12, 14]])
def test_missing_slices_are_refused_through_the_organ(tmp_path, lost):
    save_dicom([part for index, part in enumerate(dicom_slices(np.arange(20) * 2.0)) if index not in lost], tmp_path)
    with pytest.raises(InputError, match="missing slices: there is a gap of [48] mm"):
        read_image(tmp_path)
    image = read_image(tmp_path, bridge_gaps=True)
    assert image.GetDepth() == 20
    assert_ramp(image)
    organ = image > 30000
    organ[4:9, 4:9, 2:8] = 1
    refuse_gaps(gaps_in(image), image, organ)
    organ[4:9, 4:9, 2:18] = 1
    with pytest.raises(InputError, match="missing slices through the organ"):
        refuse_gaps(gaps_in(image), image, organ)


def test_a_gap_shows_without_instance_numbers(tmp_path):
    save_dicom(dicom_slices(np.delete(EVEN, 4)), tmp_path)
    with pytest.raises(InputError, match="gap of 5 mm at .* S 10.0"):
        read_image(tmp_path)


def test_a_series_beyond_the_limit_is_refused_before_its_pixels_are_read(tmp_path):
    slices = dicom_slices(EVEN)
    for dataset in slices:
        dataset.Rows = dataset.Columns = 30000
    save_dicom(slices, tmp_path)
    with pytest.raises(InputError, match="claims 30000 x 30000 x 10"):
        read_image(tmp_path)
