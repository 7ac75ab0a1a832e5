"""What the Slicer panels add to the package's own time, measured on the test host.

    python -m Testing.benchmarks.slicer [--hippocampus MODEL SCAN] [--liver MODEL SCAN]

By default it uses the bundled models and scans from SHAPEPRIOR_DATA. The host draws nothing, so rendering is left out.
"""

import argparse
import os
import statistics
import time
from pathlib import Path

import numpy as np
from PySide6.QtCore import QTimer

import shapeprior
from shapeprior.io.reading import read_image
from Testing.slicer_host import application, nodes, user

REPEATS = 5


class Stalls:
    """The longest time for which the window could not answer."""

    def __init__(self):
        self.longest, self._last = 0.0, time.perf_counter()
        self._timer = QTimer(interval=5, timeout=self.tick)
        self._timer.start()

    def tick(self):
        now = time.perf_counter()
        self.longest, self._last = max(self.longest, now - self._last), now


def seconds(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def median(work):
    work()  # warms up
    return statistics.median(seconds(work) for _ in range(REPEATS))


def time_apply(panel, model, image):
    from shapeprior.extension.jobs.segmenting import held_result

    opened = shapeprior.load_model(model)
    python = median(lambda: opened.segment(image))
    stalls = Stalls()

    def apply():
        held_result().key = ""  # or else the worker would answer with the result that it holds
        user.run(panel.segment.apply)

    applied = median(apply)
    stalls.tick()
    print(f"  Python call {python:.2f} s, Apply {applied:.2f} s, overhead {applied - python:.2f} s")
    print(f"  longest stall of the window {stalls.longest:.2f} s")


def time_correction(app, panel, volume):
    apply, mask = panel.segment.apply, nodes.segment_array(panel.state.result, volume)
    voxels = np.argwhere(mask)
    one = np.zeros_like(mask)
    one[tuple(voxels[len(voxels) // 50])] = True
    point, earlier = nodes.world_positions(volume, one)[0], apply.job
    user.press(panel.correct.outside.place)

    def correct():
        user.click_in_view(point)
        app.run_until(lambda: apply.job is not earlier and apply.job.done)

    print(f"  from placing a point to the corrected segment {seconds(correct):.2f} s")
    assert apply.job.error is None, apply.job.error


def time_sliders(app, explore):
    user.run(explore.open)

    def move(value):
        explore.modes[0].value = value
        app.run_until(lambda: explore.update_job.done)

    times = [1000 * seconds(lambda value=value: move(value)) for value in np.linspace(-2, 2, 40).tolist()]
    print(
        f"  slider to new surface: median {np.median(times):.0f} ms, 95th percentile {np.percentile(times, 95):.0f} ms"
    )


def time_cancel(app, apply):
    from shapeprior.extension.jobs.queue import job_queue
    from shapeprior.extension.jobs.segmenting import held_result

    held_result().key = ""
    user.press(apply.button)
    app.run_for(0.1)

    def cancel():
        apply.cancel()
        job_queue().submit(step for step in ()).wait()

    print(f"  from Cancel until the worker has stopped {seconds(cancel):.2f} s")


def main():
    data = Path(os.environ.get("SHAPEPRIOR_DATA", "."))
    parser = argparse.ArgumentParser(description=__doc__)
    for organ, scan in (("hippocampus", "brain/images/brain_1000.nii.gz"), ("liver", "liver/images/ircad17.nii.gz")):
        parser.add_argument(f"--{organ}", nargs=2, metavar=("MODEL", "SCAN"), default=(organ, data / scan))
    chosen = parser.parse_args()
    app = application.start()
    print(f"Loading both modules takes {seconds(app.load_extension):.2f} s")
    for module, (model, scan) in (("MedialBallShapeSpace", chosen.hippocampus), ("LiverLevelSet", chosen.liver)):
        image, panel = read_image(scan), app.open_panel(module)
        print(f"{module}, {Path(model).name}, {Path(scan).name}, {' x '.join(map(str, image.GetSize()))} voxels")
        volume = nodes.add_volume(image)
        panel.segment.volume.setCurrentNode(volume)
        if Path(model).is_file():
            user.choose_model(panel, Path(model))
        panel.correct.box.collapsed = panel.explore.box.collapsed = False
        time_apply(panel, model, image)
        time_correction(app, panel, volume)
        time_sliders(app, panel.explore)
        time_cancel(app, panel.segment.apply)


if __name__ == "__main__":
    main()
