"""The real pip, in the real worker, with a tiny wheel in place of the large packages."""

import importlib.util
import zipfile

import pytest

from Testing.slicer_host import MISSING

pytest.importorskip("qt", reason=MISSING)

from shapeprior.extension.jobs import installing
from shapeprior.extension.jobs.queue import job_queue, packages_folder
from shapeprior.extension.worker import packages
from Testing.slicer_host import user


@pytest.fixture
def wheels(app, monkeypatch, tmp_path):
    folder = tmp_path / "колёса #1"
    folder.mkdir()
    with zipfile.ZipFile(folder / "shapeprior_probe-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("shapeprior_probe.py", "")
        info = "shapeprior_probe-1.0.dist-info"
        wheel.writestr(f"{info}/METADATA", "Metadata-Version: 2.1\nName: shapeprior-probe\nVersion: 1.0\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{info}/RECORD", "")
    monkeypatch.setattr(packages, "REQUIREMENTS", ("shapeprior-probe>=1",))
    monkeypatch.setattr(app, "user_data", tmp_path / "данные")
    job_queue().shut_down()
    yield folder
    job_queue().shut_down()


@pytest.fixture
def panel(app, wheels):
    panel = app.open_panel("LiverLevelSet")
    panel.packages.box.collapsed = False
    panel.packages.wheels.currentPath = str(wheels)
    return panel


def test_nothing_is_installed_without_consent(dialogs, panel):
    assert job_queue().process is None
    dialogs.answers.append(False)
    assert "pip download" in str(panel.logic.check_cases([]).error)
    assert "shapeprior-probe" in dialogs.asked[0]
    assert not packages_folder().parent.exists()


@pytest.mark.slow
def test_first_use_installs_privately_over_what_a_cut_off_install_left(dialogs, panel):
    unfinished = packages_folder().with_name(packages_folder().name + ".unfinished")
    unfinished.mkdir(parents=True)
    (unfinished / "half.py").touch()
    assert not installing.are_ready()
    dialogs.answers.append(True)

    assert panel.logic.check_cases([]).wait().rows == ()

    assert sorted(path.name for path in packages_folder().glob("*.py")) == ["shapeprior_probe.py"]
    assert not unfinished.exists()
    assert importlib.util.find_spec("shapeprior_probe") is None
    assert packages.are_in(packages_folder())

    # Only the worker looks there, and looks there first.
    (packages_folder() / "threadpoolctl.py").write_text("raise ImportError('a damaged copy')")
    job_queue().shut_down()
    with pytest.raises(Exception, match="a damaged copy. Press Install or repair"):
        panel.logic.check_cases([]).wait()
    dialogs.answers.append(True)
    user.run(panel.packages.install)
    assert not (packages_folder() / "threadpoolctl.py").exists()


def test_a_failed_install_keeps_the_old_one_and_says_how_to_get_wheels(dialogs, panel, monkeypatch):
    packages_folder().mkdir(parents=True)
    (packages_folder() / "old.py").touch()
    monkeypatch.setattr(packages, "REQUIREMENTS", ("shapeprior-probe>=2",))
    dialogs.answers.append(True)
    message = user.run_and_fail(panel.packages.install)
    assert "No matching distribution found for shapeprior-probe>=2" in message
    assert "pip download --only-binary=:all: --dest wheels" in message
    assert (packages_folder() / "old.py").exists()
