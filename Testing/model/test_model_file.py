import io
import json
import pickle
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk

import shapeprior
from shapeprior import InputError
from shapeprior.model.archive import MANIFEST, MOST_BYTES
from shapeprior.synthetic import make_case


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def packed(contents, path):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in contents.items():
            archive.writestr(name, content)
    return path


@pytest.mark.slow
def test_a_saved_model_gives_the_same_mask_and_names_no_case(tmp_path):
    for seed in range(3):
        for folder, image in zip(("images", "labels"), make_case("bean", seed), strict=True):
            (tmp_path / folder).mkdir(exist_ok=True)
            sitk.WriteImage(image, tmp_path / folder / f"private{seed}.nii.gz")
    model = shapeprior.train_balls(tmp_path / "labels", tmp_path / "images", effort=0.05)
    assert "private" in " ".join(model.notes)
    model.save(path := tmp_path / "bean.spmodel")
    image = make_case("bean", 9)[0]
    assert sitk.Hash(shapeprior.load_model(path).segment(image).mask) == sitk.Hash(model.segment(image).mask)
    assert not any(b"private" in content or tmp_path.name.encode() in content for content in members(path).values())
    with pytest.raises(InputError, match="already exists"):
        model.save(path)


@pytest.mark.parametrize("name", ["bean", "lobe"])
def test_files_of_format_1_still_open_and_segment(name):
    image, truth = make_case(name, 40)
    model = shapeprior.load_model(Path(__file__).with_name("formats") / f"1-{name}.spmodel")
    assert shapeprior.score(model.segment(image).mask, truth).dice > 0.96


def test_damaged_bytes_give_only_input_errors(bean_model, tmp_path):
    rng, whole, path, refused = np.random.default_rng(0), bean_model.read_bytes(), tmp_path / "damaged.spmodel", 0
    for trial in range(150):
        damaged = bytearray(whole[: rng.integers(len(whole))] if trial % 5 == 0 else whole)
        for place in rng.integers(len(damaged) - 4000 if trial % 5 > 1 else 0, len(damaged), 3):
            damaged[place] = rng.integers(256)
        path.write_bytes(damaged)
        try:
            shapeprior.load_model(path)
        except InputError as error:
            refused += "damaged.spmodel" in str(error)
    assert refused > 100


def test_a_tampered_manifest_gives_only_input_errors(kind, request, tmp_path):
    contents, rng, refused = members(request.getfixturevalue(f"{kind}_model")), np.random.default_rng(0), 0
    strange = [None, -1, 0, 1e308, 10**400, "0.npy", "x", [], [1, 2], {}, True, float("nan")]
    for _ in range(200):
        manifest = parent = json.loads(contents[MANIFEST])
        while True:
            key = rng.choice(list(parent)) if isinstance(parent, dict) else rng.integers(len(parent))
            if not isinstance(parent[key], dict | list) or (key != "model" and rng.random() < 0.15):
                break
            parent = parent[key]
        parent[key] = strange[rng.integers(len(strange))]
        try:
            shapeprior.load_model(packed(contents | {MANIFEST: json.dumps(manifest)}, tmp_path / "tampered.spmodel"))
        except InputError:
            refused += 1
    assert refused > 150


@pytest.mark.parametrize("fault", ["pickle", "objects", "huge", "nan", "other shape"])
def test_a_bad_array_is_refused(bean_model, tmp_path, fault):
    buffer, contents = io.BytesIO(), members(bean_model)
    mean = np.load(io.BytesIO(contents["0.npy"]))
    if fault == "pickle":
        pickle.dump(mean, buffer)
    elif fault == "huge":
        np.lib.format.write_array_header_1_0(buffer, {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)})
    else:
        np.save(buffer, {"objects": mean.astype(object), "nan": mean * np.nan, "other shape": mean[1:]}[fault])
    with pytest.raises(InputError, match="bad.spmodel is damaged"):
        shapeprior.load_model(packed(contents | {"0.npy": buffer.getvalue()}, tmp_path / "bad.spmodel"))


def test_too_large_too_new_and_missing_files_are_named(bean_model, tmp_path):
    with zipfile.ZipFile(path := tmp_path / "bomb.spmodel", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("0.npy", bytes(MOST_BYTES + 1))
    with pytest.raises(InputError, match="unpacks to"):
        shapeprior.load_model(path)
    with pytest.raises(InputError, match="newer ShapePrior"):
        shapeprior.load_model(packed(members(bean_model) | {MANIFEST: '{"format": 99}'}, path))
    with pytest.raises(InputError, match="spleen is neither.*hippocampus, liver"):
        shapeprior.load_model("spleen")


def test_importing_the_package_and_reading_a_card_load_no_numerics(bean_model):
    script = "import sys, shapeprior.model.catalogue as c; print(c.read_card(sys.argv[1]).name, *sys.modules)"
    words = subprocess.run([sys.executable, "-c", script, bean_model], capture_output=True, text=True).stdout.split()
    assert words[0] == "bean"
    assert not {"numba", "sklearn", "cma", "numpy"} & set(words)
