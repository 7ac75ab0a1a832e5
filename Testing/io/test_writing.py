import gzip
import importlib.metadata
import json
import os
import subprocess
import sys

import nibabel as nib
import nrrd
import numpy as np
import pytest
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

from shapeprior import InputError
from shapeprior.geometry.surfaces import mask_to_surface, points_of
from shapeprior.io.formats import MASK_OUTPUTS, SURFACE_OUTPUTS
from shapeprior.io.labels import read_mask
from shapeprior.io.meshes import read_surface
from shapeprior.io.reading import read_image
from shapeprior.io.terminology import terminology
from shapeprior.io.writing import check_output, whole_file, write_mask, write_surface
from Testing.io.phantoms import (
    FLIP,
    OBLIQUE,
    array,
    assert_same,
    ball,
    dicom_slices,
    image_of,
    matrix,
    positions,
    save_dicom,
)

MASK = image_of(ball(shape=(20, 22, 24)))
DIRECTIONS = {"oblique": OBLIQUE, "rounded": OBLIQUE.round(3), "sheared": [(1, 0, 0.6), (0, 1, 0), (0, 0, 0.8)]}
LEFT_HIPPOCAMPUS = terminology("hippocampus", "5366008", "left")


@pytest.mark.parametrize("suffix", MASK_OUTPUTS)
@pytest.mark.parametrize("direction", DIRECTIONS)
def test_other_readers_put_a_mask_where_it_was(tmp_path, capfd, suffix, direction):
    mask, path = image_of(array(MASK), direction=DIRECTIONS[direction]), tmp_path / f"a{suffix}"
    write_mask(mask, path)
    if suffix.startswith(".nii"):
        voxels, to_lps = np.asarray(nib.load(path).dataobj).T, FLIP @ nib.load(path).affine
    elif suffix.endswith(".nrrd"):
        voxels, header = nrrd.read(str(path), index_order="C")
        assert header["space"] == "left-posterior-superior"
        to_lps = np.column_stack([header["space directions"].T, header["space origin"]])
    else:
        voxels, to_lps = array(sitk.ReadImage(path)), matrix(sitk.ReadImage(path))
    assert np.array_equal(voxels, array(mask))
    np.testing.assert_allclose(to_lps[:3], matrix(mask)[:3], atol=1e-4)
    assert_same(read_mask(path), mask)
    assert capfd.readouterr() == ("", "")
    if direction != "sheared":
        assert_same(sitk.ReadImage(path), mask, atol=5e-3)


@pytest.mark.parametrize(("sform_code", "qform_code"), [(1, 1), (2, 1), (2, 0), (0, 1)])
def test_itk_combines_a_mask_with_its_scan(tmp_path, sform_code, qform_code):
    random = np.random.default_rng(0)
    for radians in (0, 0.02, 0.02, 1) * 3:
        to_ras = np.eye(4)
        turn = Rotation.from_rotvec(radians * random.normal(size=3)).as_matrix() * random.choice([-1, 1], 3)
        to_ras[:3] = np.column_stack([turn * random.uniform(0.3, (1, 1, 7)), 300 * random.normal(size=3)])
        stored = nib.Nifti1Image(np.ones((4, 5, 6), np.int16), to_ras)
        stored.set_sform(to_ras, sform_code)
        stored.set_qform(to_ras, qform_code)
        nib.save(stored, path := tmp_path / "scan.nii.gz")
        for suffix in (".nii.gz", ".nrrd", ".mha"):
            write_mask(read_image(path) > 0, tmp_path / f"mask{suffix}")
            assert array(sitk.And(sitk.ReadImage(path) > 0, sitk.ReadImage(tmp_path / f"mask{suffix}"))).all()


def test_slicer_puts_every_output_where_it_was(tmp_path):
    try:
        importlib.metadata.version("slicer-core")
    except importlib.metadata.PackageNotFoundError:
        pytest.skip("needs slicer-core")
    for suffix in MASK_OUTPUTS:
        write_mask(MASK, tmp_path / f"a{suffix}", name="Гиппокамп", colour=(1, 0.5, 0), terminology=LEFT_HIPPOCAMPUS)
    for suffix in SURFACE_OUTPUTS:
        write_surface(mask_to_surface(MASK), tmp_path / f"a{suffix}")
    subprocess.run([sys.executable, "-m", "Testing.io.read_in_slicer", tmp_path], check=True, capture_output=True)
    found = json.loads((tmp_path / "found.json").read_text())
    assert found.pop("segment") == ["Гиппокамп", [1, 0.5, 0], LEFT_HIPPOCAMPUS]
    assert len(found) == len(MASK_OUTPUTS + SURFACE_OUTPUTS)
    for name, centre in found.items():
        assert centre == pytest.approx(positions(MASK)[12, 10, 11] * (-1, -1, 1), abs=0.01), name


def test_a_segmentation_describes_its_segment_and_a_name_stays_a_name(tmp_path):
    path = tmp_path / "a.seg.nrrd"
    write_mask(MASK, path, name="left\nspace origin: (0,0,0)", colour=(1, 0.5, 0), terminology=LEFT_HIPPOCAMPUS)
    header = nrrd.read_header(str(path))
    assert (header["Segment0_Color"], header["Segment0_Extent"]) == ("1 0.5 0", "5 17 4 16 6 18")
    assert "~SCT^5366008^Hippocampus~SCT^7771000^Left~" in header["Segment0_Tags"]
    assert_same(read_mask(path, "left space origin: (0,0,0)"), MASK)
    assert terminology("a~b^c|d", "1", None).count("~") == LEFT_HIPPOCAMPUS.count("~")


@pytest.mark.parametrize("suffix", MASK_OUTPUTS)
def test_no_header_field_is_carried_over(tmp_path, suffix):
    mask, path = sitk.Image(MASK), tmp_path / f"a{suffix}"
    for key in ("0010|0010", "descrip", "aux_file", "ITK_FileNotes", "PatientName"):
        mask.SetMetaData(key, "Secret")
    write_mask(mask, path)
    assert b"Secret" not in (gzip.decompress(path.read_bytes()) if suffix == ".nii.gz" else path.read_bytes())


@pytest.mark.parametrize("suffix", SURFACE_OUTPUTS)
def test_a_surface_declares_its_space(tmp_path, suffix):
    surface, path = mask_to_surface(MASK), tmp_path / "новая папка" / f"肝臓{suffix.upper()}"
    write_surface(surface, path)
    assert (b'Name="SPACE"' if suffix == ".vtp" else b"SPACE=LPS") in path.read_bytes()
    assert points_of(read_surface(path)).mean(axis=0) == pytest.approx(points_of(surface).mean(axis=0), abs=1e-3)
    assert list(path.parent.iterdir()) == [path]
    assert surface.GetFieldData().GetNumberOfArrays() == 0


@pytest.mark.parametrize("name", ["a.tif", "a.hdr", "a.vtk", "a.mhd", "a"])
def test_formats_that_lose_the_position_or_need_two_files_are_refused(tmp_path, name):
    with pytest.raises(InputError, match="must end in .nii.gz"):
        write_mask(MASK, tmp_path / name)


def test_an_existing_file_needs_overwrite_and_an_input_is_never_replaced(tmp_path):
    path, link = tmp_path / "labels/a.nii.gz", tmp_path / "link.nii.gz"
    check_output(path, overwrite=False)
    assert not list(tmp_path.iterdir())
    write_mask(MASK, path)
    os.link(path, link)
    with pytest.raises(InputError, match="overwrite=True"):
        check_output(path, overwrite=False)
    check_output(path, overwrite=True, inputs=[MASK, None, "liver"])
    for source in (path, link, tmp_path / "labels/../labels/a.nii.gz", path.parent):
        with pytest.raises(InputError, match="one of the inputs"):
            check_output(path, overwrite=True, inputs=[source])


def test_a_mask_among_dicom_slices_may_be_replaced_and_a_slice_may_not(tmp_path):
    first, *_ = save_dicom(dicom_slices([0, 1, 2]), tmp_path)
    write_mask(MASK, tmp_path / "mask.nrrd")
    check_output(tmp_path / "mask.nrrd", overwrite=True, inputs=[tmp_path])
    with pytest.raises(InputError, match="one of the inputs"):
        check_output(first, overwrite=True, inputs=[tmp_path])


def test_an_unwritable_output_is_reported_first(tmp_path):
    (tmp_path / "file").touch()
    for path, cause in ((tmp_path / "file/a.nrrd", "not a folder"), (tmp_path, "it is a folder")):
        with pytest.raises(InputError, match=cause):
            check_output(path, overwrite=True)


def test_a_read_only_folder_is_reported_first(tmp_path):
    tmp_path.chmod(0o500)
    if os.access(tmp_path, os.W_OK):
        pytest.skip("this user may write anywhere")
    with pytest.raises(InputError, match="Permission denied"):
        check_output(tmp_path / "new/a.nrrd", overwrite=False)


def test_ctrl_c_leaves_the_earlier_file_and_nothing_else(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("earlier")
    with pytest.raises(KeyboardInterrupt), whole_file(path) as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


def test_a_kill_leaves_the_earlier_file_and_the_next_run_tidies_up(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("earlier")
    script = """if True:
        import os, sys
        from shapeprior.io.writing import whole_file
        with whole_file(sys.argv[1]) as temporary:
            temporary.write_text("half")
            os._exit(9)"""
    assert subprocess.run([sys.executable, "-c", script, path]).returncode == 9
    assert [file.read_text() for file in tmp_path.iterdir() if not file.name.startswith(".")] == ["earlier"]
    with whole_file(path) as temporary:
        temporary.write_text("later")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["later"]


@pytest.mark.parametrize("suffix", MASK_OUTPUTS + SURFACE_OUTPUTS)
def test_a_full_disk_harms_no_earlier_file(tmp_path, suffix):
    resource = pytest.importorskip("resource")
    path = tmp_path / f"a{suffix}"
    write, content = (write_mask, MASK) if suffix in MASK_OUTPUTS else (write_surface, mask_to_surface(MASK))
    write(content, path)
    earlier = path.read_bytes()
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    for room in (0, 100, len(earlier) // 2, len(earlier) - 12, len(earlier) - 2):
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, usual[1]))
        try:
            with pytest.raises(InputError, match="cannot be written"):
                write(content, path)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, usual)
        assert [file.read_bytes() for file in tmp_path.iterdir()] == [earlier]


@pytest.mark.parametrize("suffix", MASK_OUTPUTS)
def test_one_mask_gives_the_same_bytes_under_any_name(tmp_path, suffix):
    for name in ("a", "other"):
        write_mask(image_of(ball()), tmp_path / f"{name}{suffix}")
    assert (tmp_path / f"a{suffix}").read_bytes() == (tmp_path / f"other{suffix}").read_bytes()
