"""Every figure of the medial-ball method. Name sections to run only those.

python -m Testing.benchmarks.balls [skins rebuilding hippocampus few_scans brains shrinkage torus vertebra speed]
"""

import json
import sys
import time
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import SimpleITK as sitk

import shapeprior
from shapeprior.geometry.masks import volume_ml
from shapeprior.geometry.volume import mask_from_field
from shapeprior.priors.balls import prior, skin
from shapeprior.priors.balls.medial import medial_balls
from shapeprior.priors.balls.target import Target
from shapeprior.priors.protocol import IntensityProblem
from shapeprior.progress import SILENT
from shapeprior.threads import serial_blas
from Testing import alterations, vertebrae
from Testing import torus as tori
from Testing.benchmarks.study_data import data_folder, hippocampi
from Testing.benchmarks.trained import dice, files, hippocampus_model, run, scan, segmented, show, trained
from Testing.truths import euler_number

BRAINS = ("brain_1000", "brain_1002", "brain_1107", "brain_1128")
SIDES = {"left": 48, "right": 47}


def unseen(every=1):
    return [scan("hippocampus", case) for case in hippocampi()[1][::every]]


def skin_mask(balls, truth):
    return mask_from_field(skin.depth(balls, skin.DEFAULT_SHRINK, skin.grid_around(balls, 0.5), 1.0), truth)


def skins():
    """The skin function against CGAL"""
    for case in json.loads((data_folder() / "skin" / "cgal-skins.json").read_text())["cases"]:
        balls, shrink = np.array(case["balls_xyzr"]), case["shrink"]
        error = np.abs(skin.skin_function(balls, shrink, np.array(case["surface_points"]))[0]).max()
        euler = euler_number(skin.depth(balls, shrink, skin.grid_around(balls, 0.25), 0.5).surface())
        print(f"{case['name']}, s = {shrink}: |f| <= {error:.4f}, Euler {euler} (CGAL {case['euler_characteristic']})")


def rebuilding():
    """Dice of shapes rebuilt from balls"""
    truths = [scan("hippocampus", case)[1] for case in hippocampi()[0]]
    targets = [Target.of(truth) for truth in truths]
    medial = [medial_balls(target, 50) for target in targets]
    show("own 50 balls, before the refit", [dice(skin_mask(b, t), t) for b, t in zip(medial, truths, strict=True)])
    refitted = map(Target.refit, targets, medial)
    show("own 50 balls", [dice(skin_mask(b, t), t) for b, t in zip(refitted, truths, strict=True)])
    model = hippocampus_model()[0]
    for title, modes in (
        ("the space fitted to unseen masks", None),
        ("the same, principal modes only", len(model.variances)),
    ):
        show(title, [dice(mask_from_field(model.trained.prior.fit_mask(t, modes).shape, t), t) for _, t in unseen()])


def hippocampus():
    """Dice on other people's crops, with no click"""
    model, cases = hippocampus_model()[0], unseen()

    def mean_shape(image, truth, centre):
        balls = model.balls()
        field = skin.depth(balls, skin.DEFAULT_SHRINK, skin.grid_around(balls, 0.5), 1.0)
        shift = centre - field.positions(field.array > 0).mean(0)
        return dice(mask_from_field(replace(field, origin=field.origin + shift), image), truth)

    scans = [model.trained.appearance.preprocessing(image) for image, _ in cases]
    middles = [(one.values.origin + one.values.far_corner) / 2 for one in scans]
    found = [model.trained.appearance.detector.detect(one)[0].centre for one in scans]
    for title, centres in (
        ("mean shape in the middle of the crop", middles),
        ("mean shape where the search starts", found),
    ):
        show(title, [mean_shape(*case, centre) for case, centre in zip(cases, centres, strict=True)])
    for options in ({"energy": "region"}, {"energy": "edge"}, {"refine": False}):
        show(str(options), [dice(segmented(model, image, **options), truth) for image, truth in cases])
    results = [segmented(model, image) for image, _ in cases]
    scores = [dice(result, truth) for result, (_, truth) in zip(results, cases, strict=True)]
    show("defaults", scores)
    estimates = [result.diagnostics.quality if result else 0 for result in results]
    show("quality estimate less Dice", np.subtract(estimates, scores))
    print(f"Correlation of the estimate with Dice: {np.corrcoef(estimates, scores)[0, 1]:.2f}")


def few_scans():
    """Other training sets and the other method"""
    for title, (model, _) in (
        ("5 training scans", hippocampus_model(5)),
        ("level set", hippocampus_model(25, "levelset")),
    ):
        show(title, [dice(segmented(model, image), truth) for image, truth in unseen()])


def brains():
    """Dice in whole brains from another scanner"""
    model, rng = hippocampus_model()[0], np.random.default_rng(0)
    cases = [scan("brain", case) for case in BRAINS]
    clicked = []
    for image, labels in cases:
        for value in SIDES.values():
            away = rng.normal(size=3)
            near = alterations.centroid(labels == value) + 10 * away / np.linalg.norm(away)
            clicked.append(dice(segmented(model, image, near=near), labels == value))
    show("a click 10 mm from the centre", clicked)
    for alter in (alterations.unchanged, alterations.whole_head):
        scores = []
        for image, labels in (alter(*case) for case in cases):
            result = segmented(model, image)
            sides = {part.side: part for part in (result.sides or [result])} if result else {}
            scores += [dice(sides.get(side), labels == value) for side, value in SIDES.items()]
        show(f"no click, each side by its name, {alter.__name__}", scores)
    others = (files("brain", kind, BRAINS[1:]) for kind in ("labels", "images"))
    own = trained("brain", shapeprior.train_balls, *others, label=48)[0]
    image, labels = cases[0]
    show("trained on the left side of three brains: the fourth", [dice(segmented(own, image), labels == 48)])
    show("the same model on its right side", [dice(segmented(own, image, side="right"), labels == 47)])


def shrinkage():
    """Measured against planted loss of volume"""
    model, planted, true, measured = hippocampus_model()[0], (0.1, 0.2, 0.3), [], []
    for image, truth in unseen(5):
        image = sitk.Cast(image, sitk.sitkFloat32)
        before = model.segment(image).volume_ml
        for loss in planted:
            smaller, its_truth = alterations.shrunken(image, truth, loss)
            true.append(1 - volume_ml(its_truth) / volume_ml(truth))
            measured.append(1 - model.segment(smaller).volume_ml / before)
    for title, losses in (("counted in the resampled label", true), ("as planted", np.resize(planted, len(true)))):
        slope, through_zero = np.polyfit(losses, measured, 1)[0], np.dot(losses, measured) / np.dot(losses, losses)
        print(f"Against the loss {title}: slope {slope:.3f}; through zero {through_zero:.3f}")


def torus():
    """15 tori, 15 balls, and a black strip across ten test images"""
    model, cases = tori.torus_model(), [tori.struck_torus(seed) for seed in range(100, 110)]
    fits = {"defaults": [model.segment(image).mask for image, _ in cases]}
    for beta in (prior.INTENSITY_SEARCH.beta, prior.INTENSITY_SEARCH.beta / 10_000):
        fits[f"beta = {beta:g}, not refined"] = [tori.fitted_with_beta(model, image, beta) for image, _ in cases]
    for title, masks in fits.items():
        kept = sum(tori.genus(mask) == 1 for mask in masks)
        show(
            f"{title}: hole kept in {kept}", [dice(mask, truth) for mask, (_, truth) in zip(masks, cases, strict=True)]
        )


def vertebra():
    """Ten meshes in unrelated poses"""
    model = trained("vertebra", shapeprior.train_balls, data_folder() / "vertebra" / "meshes")[0]
    show(f"rebuilt from {len(model.balls())} balls", model.trained.training_dice)
    print(f"The canal is kept in {sum(vertebrae.canals_kept(model))} of 7 shapes")
    with serial_blas():
        ranks, overlap = vertebrae.landmark_balls(data_folder() / "vertebra", len(model.balls()))
    near = np.sum(ranks <= vertebrae.NEIGHBOURS)
    print(
        f"Of {ranks.size} landmarks, {np.sum(ranks == 0)} have the usual ball "
        f"and {near} it or one of its {vertebrae.NEIGHBOURS} nearest (worst rank {ranks.max()}); "
        f"{overlap.sum()} overlap it"
    )


def speed():
    """Seconds"""
    model, seconds = hippocampus_model()
    print(f"Training on 25 scans: {seconds:.0f}")
    cases, times = unseen(8), []
    for image, _ in cases:
        start = time.perf_counter()
        model.segment(image)
        times.append(time.perf_counter() - start)
    show("segmenting a crop, model loaded", times[1:])
    fifty = trained(
        "hippocampus-50", shapeprior.train_balls, files("hippocampus", "labels", hippocampi()[0]), balls=50
    )[0]
    image, centre = cases[0][0], alterations.centroid(cases[0][1])
    search = replace(prior.INTENSITY_SEARCH, generations=100, population=100, searched_modes=24, steps=0)
    appearance = model.trained.appearance
    problem = IntensityProblem(appearance.preprocessing(image), "region", centre, True, appearance)
    start = time.perf_counter()
    with serial_blas(), patch.object(prior, "INTENSITY_SEARCH", search):
        fifty.trained.prior.fit_intensities(problem, 0, SILENT)
    print(f"The paper's search, 10,000 evaluations with 50 balls: {time.perf_counter() - start:.1f}")


if __name__ == "__main__":
    run((skins, rebuilding, hippocampus, few_scans, brains, shrinkage, torus, vertebra, speed), sys.argv[1:])
