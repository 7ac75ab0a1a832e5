import os
import signal
import stat
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from Testing.slicer_host import MISSING

pytest.importorskip("qt", reason=MISSING)

import slicer

from shapeprior.extension.jobs import process
from shapeprior.extension.jobs.job import CancelledError, TaskCall
from shapeprior.extension.jobs.queue import job_queue
from shapeprior.extension.scene import results
from shapeprior.extension.worker.scratch import ScratchFolder, remove_abandoned
from shapeprior.synthetic import make_case
from Testing.slicer_host import nodes, user
from Testing.slicer_host.application import CHECKOUT

posix_only = pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals and permissions")


@pytest.fixture
def segment(app, liver_panel, lobe_model):
    """The Segment section, ready to apply, with the worker started."""
    nodes.add_volume(make_case("lobe", 70)[0])
    user.choose_model(liver_panel, lobe_model)
    liver_panel.logic.explore(lobe_model).wait().close()
    return liver_panel.segment


def scan_copies(app):
    return list(Path(app.temporaryPath).rglob("*.npy"))


def has_ended(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return not state or state.startswith("Z")


def test_a_run_shows_progress_and_a_preview_and_keeps_the_worker_warm(app, segment, liver_panel):
    pid, fractions, previews = job_queue().process.pid, [], []

    def watch(job):
        fractions.append(job.fraction)
        previews.extend(map(nodes.world_box, slicer.util.getNodes("ShapePrior preview*").values()))

    user.press(segment.apply.button)
    assert segment.apply.cancel_button.visible
    assert not segment.apply.button.enabled
    assert 'Wait for "Apply"' in liver_panel.explore.open.reason.text
    segment.apply.job.listen(watch)
    result = segment.apply.job.wait()

    assert len(set(fractions)) > 3
    assert np.abs(previews[-1] - nodes.world_box(results.surfaces_of(result)[0])).max() < 30
    assert not slicer.util.getNodes("ShapePrior preview*")
    assert job_queue().process.pid == pid
    assert not scan_copies(app)


@pytest.mark.parametrize("interruption", ["cancel", "delete the scan", "close the scene"])
def test_an_interrupted_run_leaves_a_message_and_no_result(app, segment, liver_panel, lobe_model, interruption):
    user.press(segment.apply.button)
    if interruption == "cancel":
        user.press(segment.apply.cancel_button)
        assert not segment.apply.is_running
    elif interruption == "delete the scan":
        slicer.mrmlScene.RemoveNode(segment.volume.currentNode())
    else:
        slicer.mrmlScene.Clear(0)
    liver_panel.logic.check_cases([]).wait()  # its turn comes when the worker has let go

    assert isinstance(segment.apply.job.error, CancelledError)
    assert segment.apply.message.label.text.startswith(
        "Cancelled" if interruption == "cancel" else "Stopped, because scan"
    )
    assert not results.all_results()
    assert not scan_copies(app)
    nodes.add_volume(make_case("lobe", 70)[0])
    user.choose_model(liver_panel, lobe_model)
    assert segment.apply.button.enabled


@posix_only
def test_a_worker_that_ignores_cancel_is_ended(app, segment):
    pid = job_queue().process.pid
    os.kill(pid, signal.SIGSTOP)
    user.press(segment.apply.button)
    (copy,) = (path for path in scan_copies(app) if path.stat().st_size > 100_000)
    assert stat.S_IMODE(copy.parent.stat().st_mode) == 0o700
    user.press(segment.apply.cancel_button)
    app.run_until(lambda: job_queue().process is None and has_ended(pid), 10)
    assert not scan_copies(app)


@pytest.mark.slow
def test_a_worker_that_dies_is_reported_and_replaced(app, segment):
    user.press(segment.apply.button)
    os.kill(job_queue().process.pid, signal.SIGTERM)
    app.run_until(lambda: not segment.apply.is_running)
    assert "ended unexpectedly" in segment.apply.message.label.text
    assert not scan_copies(app)
    assert results.is_result(user.run(segment.apply))


@posix_only
def test_unloading_the_module_ends_its_job_and_the_worker(app, segment):
    pid = job_queue().process.pid
    user.press(segment.apply.button)
    app.modules["LiverLevelSet"].close_panel()
    assert isinstance(segment.apply.job.error, CancelledError)
    assert not list(Path(app.temporaryPath).iterdir())
    app.run_until(lambda: has_ended(pid), 10)


def test_a_fault_in_the_worker_is_logged_and_explained(app, caplog):
    def steps():
        yield TaskCall("shape", {"no": "such argument"})

    job = job_queue().submit(steps())
    app.run_until(lambda: job.done)
    assert "fault of its own: TypeError" in str(job.error)
    assert "Traceback" in caplog.text


@pytest.mark.slow
def test_when_slicer_crashes_the_worker_removes_the_scans(app, tmp_path):
    crash = f"""
import os, numpy
from Testing.slicer_host import application
app = application.start()
app.temporaryPath = {str(tmp_path)!r}
from shapeprior.extension.jobs.job import TaskCall
from shapeprior.extension.jobs.queue import job_queue
job_queue().submit(request for request in [TaskCall("release")]).wait()
(scratch,) = os.listdir(app.temporaryPath)
numpy.save(os.path.join(app.temporaryPath, scratch, "scan.npy"), numpy.zeros(9))
os._exit(7)
"""
    environment = os.environ | dict.fromkeys(("TMPDIR", "TEMP"), str(tmp_path.parent))
    assert subprocess.run([sys.executable, "-c", crash], cwd=CHECKOUT, env=environment).returncode == 7
    app.run_until(lambda: not any(tmp_path.rglob("*.npy")), 20)


def test_scratch_folders_that_nobody_holds_are_removed(tmp_path):
    in_use, abandoned, unrelated = (
        ScratchFolder(tmp_path),
        tmp_path / "ShapePrior-scratch-old",
        tmp_path / "ShapePrior-notes",
    )
    for folder in (abandoned, unrelated):
        folder.mkdir()
        (folder / "scan.npy").touch()
    remove_abandoned(tmp_path)
    assert set(tmp_path.iterdir()) == {in_use.path, unrelated}
    in_use.remove()


@posix_only
def test_the_worker_starts_from_a_folder_with_non_latin_letters(app, tmp_path, monkeypatch):
    folder = tmp_path / "Zoë's 扩展"
    folder.symlink_to(CHECKOUT)
    monkeypatch.setattr(process, "__file__", str(folder / "shapeprior" / "extension" / "jobs" / "process.py"))
    worker = process.WorkerProcess(tmp_path, None)
    try:
        app.run_until(lambda: worker.receive() or worker.pid or not worker.is_alive)
        assert worker.pid, worker.last_words()
    finally:
        worker.stop()
