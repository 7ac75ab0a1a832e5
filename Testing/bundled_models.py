"""Rebuilds the bundled models from the real scans, and measures them for their cards: `make models`."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

import shapeprior
from shapeprior.io.tables import read_table
from Testing.benchmarks.bundled import brain_dice, crop_dice, hippocampus_split
from Testing.benchmarks.study_data import data_folder
from Testing.benchmarks.trained import files, liver_files, scan

FOLDER = Path(shapeprior.__file__).parent / "model" / "bundled"
DECATHLON = "Medical Segmentation Decathlon (Antonelli et al., Nature Communications 13:4128, 2022)"


def hippocampus():
    training, _ = hippocampus_split()
    sources = (files("hippocampus", kind, training) for kind in ("labels", "images"))
    model = shapeprior.train_balls(*sources, name="hippocampus", side="left", effort=1.6)
    crops, brains = crop_dice(model), brain_dice(model)
    return model, {
        "colour": (250 / 255, 210 / 255, 139 / 255),
        "sct_code": "5366008",
        "data": f"{len(training)} T1 MRI crops at 1 mm, with both parts of the label as one organ.",
        "credit": f"Vanderbilt University Medical Center, as Task04 of the {DECATHLON}.",
        "licence": "CC BY-SA 4.0, as the data are.",
        "suits": "T1 MRI of adults at about 1 mm: a crop, a stripped brain or a whole head. Either side, or both.",
        "accuracy": (
            f"Dice {np.mean(crops):.3f} (worst {min(crops):.3f}) on {len(crops)} crops of other people. "
            f"{np.mean(brains):.3f} (worst {min(brains):.3f}) on {len(brains)} hippocampi in whole brains from another "
            "scanner, which were labelled by another protocol."
        ),
        "failures": (
            "Volumes follow the training protocol, and differ from FreeSurfer's and others'. The border with the "
            "amygdala and the tail are least certain. It has not been tried on T2, on children or after surgery. "
            "A header with left and right swapped swaps the sides, and cannot be noticed."
        ),
    }


def liver():
    # The one scan that the Decathlon does not offer under CC BY-SA is kept for testing.
    rows = [row for row in read_table(data_folder() / "liver" / "cases.csv") if "CC BY-SA" in row["licence"]]
    model = shapeprior.train_levelset(*liver_files(rows), name="liver", paired=False, effort=1.6)
    image, truth = scan("liver", "ircad17")
    score = shapeprior.score(model.segment(image).mask, truth)
    return model, {
        "colour": (221 / 255, 130 / 255, 101 / 255),
        "sct_code": "10200004",
        "data": "Contrast-enhanced abdominal CT, mostly clipped to -40 to 160 HU, and further masks without images.",
        "credit": (
            "The Liver Tumor Segmentation benchmark (Bilic et al., Medical Image Analysis 84:102680, 2023), which "
            f"includes 3D-IRCADb-01 (Soler et al., IRCAD, 2010), as Task03 of the {DECATHLON}."
        ),
        "licence": (
            "CC BY-SA 4.0, as the Decathlon offers the data. LiTS and IRCAD offer the scans under CC BY-NC-ND 4.0, "
            "so treat the model as for non-commercial research."
        ),
        "suits": "CT of adults in Hounsfield units, best in the portal venous phase, with slices up to 5 mm apart.",
        "accuracy": (
            f"Dice {score.dice:.3f} and mean surface distance {score.mean_distance_mm:.2f} mm on the one scan that it "
            "was not trained on. The manual's benchmarks cross-validate a shorter training on 24 scans."
        ),
        "failures": (
            "It may miss large tumours at the surface and the tip of a long left lobe, and may take in stomach, heart, "
            "vena cava or kidney where they look the same. Unenhanced and fatty livers are outlined less well."
        ),
    }


if __name__ == "__main__":
    for build in (hippocampus, liver):
        if build.__name__ in sys.argv[1:] or not sys.argv[1:]:
            model, description = build()
            model = replace(model, trained=replace(model.trained, card=replace(model.card, **description)))
            model.save(FOLDER / f"{build.__name__}.spmodel", overwrite=True)
            print(*model.notes, model.card.accuracy, sep="\n", flush=True)
