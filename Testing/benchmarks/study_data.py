"""The hippocampus cases, as the study benchmarks use them."""

import os
import shutil
from pathlib import Path

from shapeprior.io.tables import read_table


def data_folder():
    return Path(os.environ["SHAPEPRIOR_DATA"])


def hippocampi():
    """The 25 training cases, the cases of all other people, and the person behind each case."""
    folder = data_folder() / "hippocampus"
    person = {row["case"]: row["group"] for row in read_table(folder / "cases.csv")}
    training = (folder / "train25.txt").read_text().split()
    trained_on = {person[case] for case in training}
    return training, [case for case in person if person[case] not in trained_on], person


def hippocampus_file(kind, case):
    return data_folder() / "hippocampus" / kind / f"{case}.nii.gz"


def copy_hippocampi(kind, cases, folder):
    folder.mkdir(parents=True)
    for case in cases:
        shutil.copy(hippocampus_file(kind, case), folder)
