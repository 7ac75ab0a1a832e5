import errno
import io
import json
import shutil
import subprocess
import sys

import pytest
import SimpleITK as sitk

import shapeprior
from shapeprior.cli.main import make_parser
from shapeprior.cli.terminal import progress_bar
from shapeprior.inference.options import ENERGIES
from shapeprior.progress import Update
from Testing.benchmarks.whole_study import manual_commands
from Testing.helpers import dice, rows_of


def test_help_imports_no_numerics():
    done = subprocess.run([sys.executable, "-X", "importtime", "-m", "shapeprior", "--help"], capture_output=True)
    assert done.returncode == 0 and b"segment" in done.stdout
    assert b"shapeprior.cli.segment" in done.stderr and b"numpy" not in done.stderr


def test_the_energies_offered_are_those_of_the_library(command):
    assert f"--energy {{{','.join(ENERGIES)}}}" in command("segment", "--help")[1]


def test_coordinates_may_be_negative_and_corrections_repeat():
    line = "segment m i -o o --near -1e-3 -.5 -7. --inside -1 2 3 --inside 4 -5 6"
    arguments = make_parser().parse_args(line.split())
    assert (arguments.near, arguments.inside) == ([-0.001, -0.5, -7], [[-1, 2, 3], [4, -5, 6]])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "COMMAND"),
        ("segment m i", "-o"),
        ("segment m i -o mask.png", ".nii.gz"),
        ("segment m i -o o --seed -1", "--seed"),
        ("compare m l --groups g.csv --seed -1 -o o", "--seed"),
        ("validate balls l --modes 3 -o o", "--modes does not apply"),
        ("validate balls l --balls 2 -o o", "--balls"),
        ("segment m i -o o --jobs 0", "--jobs"),
        ("train levelset l --balls 9 -o m", "--balls does not apply"),
        ("train balls l --effort nan -o m", "--effort"),
        ("train balls nowhere -o m", "nowhere"),
        ("score nothing.nii truth.nii", ".nii"),
        ("inspect absent.spmodel -o r.html", "absent.spmodel"),
        ("inspect m -o r.pdf", ".html"),
        ("compare m l --groups absent.csv -o o", "absent.csv"),
    ],
)
def test_bad_input_is_one_line_with_status_2_and_no_file(command, tmp_path, line, message):
    status, out, error = command(*line.split())
    assert (status, out, error.count("\n")) == (2, "", 1) and message in error
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("cause", "status", "message"),
    [(KeyboardInterrupt(), 130, "Stopped"), (OSError(errno.ENOSPC, "No space left", "x.nii"), 2, "x.nii: No space")],
)
def test_an_interrupt_or_a_full_disk_is_one_line(command, monkeypatch, cause, status, message):
    def fail(*_):
        raise cause

    monkeypatch.setattr("shapeprior.analysis.metrics.score", fail)
    outcome, _, error = command("score", "a", "b")
    assert (outcome, error.count("\n")) == (status, 1) and message in error


def test_the_bar_is_drawn_only_on_a_terminal(monkeypatch):
    monkeypatch.setattr(sys, "stderr", io.StringIO())
    with progress_bar() as progress:
        assert progress is None
    sys.stderr.isatty = lambda: True
    with progress_bar() as progress:
        progress(Update(0.5, "Halfway"))
        assert "50%" in sys.stderr.getvalue() and "Halfway" in sys.stderr.getvalue()


def test_score_prints_four_digits_or_json(command, truth):
    whole = sitk.ReadImage(truth)
    core = sitk.BinaryErode(whole)
    sitk.WriteImage(core, "core.nrrd")
    sitk.WriteImage(whole + core, "two.nrrd")
    assert f"{dice(core, whole):.4f}" in command("score", "core.nrrd", "two.nrrd", "--label", 1, 2)[1].splitlines()[0]
    assert json.loads(command("score", "core.nrrd", "two.nrrd", "--label", 2, "--json")[1])["dice"] == 1


def test_train_refuses_to_replace_a_model_or_a_label(command, beans, truth, tmp_path):
    (tmp_path / "mine.spmodel").write_text("weeks of work")
    assert "--overwrite" in command("train", "balls", beans[1], "-o", "mine.spmodel")[2]
    assert "input" in command("train", "balls", beans[1], "-o", truth, "--overwrite")[2]


def test_train_passes_its_options_on_and_prints_the_notes(command, beans):
    options = ("--modes", 2, "--name", "bean", "--side", "right", "--paired")
    status, out, _ = command("train", "levelset", beans[1], *options, "-o", "mine.spmodel")
    model = shapeprior.load_model("mine.spmodel")
    assert (status, len(model.variances), model.card.name, model.card.side) == (0, 2, "bean", "right")
    assert f"case_{model.trained.training_dice.argmin()}" in out


@pytest.mark.slow
def test_the_study_in_the_manual_runs(command, beans, tmp_path):
    for name, source in {"images": beans[0], "labels": beans[1], "scans": beans[0]}.items():
        shutil.copytree(source, tmp_path / name)
    rows = [f"case_{number},p{number},{'ab'[number % 2]},{60 + number**2}" for number in range(6)]
    for name in ("people.csv", "groups.csv"):
        (tmp_path / name).write_text("\n".join(["case,person,group,age", *rows]))

    printed = {}
    for line in manual_commands():
        quickly = ["--effort", 0.03, "--balls", 12] if line[0] in ("train", "validate") else []
        quickly += [part for pair in (("--jobs", 1), ("--folds", 2)) if pair[0] in line for part in pair]
        status, printed[line[0]], error = command(
            *line, *quickly, *(["--surface", "stl"] if line[0] == "segment" else [])
        )
        assert status == 0, error
    assert list(printed) == ["validate", "train", "inspect", "segment", "compare"]
    assert shapeprior.load_model("mine.spmodel").card.name == "hippocampus"
    assert len(rows_of("differences/coefficients.csv")) == 6 and "Volume, b minus a" in printed["compare"]


@pytest.mark.slow
def test_the_demo_segments_well_with_both_methods(command, tmp_path):
    status, out, _ = command("demo", "-o", "shown")
    assert status == 0
    for folder in (tmp_path / "shown" / "balls", tmp_path / "shown" / "levelset"):
        overlap = dice(folder / "mask.nii.gz", folder / "truth.nii.gz")
        assert overlap > 0.9 and f"Dice {overlap:.4f}" in out
        assert (folder / "overlay.png").read_bytes().startswith(b"\x89PNG") and (folder / "mask.stl").exists()
    assert command("demo", "-o", "shown")[0] == 2
