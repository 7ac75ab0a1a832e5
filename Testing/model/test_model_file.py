import hashlib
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
from shapeprior import InputError, NotFoundError
from shapeprior.model.catalogue import MANIFEST, MOST_BYTES, read_card
from shapeprior.model.file import model_digest
from shapeprior.synthetic import make_case

RELEASED = Path(__file__).with_name("formats")
# What the version that wrote each file found in the synthetic scan 40: the volume in ml and the quality.
RELEASED_RESULTS = {"bean": (2.394, 0.9365), "lobe": (725.256, 0.9400)}


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def packed(contents, path):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in contents.items():
            archive.writestr(name, content)
    return path


def places_in(node, place=()):
    """The keys that lead to each value of a manifest."""
    children = node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ()
    return [found for key, child in children for found in [(*place, key), *places_in(child, (*place, key))]]


def edited(contents, place, change, path):
    manifest = parent = json.loads(contents[MANIFEST])
    for key in place[:-1]:
        parent = parent[key]
    parent[place[-1]] = change(parent[place[-1]])
    return packed(contents | {MANIFEST: json.dumps(manifest)}, path)


def npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Each released model by its organ and format: as it was saved, and saved again."""
    found = {(kind, 1): RELEASED / f"1-{kind}.spmodel" for kind in ("bean", "lobe")}
    for kind in ("bean", "lobe"):
        found[kind, 2] = tmp_path_factory.mktemp("formats") / f"{kind}.spmodel"
        shapeprior.load_model(found[kind, 1]).save(found[kind, 2])
    return found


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


@pytest.mark.slow
@pytest.mark.parametrize("train", [shapeprior.train_balls, shapeprior.train_levelset])
@pytest.mark.parametrize("spacing", [0.002, 300])
def test_the_ranges_admit_a_model_of_one_coarse_shape_at_any_scale(train, spacing, tmp_path):
    mask = make_case("bean", 0)[1][::3, ::3, ::3]
    mask.SetSpacing([spacing] * 3)
    model = train([mask] * 3)
    model.save(tmp_path / "extreme.spmodel")
    assert np.array_equal(shapeprior.load_model(tmp_path / "extreme.spmodel").variances, model.variances)


@pytest.mark.parametrize("version", [1, 2])
def test_a_released_model_gives_what_it_gave_then(files, kind, version):
    image, truth = make_case(kind, 40)
    result = shapeprior.load_model(files[kind, version]).segment(image)
    assert (result.volume_ml, result.diagnostics.quality) == pytest.approx(RELEASED_RESULTS[kind], rel=2e-3)
    assert shapeprior.score(result.mask, truth).dice > 0.96


def test_the_migration_loses_nothing(files, kind):
    old, new = members(files[kind, 1]), members(files[kind, 2])
    manifests = [json.loads(contents.pop(MANIFEST)) for contents in (old, new)]
    assert sorted(old.values()) == sorted(new.values())

    def values_in(node):
        if isinstance(node, dict | list):
            return [
                value for child in (node.values() if isinstance(node, dict) else node) for value in values_in(child)
            ]
        return [] if str(node).endswith(".npy") else [repr(node)]

    assert set(values_in(manifests[0]["model"])) <= set(values_in(manifests[1]))
    assert (manifests[1]["format"], [structure["name"] for structure in manifests[1]["structures"]]) == (2, [kind])
    assert read_card(files[kind, 1]) == read_card(files[kind, 2])
    digests = {model_digest(shapeprior.load_model(files[kind, version]).trained) for version in (1, 2)}
    assert digests == {hashlib.sha256(files[kind, 1].read_bytes()).hexdigest()}


@pytest.mark.parametrize("version", [1, 2])
def test_damaged_bytes_are_refused_or_change_nothing(files, version, tmp_path):
    rng, whole, path = np.random.default_rng(0), files["bean", version].read_bytes(), tmp_path / "damaged.spmodel"
    for trial in range(60):
        damaged = bytearray(whole[: rng.integers(len(whole))] if trial % 5 == 0 else whole)
        for place in rng.integers(len(damaged) - 4000 if trial % 5 > 1 else 0, len(damaged), 3):
            damaged[place] = rng.integers(256)
        path.write_bytes(damaged)
        try:
            model = shapeprior.load_model(path)
        except InputError as error:
            assert "damaged.spmodel" in str(error)
        else:
            model.save(tmp_path / "again.spmodel", overwrite=True)
            again, expected = members(tmp_path / "again.spmodel"), members(files["bean", 2])
            assert again | {MANIFEST: ""} == expected | {MANIFEST: ""}


@pytest.mark.parametrize("version", [1, 2])
def test_a_tampered_manifest_is_refused_or_still_segments_well(files, kind, version, tmp_path):
    contents, rng = members(files[kind, version]), np.random.default_rng(0)
    places, (image, truth) = places_in(json.loads(contents[MANIFEST])), make_case(kind, 40)
    strange = [None, -1, 0, 1e308, 10**400, "0.npy", [], [1, 2], {}, float("nan")]
    for _ in range(60):
        place, value = places[rng.integers(len(places))], strange[rng.integers(len(strange))]
        try:
            model = shapeprior.load_model(edited(contents, place, lambda _, new=value: new, tmp_path / "m.spmodel"))
            result = model.segment(image)
        except (InputError, NotFoundError):
            continue
        assert shapeprior.score(result.mask, truth).dice > 0.9, (place, value)


def test_any_learned_number_that_is_edited_is_refused_and_the_card_may_be(files, kind, tmp_path):
    contents, path = members(files[kind, 2]), tmp_path / "edited.spmodel"
    numbers = [
        place
        for place in places_in(json.loads(contents[MANIFEST]))
        if str(place[-1]).endswith(("spacing_mm", "radius_mm", "_mm3", "_variance", "_score"))
    ]
    assert len(numbers) >= 9
    for place in numbers:
        with pytest.raises(InputError, match="edited.spmodel is damaged"):
            shapeprior.load_model(edited(contents, place, lambda value: 1.01 * value, path))
    assert shapeprior.load_model(edited(contents, ("card", "credit"), lambda _: "Ours", path)).card.credit == "Ours"


@pytest.mark.parametrize("factor", [0.5, 0.8, 1.25, 2])
def test_an_edited_spacing_is_refused_in_format_1_which_has_no_checksum(files, kind, factor, tmp_path):
    for place in (("preprocessing", "spacing"), ("locator", "stencil", "spacing"), ("judge", "radius")):
        path = edited(members(files[kind, 1]), ("model", "appearance", *place), lambda mm: factor * mm, tmp_path / "m")
        with pytest.raises(InputError, match="spacing|radius"):
            shapeprior.load_model(path)


@pytest.mark.parametrize(
    ("version", "name"), [(1, "13.npy"), (2, "appearance/segmenter/network/weights/0.npy")], ids=["1", "2"]
)
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (pickle.dumps, "magic"),
        (lambda weights: npy(weights.astype(object)), "weights/0 must be float32, not object"),
        (lambda weights: npy(weights.astype(float)), "weights/0 must be float32, not float64"),
        (lambda weights: npy(weights * np.nan), "weights/0 must be numbers from"),
        (lambda weights: npy(weights * 1e30), "weights/0 must be numbers from"),
        (lambda weights: npy(weights[1:]), "segmenter must be"),
        (lambda weights: npy(weights).replace(b"(27, 8, 32), }" + 12 * b" ", b"(99999, 99999, 99999), }  "), "whole"),
    ],
    ids=["pickle", "objects", "float64", "nan", "vast", "other shape", "lying header"],
)
def test_a_bad_array_is_refused_with_its_place(files, version, name, change, message, tmp_path):
    contents = members(files["bean", version])
    contents[name] = change(np.load(io.BytesIO(contents[name])))
    with pytest.raises(InputError, match=f"bad.spmodel is damaged.*{message}"):
        shapeprior.load_model(packed(contents, tmp_path / "bad.spmodel"))


def test_too_large_too_new_and_missing_files_are_named(bean_model, tmp_path):
    with zipfile.ZipFile(path := tmp_path / "bomb.spmodel", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("0.npy", bytes(MOST_BYTES + 1))
    with pytest.raises(InputError, match="unpacks to"):
        shapeprior.load_model(path)
    with pytest.raises(InputError, match="newer ShapePrior"):
        shapeprior.load_model(packed(members(bean_model) | {MANIFEST: '{"format": 99}'}, path))
    with pytest.raises(InputError, match="spleen is neither.*hippocampus, liver"):
        shapeprior.load_model("spleen")


def test_a_fault_of_our_own_is_not_called_damage(bean_model, monkeypatch):
    monkeypatch.setattr("shapeprior.model.file.check_model", lambda model: model.card["name"])
    with pytest.raises(TypeError):
        shapeprior.load_model(bean_model)


def test_importing_the_package_and_reading_a_card_load_no_numerics(bean_model):
    script = "import sys, shapeprior.model.catalogue as c; print(c.read_card(sys.argv[1]).name, *sys.modules)"
    words = subprocess.run([sys.executable, "-c", script, bean_model], capture_output=True, text=True).stdout.split()
    assert words[0] == "bean"
    assert not {"numba", "sklearn", "cma", "numpy"} & set(words)
