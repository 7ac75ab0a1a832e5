"""Times the commands of docs/studies.md on the hippocampus scans, exactly as the page gives them."""

import argparse
import re
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from shapeprior.io.tables import write_table
from Testing.benchmarks.study_data import copy_hippocampi, hippocampi

MANUAL = Path(__file__).parents[2] / "docs" / "studies.md"


def manual_commands():
    """The arguments of each command in the manual's first block of them."""
    block = re.search(r"```sh\n(shapeprior .*?)```", MANUAL.read_text(encoding="utf-8"), re.DOTALL)[1]
    return [shlex.split(line)[1:] for line in block.replace("\\\n", "").splitlines()]


def lay_out(folder, scans):
    """The folders and tables that the manual starts from. The data has no diagnosis or age, so those are made up."""
    training, others, person = hippocampi()
    others = others[:scans]
    copy_hippocampi("labels", training, folder / "labels")
    copy_hippocampi("images", training, folder / "images")
    copy_hippocampi("images", others, folder / "scans")
    write_table(folder / "people.csv", ["case", "person"], [[case, person[case]] for case in training])
    rows = [[case, person[case], "AB"[int(person[case]) % 2], 50 + int(person[case]) % 31] for case in others]
    write_table(folder / "groups.csv", ["case", "person", "group", "age"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scans", type=int, help="segment only this many")
    parser.add_argument("--effort", help="train with this effort instead")
    parser.add_argument("--keep", type=Path, help="work in this new folder, and keep it")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        lay_out(folder, arguments.scans)
        seconds = {}
        for command in manual_commands():
            if arguments.effort and command[0] in ("train", "validate"):
                command += ["--effort", arguments.effort]
            started = time.perf_counter()
            status = subprocess.run([sys.executable, "-m", "shapeprior", *command], cwd=folder).returncode
            seconds[f"{command[0]} (status {status})"] = time.perf_counter() - started
    for name, taken in (seconds | {"in all": sum(seconds.values())}).items():
        print(f"{name:22}{taken:7.1f} s")


if __name__ == "__main__":
    main()
