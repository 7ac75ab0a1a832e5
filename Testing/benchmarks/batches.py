"""A batch's peak memory against its number of scans, and whether serial, parallel and Dask runs agree."""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
import SimpleITK as sitk
from distributed import LocalCluster

from Testing.benchmarks.study_data import hippocampi, hippocampus_file


def run_batch(model, scans, out, *options):
    """Seconds, the peak megabytes of the command's own process, and a digest of each mask."""
    started, peak = time.perf_counter(), 0
    command = [sys.executable, "-m", "shapeprior", "segment", model, *scans, "-o", out, *options]
    process = psutil.Popen(command, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, process.memory_info().rss)
        time.sleep(0.02)
    seconds = time.perf_counter() - started
    return seconds, peak / 1e6, {path.name: sitk.Hash(sitk.ReadImage(path)) for path in out.glob("*.nii.gz")}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="hippocampus")
    parser.add_argument("--few", type=int, default=20)
    parser.add_argument("--many", type=int, default=200)
    arguments = parser.parse_args()
    cases = list(hippocampi()[2])
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        scans = [
            shutil.copy(hippocampus_file("images", cases[number % len(cases)]), folder / f"scan_{number}.nii.gz")
            for number in range(arguments.many)
        ]
        few = scans[: arguments.few]
        run_batch(arguments.model, few[:1], folder / "compiling")
        runs = {
            "serial": run_batch(arguments.model, few, folder / "serial"),
            "serial, many": run_batch(arguments.model, scans, folder / "many"),
            "--jobs 2": run_batch(arguments.model, few, folder / "jobs", "--jobs", "2"),
        }
        with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as dask:
            runs["--dask"] = run_batch(arguments.model, few, folder / "dask", "--dask", dask.scheduler_address)

    print(f"{'':14}{'masks':>6}{'s':>8}{'peak MB':>9}  identical to serial")
    serial = runs["serial"][2]
    for name, (seconds, megabytes, masks) in runs.items():
        same = sum(masks.get(mask) == digest for mask, digest in serial.items())
        print(f"{name:14}{len(masks):6}{seconds:8.1f}{megabytes:9.0f}  {same} of {len(serial)}")


if __name__ == "__main__":
    main()
