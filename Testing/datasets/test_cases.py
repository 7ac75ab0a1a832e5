import shutil

import nibabel as nib
import numpy as np
import pytest

from shapeprior import InputError
from shapeprior.datasets.cases import find_cases, find_images
from shapeprior.geometry.masks import crop_mask, mask_on_grid, volume_ml
from shapeprior.geometry.surfaces import make_surface, mask_to_surface, points_of, triangles_of
from shapeprior.io.reading import read_image
from shapeprior.io.writing import write_surface
from Testing.io.phantoms import FLIP, array, ball, dicom_slices, image_of, matrix, multi_frame, save, save_dicom

NUMBERS = (1, 2, 10)  # so that one name starts with another
# The folders given as labels and images; each case's label and image; its name; files to be passed over.
LAYOUTS = {
    "two folders": ("l", "i", "l/case_#.nii.gz", "i/case_#.nrrd", "case_#", ()),
    "beside": (".", ".", "case_#_seg.nii.gz", "case_#.nii.gz", "case_#", ()),
    "beside, images not named": (".", None, "case_#-label.nrrd", "case_#.nii.gz", "case_#", ()),
    "Slicer": (".", ".", "case #.seg.nrrd", "case #.nrrd", "case #", ()),
    "organ's name": (".", ".", "case_#_liver.nii.gz", "case_#.nii.gz", "case_#", ()),
    "organ and modality": (".", ".", "case_#_liver.nii.gz", "case_#_ct.nii.gz", "case_#", ()),
    "nnU-Net": ("l", "i", "l/h_#.nii.gz", "i/h_#_0000.nii.gz", "h_#", ["i/h_#_0001.nii.gz"]),
    "upper case": ("l", "i", "l/Case_#.NII.GZ", "i/case_#.Nrrd", "Case_#", ()),
    "non-Latin": ("l", "i", "l/Пацие\u0308нт #_seg.nii.gz", "i/Пациёнт #.nii.gz", "Пациёнт #", ()),
    "role first": (".", ".", "segmentation-#.nii", "volume-#.nii", "#", ()),
    "role run on": ("l", "i", "l/label00#.nii.gz", "i/img00#.nii.gz", "00#", ()),
    "images within labels": (".", "i", "case_#.nii.gz", "i/case_#.nii.gz", "case_#", ()),
    "labels within images": ("l", ".", "l/case_#.nii.gz", "case_#.nii.gz", "case_#", ()),
    "parent of both": (".", ".", "labels/case_#.nii.gz", "images/case_#.nii.gz", "case_#", ()),
    "parent of both, images not named": (".", None, "labelsTr/c#.nii.gz", "imagesTr/c#_0000.nii.gz", "c#", ()),
    "groups": ("l", "i", "l/controls/case_#.nii.gz", "i/case_#.nii.gz", "case_#", ()),
    "per person": (".", ".", "p#/segmentation.nii.gz", "p#/imaging.nii.gz", "p#", ()),
    "per person, organ's name": (".", ".", "p#/liver.nrrd", "p#/ct.nrrd", "p#", ()),
    "per person, any names": (".", ".", "p#/tracing#_mask.nrrd", "p#/export#.nrrd", "tracing#", ()),
    "BIDS": (
        "derivatives/labels", ".", "derivatives/labels/sub-#/anat/sub-#_desc-hippo_dseg.nii.gz",
        "sub-#/anat/sub-#_T1w.nii.gz", "sub-#", ["sub-#/anat/sub-#_T2w.nii.gz", "sub-#/func/sub-#_bold.nii.gz"],
    ),
    "BIDS sessions": (
        ".", ".", "derivatives/manual/sub-1/ses-#/anat/sub-1_ses-#_T2w_label-x_mask.nii.gz",
        "sub-1/ses-#/anat/sub-1_ses-#_T2w.nii.gz", "sub-1_ses-#_T2w", ["sub-1/ses-#/anat/sub-1_ses-#_T1w.nii.gz"],
    ),
    "FreeSurfer": (
        ".", ".", "s#/mri/aseg.mgz", "s#/mri/norm.mgz", "s#",
        ["s#/mri/T1.mgz", "s#/mri/wm.seg.mgz", "s#/mri/orig/001.mgz", "fsaverage/mri/aseg.mgz"],
    ),
}  # fmt: skip


def put(path, voxels):
    image = image_of(voxels.astype(np.uint8))
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".mgz":
        nib.save(nib.MGHImage(array(image).T, FLIP @ matrix(image)), path)
    else:
        save(image, path.with_name("new" + "".join(path.suffixes).lower())).rename(path)
    path.with_name(f"._{path.name}").write_bytes(b"\0\5\26\7")
    path.with_name(".DS_Store").touch()
    return path


def organ(number):
    return ball(radius=3 + NUMBERS.index(number))


def study(folder, label="l/case_#.nii.gz", image="i/case_#.nii.gz", others=()):
    for number in NUMBERS:
        put(folder / label.replace("#", str(number)), organ(number))
        put(folder / image.replace("#", str(number)), organ(number) * 100 + number)
        for other in others:
            put(folder / other.replace("#", str(number)), ball(radius=8) * 77)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(tmp_path, layout):
    labels, images, label, image, name, others = LAYOUTS[layout]
    study(tmp_path, label, image, others)
    cases = {case.name: case for case in find_cases(tmp_path / labels, images and tmp_path / images).cases}
    assert set(cases) == {name.replace("#", str(number)) for number in NUMBERS}
    for number in NUMBERS:
        case = cases[name.replace("#", str(number))]
        assert np.array_equal(array(case.read_image()), organ(number) * 100 + number)
        assert np.array_equal(array(mask_on_grid(case.mask, case.read_image())), organ(number))


def test_what_has_no_partner_is_listed(tmp_path):
    study(tmp_path)
    (tmp_path / "i/case_1.nii.gz").rename(tmp_path / "i/case_1_2.nii.gz")
    found = find_cases(tmp_path / "l", tmp_path / "i")
    assert {case.name: case.has_image for case in found.cases} == {"case_1": False, "case_2": True, "case_10": True}
    assert found.notes == (
        "Images with no label are left out: case_1_2.",
        "Labels with no image teach shape alone: case_1.",
    )


def test_labels_named_in_two_ways_are_all_labels(tmp_path):
    study(tmp_path)
    (tmp_path / "l/case_1.nii.gz").rename(tmp_path / "l/case_1_seg.nii.gz")
    assert [case.has_image for case in find_cases(tmp_path / "l", tmp_path / "i").cases] == [True] * 3


def test_a_label_beside_its_own_mesh_is_not_taken_for_a_scan(tmp_path):
    put(tmp_path / "a.nrrd", ball())
    write_surface(mask_to_surface(image_of(ball())), tmp_path / "a.stl")
    with pytest.raises(InputError, match="2 labels: .*a.stl, .*a.nrrd"):
        find_cases(tmp_path)


def test_a_name_chooses_among_one_file_per_structure(tmp_path):
    study(tmp_path, "s#/segmentations/liver.nii.gz", "s#/ct.nii.gz", ["s#/segmentations/spleen.nii.gz"])
    with pytest.raises(InputError, match="2 labels: .*liver.nii.gz, .*spleen.nii.gz.*`label`"):
        find_cases(tmp_path, tmp_path)
    cases = find_cases(tmp_path, tmp_path, "liver").cases
    assert {case.name: array(case.mask).sum() for case in cases} == {f"s{n}": organ(n).sum() for n in NUMBERS}


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("empty", "case_2.nii.gz is empty"),
        ("elsewhere", "case_2.nii.gz lies outside its image"),
        ("cut image", "case_2.nii.gz is damaged"),
        ("two images", "fits several images"),
        ("no match", "No label has the name of an image"),
        ("no labels", "holds no label"),
        ("no folder", "does not exist"),
    ],
)
def test_one_bad_case_is_named_before_the_work(tmp_path, fault, cause):
    study(tmp_path, image="i/other_#.nii.gz" if fault == "no match" else "i/case_#.nii.gz")
    label, image = tmp_path / "l/case_2.nii.gz", tmp_path / "i/case_2.nii.gz"
    if fault == "empty":
        put(label, organ(2) * 0)
    elif fault == "elsewhere":
        save(image_of(organ(2), origin=(0, 0, 0)), label)
    elif fault == "cut image":
        image.write_bytes(image.read_bytes()[:-40])
    elif fault == "two images":
        put(tmp_path / "i/case_2.nrrd", organ(2))
    elif fault.startswith(("no labels", "no folder")):
        shutil.rmtree(label.parent)
        if fault == "no labels":
            label.parent.mkdir()
    with pytest.raises(InputError, match=cause):
        find_cases(tmp_path / "l", tmp_path / "i")


def test_all_bad_cases_are_named_at_once():
    masks = [image_of(ball() * np.uint8(value)) for value in (0, 1, 0)]
    with pytest.raises(InputError, match="case 1 is empty.*\n.*: case 3"):
        find_cases(masks)


def test_a_cases_error_keeps_the_parameter_that_it_names():
    both = image_of((ball((12, 12, 5), 3) + 2 * ball((12, 12, 17), 4)).astype(np.uint8))
    with pytest.raises(InputError) as caught:
        find_cases([both, both])
    assert caught.value.parameter == "label"


def test_lists_in_memory_pair_by_position():
    mask, image = image_of(ball()), image_of(ball() * np.int16(50))
    cases = find_cases([mask, mask_to_surface(mask), mask], [image, image, None]).cases
    assert [case.has_image for case in cases] == [True, True, False]
    assert volume_ml(cases[1].mask) == pytest.approx(volume_ml(mask), rel=0.01)
    assert find_cases(cases[:2]).cases == cases[:2]
    with pytest.raises(InputError, match="2 labels and 1 images"):
        find_cases([mask, mask], [image])


def test_lists_of_files_pair_by_name_or_else_by_position(tmp_path):
    study(tmp_path)
    labels, images = ([tmp_path / f"{side}/case_{number}.nii.gz" for number in NUMBERS] for side in "li")
    assert [case.image_source for case in find_cases(labels, images[::-1]).cases] == images
    images = [image.rename(image.with_name(f"{letter}.nii.gz")) for image, letter in zip(images, "zyx", strict=True)]
    assert [case.image_source for case in find_cases(labels, images).cases] == images


def test_cut_means_the_images_edge_and_not_that_of_a_cropped_label():
    whole, at_edge = image_of(ball()), image_of(ball((2, 10, 11)))
    labels = [whole, crop_mask(whole), crop_mask(at_edge, 3), at_edge, crop_mask(whole)]
    cases = find_cases(labels, [whole, whole, whole, None, None]).cases
    assert [case.cut for case in cases] == [False, False, True, True, False]


def test_the_mask_is_cleaned_and_the_truth_is_not():
    spoiled = ball() | ball((2, 2, 21), 2)
    found = find_cases([image_of(spoiled)])
    assert (array(found.cases[0].mask).sum(), array(found.cases[0].read_truth()).sum()) == (ball().sum(), spoiled.sum())
    assert "Stray pieces" in found.notes[0]


def test_a_mesh_in_undeclared_ras_is_explained(tmp_path):
    surface = mask_to_surface(image_of(ball()))
    write_surface(make_surface(points_of(surface) * (-1, -1, 1), triangles_of(surface)), tmp_path / "l/a.stl")
    put(tmp_path / "i/a.nrrd", ball())
    with pytest.raises(InputError, match="would fit if its positions were RAS"):
        find_cases(tmp_path / "l", tmp_path / "i")


@pytest.mark.parametrize(
    ("labels", "images", "label", "series"),
    [("l", "i", "l/p#.nrrd", "i/p#/study/series"), (".", ".", "p#/Segmentation.seg.nrrd", "p#/DICOM/0001")],
)
def test_dicom_folders_as_images(tmp_path, labels, images, label, series):
    for number in NUMBERS:
        folder = tmp_path / series.replace("#", str(number))
        save_dicom(dicom_slices(np.arange(6) + 20 * number, study=f"1.{number}"), folder)
        save_dicom(dicom_slices([0], series=2, study=f"1.{number}"), folder.with_name("scout"))
        mask = read_image(folder) > 30000
        mask[4:9, 4:9, 2:4] = 1
        save(mask, tmp_path / label.replace("#", str(number)))
    cases = find_cases(tmp_path / labels, tmp_path / images).cases
    assert {case.name: case.read_image().GetOrigin()[2] for case in cases} == {f"p{n}": 20 * n for n in NUMBERS}


def test_a_batch_gets_distinct_names(tmp_path):
    files = ["a/ct.nii.gz", "b/CT.nii.gz", "b/x.nii.gz", "b/x.nrrd", "b/x_2.nrrd", "b/x_seg.nii.gz", "s/mri/T1.mgz"]
    for file in files:
        put(tmp_path / file, ball())
    (tmp_path / "a/notes.txt").touch()
    names = {name: path.relative_to(tmp_path).as_posix() for name, path in find_images([tmp_path, tmp_path / files[0]])}
    assert names == {"a_ct": files[0], "b_CT": files[1], "x": files[2], "x_3": files[3], "x_2": files[4], "s": files[6]}


def test_a_batch_tells_one_examination_from_several_people(tmp_path):
    for person, series in ((1, 1), (1, 2), (2, 1)):
        save_dicom(dicom_slices([0, 1, 2], study=f"1.{person}", series=series), tmp_path / f"p{person}/s{series}")
    assert find_images(tmp_path) == [("p1", tmp_path / "p1"), ("p2", tmp_path / "p2")]
    assert find_images(tmp_path / "p1") == [("p1", tmp_path / "p1")]
    save_dicom(dicom_slices([0]), tmp_path / "p2")  # a stray file hides no scan beside it
    put(tmp_path / "p2/a.nrrd", ball())
    assert [name for name, _ in find_images(tmp_path / "p2")] == ["a", "s1"]


def test_multi_frame_files_of_several_people_are_a_scan_each(tmp_path):
    for person in "ab":
        dataset = multi_frame(dicom_slices([0, 1, 2]))
        dataset.PatientID = person
        dataset.save_as(tmp_path / f"{person}.dcm", enforce_file_format=True)
    assert find_images(tmp_path) == [("a", tmp_path / "a.dcm"), ("b", tmp_path / "b.dcm")]
