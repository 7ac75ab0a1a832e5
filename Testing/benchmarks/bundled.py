"""The bundled models, on people that they were not trained on. Name sections to run only those.

python -m Testing.benchmarks.bundled [crops brains livers]
"""

import sys

import shapeprior
from shapeprior.io.tables import read_table
from Testing.benchmarks.balls import BRAINS, SIDES
from Testing.benchmarks.study_data import data_folder, hippocampi
from Testing.benchmarks.trained import dice, run, scan, segmented, show

LIVER = 6  # its value in the labels of the abdomen set


def hippocampus_split():
    """The bundled model's training cases, and those of every fifth person, which it never saw."""
    person = hippocampi()[2]
    held_out = sorted(set(person.values()), key=int)[2::5]
    return ([case for case in person if (person[case] in held_out) == out] for out in (False, True))


def crop_dice(model):
    _, held_out = hippocampus_split()
    return [dice(segmented(model, image), truth) for image, truth in (scan("hippocampus", case) for case in held_out)]


def brain_dice(model):
    results = [
        (model.segment(image, side="both"), labels) for image, labels in (scan("brain", case) for case in BRAINS)
    ]
    return [dice(side, labels == SIDES[side.side]) for result, labels in results for side in result.sides]


def crops():
    """The hippocampus, in crops of other people from its own collection"""
    show("Dice", crop_dice(shapeprior.load_model("hippocampus")))


def brains():
    """The hippocampus, in whole brains from another scanner, with no click"""
    show("Dice", brain_dice(shapeprior.load_model("hippocampus")))


def livers():
    """The liver, in CTs from another hospital"""
    model, scores = shapeprior.load_model("liver"), []
    for row in read_table(data_folder() / "abdomen" / "cases.csv"):
        image, labels = scan("abdomen", row["case"])
        scores.append(shapeprior.score(model.segment(image).mask, labels == LIVER))
    for measure in ("dice", "overlap_error_percent", "volume_difference_percent", "mean_distance_mm"):
        show(measure, [score[measure] for score in scores])


if __name__ == "__main__":
    run((crops, brains, livers), sys.argv[1:])
