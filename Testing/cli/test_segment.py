import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk

import shapeprior
from shapeprior.io.labels import read_mask
from shapeprior.synthetic import make_case
from Testing.helpers import UNSEEN, blank_scan, dice, rows_of, voxels


def deepest_point(mask):
    depth = voxels(sitk.SignedMaurerDistanceMap(mask, insideIsPositive=True))
    return mask.TransformIndexToPhysicalPoint([int(i) for i in np.unravel_index(depth.argmax(), depth.shape)[::-1]])


def value_at(path, point):
    mask = sitk.ReadImage(path)
    return mask[mask.TransformPhysicalPointToIndex(point)]


def test_one_scan_gives_the_mask_that_python_gives_its_volume_and_its_surface(command, bean_model, scan, truth):
    status, out, error = command("segment", bean_model, scan, "-o", "mask.nrrd", "--surface", "ply")
    result = shapeprior.load_model(bean_model).segment(scan)
    assert (status, error) == (0, "")
    assert dice("mask.nrrd", result.mask) == 1 and dice("mask.nrrd", truth) > 0.8
    assert f"{result.volume_ml:.3f} ml, quality {result.diagnostics.quality:.3f}" in out and "partial" not in out
    assert shapeprior.score(read_mask("mask.ply"), "mask.nrrd").dice > 0.95


def test_an_organ_that_runs_out_of_the_scan_is_called_partial(command, lobe_model):
    sitk.WriteImage(make_case("lobe", UNSEEN)[0][:, :, 18:], "cut.nrrd")
    assert "volume is partial" in command("segment", lobe_model, "cut.nrrd", "-o", "mask.nrrd")[1]


def test_an_existing_file_needs_overwrite_and_an_input_is_never_replaced(command, bean_model, scan, truth):
    Path("mask.nrrd").write_text("traced by hand")
    assert command("segment", bean_model, scan, "-o", "mask.nrrd")[0] == 2
    assert Path("mask.nrrd").read_text() == "traced by hand"
    assert command("segment", bean_model, scan, "-o", scan, "--overwrite")[0] == 2
    assert command("segment", bean_model, scan, "-o", "mask.nrrd", "--overwrite")[0] == 0
    assert dice("mask.nrrd", truth) > 0.8


def test_no_organ_gives_status_3_and_no_mask_and_a_bad_file_gives_2(command, bean_model, scan):
    status, _, error = command("segment", bean_model, blank_scan("blank.nii"), "-o", "mask.nii")
    assert status == 3 and "blank.nii" in error and not Path("mask.nii").exists()
    assert command("segment", bean_model, "blank.nii", scan, "-o", "masks")[0] == 3
    assert command("segment", bean_model, "blank.nii", "absent.nii", scan, "-o", "masks")[0] == 2
    assert [path.name for path in Path("masks").glob("*.nii*")] == [scan.name]


@pytest.mark.parametrize("way", ["lps", "ras", "list", "table"])
def test_a_point_marked_outside_ends_outside(command, bean_model, scan, truth, way):
    left, back, up = point = deepest_point(sitk.ReadImage(truth) - sitk.BinaryErode(sitk.ReadImage(truth), [2] * 3))
    points = [{"label": "Outside-1", "position": [-left, -back, up]}]
    markup = {"type": "Fiducial", "coordinateSystem": "RAS", "controlPoints": points}
    Path("p.mrk.json").write_text(json.dumps({"markups": [markup]}))
    Path("p.csv").write_text(f"case,kind,r,a,s\nother,near,0,0,0\ncase_0,outside,{-left},{-back},{up}\n")
    options = {
        "lps": ["--outside", *point],
        "ras": ["--outside", -left, -back, up, "--ras"],
        "list": ["--points", "p.mrk.json"],
        "table": ["--points", "p.csv"],
    }
    assert command("segment", bean_model, scan, "-o", "plain.nii")[0] == 0
    assert command("segment", bean_model, scan, "-o", "out/", *options[way])[0] == 0
    assert (value_at("plain.nii", point), value_at(f"out/{scan.name}", point)) == (1, 0)


@pytest.mark.parametrize("out", ["mask.nii", "masks/"])
def test_a_point_beyond_the_scan_brings_up_ras_unless_that_was_given(command, bean_model, scan, out):
    line = ("segment", bean_model, scan, "-o", out, "--inside", 500, 0, 0)
    status, _, error = command(*line)
    assert status == 2 and "--inside" in error and "LPS millimetres, or RAS with --ras" in error
    assert "--ras" not in command(*line, "--ras")[2]


def test_a_batchs_table_names_the_command_lines_options(command, bean_model, scan):
    assert command("segment", bean_model, scan, "-o", "masks")[0] == 0
    assert command("segment", bean_model, scan, "-o", "masks", "--seed", 1)[0] == 2
    assert "--overwrite" in rows_of("masks/results.csv")[0]["message"]


@pytest.mark.slow
def test_one_scan_is_segmented_and_scored_without_the_slow_imports(bean_model, scan, truth, tmp_path):
    for line in (["segment", bean_model, scan, "-o", tmp_path / "m.nii"], ["score", tmp_path / "m.nii", truth]):
        launch = [sys.executable, "-X", "importtime", "-m", "shapeprior", *line]
        log = subprocess.run(launch, capture_output=True, text=True, check=True).stderr
        imported = {entry.rpartition("|")[2].strip().partition(".")[0] for entry in log.splitlines()}
        assert "SimpleITK" in imported and not imported & {"matplotlib", "vtkmodules", "sklearn"}


def test_both_sides_give_their_union_and_a_mask_for_each(command, bean_model, scan, truth):
    model = shapeprior.load_model(bean_model)
    replace(model, trained=replace(model.trained, card=replace(model.card, paired=True, side="left"))).save(
        "pair.spmodel"
    )
    for name, half in (("pair.nii.gz", voxels(scan)), ("truth.nii.gz", voxels(truth))):
        sitk.WriteImage(sitk.GetImageFromArray(np.concatenate([half[..., ::-1], half], axis=2)), name)

    Path("mask_right.nii.gz").write_text("traced by hand")
    assert "mask_right.nii.gz" in command("segment", "pair.spmodel", "pair.nii.gz", "-o", "mask.nii.gz")[2]
    status, out, _ = command("segment", "pair.spmodel", "pair.nii.gz", "-o", "mask.nii.gz", "--overwrite")
    left, right = voxels("mask_left.nii.gz"), voxels("mask_right.nii.gz")
    assert status == 0 and "left bean" in out and "right bean" in out
    assert np.array_equal(left | right, voxels("mask.nii.gz")) and dice("mask.nii.gz", "truth.nii.gz") > 0.8
    assert np.argwhere(left)[:, 2].min() > np.argwhere(right)[:, 2].max()

    assert command("segment", "pair.spmodel", "pair.nii.gz", "-o", "masks")[0] == 0
    sitk.WriteImage(sitk.BinaryErode(sitk.ReadImage("masks/pair_left.nii.gz")), "masks/pair_left.nii.gz")
    assert command("segment", "pair.spmodel", "pair.nii.gz", "-o", "masks")[0] == 0
    (row,) = rows_of("masks/results.csv")
    volumes = [voxels("masks/pair_left.nii.gz").sum() / 1000, right.sum() / 1000]
    assert [float(row[name]) for name in ("left_ml", "right_ml", "volume_ml")] == pytest.approx(
        [*volumes, sum(volumes)]
    )

    Path("groups.csv").write_text("case,group\npair,a\n")
    assert "pair_left" in command("compare", "pair.spmodel", "masks", "--groups", "groups.csv", "-o", "out")[2]
