"""Installs the last commit as users do, from a wheel and from a git URL, and uses it in new environments.

python -m Testing.packaging.installs [--from wheel git] [--python PYTHON]

It downloads every dependency, and needs SHAPEPRIOR_DATA for the scans on which the bundled models are tried.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from Testing.benchmarks.study_data import data_folder, hippocampi

REPOSITORY = f"git+{Path(__file__).resolve().parents[2].as_uri()}"
# Either would let the checkout, or code compiled for it, stand in for the installed package.
ENVIRONMENT = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "NUMBA_CACHE_DIR")}
LEAST_DICE = 0.8


def output(folder, *command):
    return subprocess.run(command, cwd=folder, env=ENVIRONMENT, check=True, stdout=subprocess.PIPE, text=True).stdout


def check_install(source, python, folder):
    output(folder, python, "-m", "venv", "environment")
    programs = folder / "environment" / ("Scripts" if os.name == "nt" else "bin")
    pip, command = (programs / "python", "-m", "pip", "--quiet"), programs / "shapeprior"
    requirement = REPOSITORY
    if source == "wheel":
        output(folder, *pip, "wheel", "--no-deps", REPOSITORY)
        (requirement,) = folder.glob("*.whl")
        print(f"{requirement.name}: {requirement.stat().st_size / 1e6:.1f} MB")
    output(folder, *pip, "install", requirement)

    def check_mask(title, mask, truth):
        dice = json.loads(output(folder, command, "score", mask, truth, "--json"))["dice"]
        print(f"{source}, {title}: Dice {dice:.3f}", flush=True)
        if not dice >= LEAST_DICE:
            sys.exit(f"That is below {LEAST_DICE}.")

    for organ, case in (("hippocampus", hippocampi()[1][0]), ("liver", "ircad17")):
        image, truth = (data_folder().resolve() / organ / kind / f"{case}.nii.gz" for kind in ("images", "labels"))
        output(folder, command, "segment", organ, image, "-o", f"{organ}.nii.gz")
        check_mask(f"bundled {organ}", f"{organ}.nii.gz", truth)
    output(folder, command, "demo", "-o", "demo")
    for method in ("balls", "levelset"):
        check_mask(f"demo of {method}", Path("demo", method, "mask.nii.gz"), Path("demo", method, "truth.nii.gz"))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--from", dest="sources", nargs="+", choices=("wheel", "git"), default=("wheel", "git"))
    parser.add_argument("--python", default=sys.executable, help="the Python to install into (default: this one)")
    arguments = parser.parse_args()
    for source in arguments.sources:
        with tempfile.TemporaryDirectory() as folder:
            check_install(source, arguments.python, Path(folder))


if __name__ == "__main__":
    main()
