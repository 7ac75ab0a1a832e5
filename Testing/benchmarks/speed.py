"""Time and memory with the bundled models, cold and warm, small and large. Name sections to run only those.

python -m Testing.benchmarks.speed [warm first_run read_only threads scaling]
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
import timeit
from functools import cache, partial
from pathlib import Path

import numpy as np
import SimpleITK as sitk

import shapeprior
from Testing import alterations
from Testing.benchmarks.balls import BRAINS, SIDES
from Testing.benchmarks.commands import timed_command
from Testing.benchmarks.levelset import large_ct
from Testing.benchmarks.study_data import data_folder, hippocampi
from Testing.benchmarks.trained import files, run, scan


def crops(count):
    return [path.resolve() for path in files("hippocampus", "images", hippocampi()[1][:count])]


@cache
def ct_file(share):
    """The large CT, or the same body with this share of its voxels."""
    if share == 1:
        image = large_ct()
    else:
        image = sitk.ReadImage(ct_file(1.0))
        image = alterations.regridded(image, None, np.divide(image.GetSpacing(), np.cbrt(share)))[0]
    sitk.WriteImage(sitk.Cast(image, sitk.sitkInt16), path := SCRATCH / f"ct-{share}.nii.gz")
    return path


def segmenting(model, *arguments):
    return "segment", model, *arguments, "-o", SCRATCH / "mask.nii.gz", "--overwrite"


def warm():
    """Whole commands, and the same in Python with the model loaded and the image in memory"""
    timed_command("shapeprior --help", "--help")
    click = alterations.centroid(scan("brain", BRAINS[0])[1] == SIDES["left"])
    for title, name, path, near in (
        ("a hippocampus crop", "hippocampus", crops(1)[0], None),
        ("a whole brain with one click", "hippocampus", files("brain", "images", BRAINS)[0], click),
        ("a 512 x 512 x 300 CT", "liver", ct_file(1.0), None),
    ):
        timed_command(title, *segmenting(name, path, *(() if near is None else ("--near", *near))))
        segment = partial(shapeprior.load_model(name).segment, sitk.ReadImage(path), near)
        print(f"{'  in Python':<58}{min(timeit.repeat(segment, number=1, repeat=2)):.2f} s")
    mask = sitk.ReadImage(SCRATCH / "mask.nii.gz")
    moved = sitk.Resample(mask, sitk.TranslationTransform(3, (2, 1, 2)), sitk.sitkNearestNeighbor)
    sitk.WriteImage(moved, SCRATCH / "moved.nii.gz")
    timed_command("score on that CT", "score", SCRATCH / "mask.nii.gz", SCRATCH / "moved.nii.gz")


def run_twice(title, arguments, environment, launcher=(), folder=None):
    for which in ("first", "second"):
        start = time.perf_counter()
        command = [*launcher, sys.executable, "-m", "shapeprior", *arguments]
        said = subprocess.run(command, check=True, capture_output=True, text=True, env=environment, cwd=folder).stderr
        notice = "says that it compiles" if "Compiling" in said else "no word of compiling"
        print(f"{f'{title}, {which} run':<58}{time.perf_counter() - start:.2f} s, {notice}", flush=True)


def first_run():
    """With nothing compiled yet"""
    for name, path in (("hippocampus", crops(1)[0]), ("liver", ct_file(1.0))):
        run_twice(name, segmenting(name, path), os.environ | {"NUMBA_CACHE_DIR": str(SCRATCH / f"compiled-{name}")})


def read_only():
    """From a copy of the package in a folder that cannot be written"""
    if os.name == "nt":
        print("Not run: Windows ignores a folder's read-only flag.")
        return
    package, home = SCRATCH / "installed" / "shapeprior", SCRATCH / "home"
    shutil.copytree(Path(shapeprior.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    for folder, _, _ in os.walk(package):
        os.chmod(folder, 0o555)
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    environment |= {"HOME": str(home), "XDG_CACHE_HOME": str(home)}
    # Root writes anywhere, unless it gives up that power.
    launcher = ("setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override") if os.geteuid() == 0 else ()
    run_twice("hippocampus", segmenting("hippocampus", *crops(1)), environment, launcher, package.parent)
    in_package, in_home = (len(list(folder.rglob("*.nbi"))) for folder in (package, home))
    print(f"Kernels cached: {in_package} in the package's folder, {in_home} in the user's")


def threads():
    """Two threads against one"""
    command = [sys.executable, "-m", "Testing.benchmarks.kernels"]
    one, two = (json.loads(subprocess.check_output(command, env=os.environ | {"NUMBA_NUM_THREADS": n})) for n in "12")
    for name in one:
        print(f"{name:<58}{one[name]:.3f} s, {two[name]:.3f} s: {one[name] / two[name]:.2f} times as fast")


def batch(count):
    """Into a new folder, because a batch skips what it has already done."""
    return "segment", "hippocampus", *crops(count), "-o", tempfile.mkdtemp(dir=SCRATCH)


def training(method, labels, count, *options):
    folder = Path(tempfile.mkdtemp(dir=SCRATCH))
    for path in sorted((data_folder() / labels).glob("*.nii.gz"))[:count]:
        shutil.copy(path, folder)
    return "train", method, folder, *options, "-o", SCRATCH / "model.spmodel", "--overwrite"


def scaling():
    """Whole commands over a tenfold range, start-up included. Training is on shapes alone"""
    balls, levelset = partial(training, "balls", "hippocampus/labels"), partial(training, "levelset", "liver/shapes")
    for title, sizes, arguments in (
        ("segment a CT of {} million voxels", (8, 25, 79), lambda n: segmenting("liver", ct_file(n / 79))),
        ("segment {} crops", (3, 10, 30), batch),
        ("train a level set on {} livers", (5, 16, 50), levelset),
        ("train 20 balls on {} hippocampi", (4, 13, 40), lambda n: balls(n, "--balls", 20)),
        ("train {} balls on 4 hippocampi", (10, 32, 100), lambda n: balls(4, "--balls", n)),
    ):
        compiling = [sys.executable, "-m", "shapeprior", *map(str, arguments(sizes[0]))]
        subprocess.run(compiling, check=True, capture_output=True)
        for size in sizes:
            timed_command(title.format(size), *arguments(size), repeats=1)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        SCRATCH = Path(scratch)
        run((warm, first_run, read_only, threads, scaling), sys.argv[1:])
