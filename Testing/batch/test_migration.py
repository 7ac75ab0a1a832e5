"""`released/` holds made-up scans and the batch folder that ShapePrior 0.1.0 made of them. Never write it anew.

Version 0.1.0 read scaled.nii.gz with nibabel and the others with SimpleITK. Only the records' paths were edited.
"""

import json
import shutil
from pathlib import Path

import pytest
import SimpleITK as sitk

from shapeprior import load_model, segment_many
from Testing.helpers import Report, rows_of, voxels

MODEL = Path(__file__).parents[1] / "model" / "formats" / "1-bean.spmodel"
GUIDED = {
    "near": (0, 0, 0),
    "inside": [(0, 1.5, 0)],
    "outside": [(3, 15, 8), (-0.1, -14, -9)],
    "ras": True,
    "seed": 3,
    "refine": False,
}


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).with_name("released"), tmp_path / "study"))


def masks():
    return {path.name: path.read_bytes() for path in Path("masks").glob("*.n*")}


def run(name, model=MODEL, **settings):
    batch = segment_many(model, [f"scans/{name}"], "masks", **settings)
    return batch.rows[0].status, batch.skipped


def version(case):
    return json.loads(Path(f"masks/.shapeprior/{case}.json").read_text()).get("version")


@pytest.mark.parametrize("saved_anew", [False, True])
def test_the_folder_goes_on_whole(saved_anew):
    load_model(MODEL).save("anew.spmodel")
    model = "anew.spmodel" if saved_anew else MODEL
    masks_before, rows_before = masks(), rows_of("masks/results.csv")
    unguided = [path for path in sorted(Path("scans").iterdir()) if path.name != "guided.nii.gz"]

    for _ in ("released records", "migrated records"):
        batch = segment_many(model, unguided, "masks")
        assert ([row.status for row in batch.rows], batch.skipped) == (["not found", "corrected", *["done"] * 4], 5)
        assert run("guided.nii.gz", model, **GUIDED) == ("done", 1)
        assert masks() == masks_before and len(Report(batch.report).captions) == 6
        for row, before in zip(rows_of(batch.table)[1:], rows_before[1:], strict=True):
            assert float(row["volume_ml"]) == pytest.approx(float(before["volume_ml"]), rel=1e-6)
            assert row | {"volume_ml": ""} == before | {"volume_ml": ""}
        assert {version(row["case"]) for row in rows_before} == {2}


@pytest.mark.parametrize("name", ["oblique.nii.gz", "tilted.nrrd"])
def test_a_correction_that_the_release_never_saw_is_kept(name):
    mask = sitk.BinaryErode(sitk.ReadImage(f"masks/{name}"))
    sitk.WriteImage(mask, f"masks/{name}")
    before = masks()
    (row,) = segment_many(MODEL, [f"scans/{name}"], "masks", seed=9, overwrite=True).rows
    assert row.status == "corrected" and masks() == before
    assert row.volume_ml == pytest.approx(voxels(mask).sum() * 0.9375 * 1.03 * 1.1 / 1000, rel=1e-5)


def test_other_inputs_are_not_taken_for_the_released_ones_and_spoil_no_record():
    assert run("guided.nii.gz", **GUIDED | {"inside": [(0, 2, 0)]}) == ("failed", 0)
    assert run("plain.nii.gz", seed=1) == ("failed", 0)
    assert run("plain.nii.gz", MODEL.with_name("1-lobe.spmodel")) == ("failed", 0)
    assert run("oblique.nii.gz", spacing=(1, 1, 1)) == ("failed", 0)
    assert run("corrected.nii.gz", seed=1) == ("corrected", 1)
    assert run("guided.nii.gz", **GUIDED) == run("plain.nii.gz") == run("oblique.nii.gz") == ("done", 1)
    assert run("corrected.nii.gz") == ("corrected", 1) and version("corrected") == 2

    shutil.copy("scans/guided.nii.gz", "scans/scaled.nii.gz")
    assert run("scaled.nii.gz") == ("failed", 0)
