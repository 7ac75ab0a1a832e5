"""Every figure of the level-set method, cross-validated by patient. Name sections to run only those.

python -m Testing.benchmarks.levelset [alignment defaults paper terms speed]
"""

import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy.optimize import minimize
from scipy.spatial.transform import Rotation

import shapeprior
from shapeprior.geometry.affines import affine
from shapeprior.geometry.distances import as_one_solid
from shapeprior.geometry.volume import Volume, mask_from_field, occupancy
from shapeprior.priors.levelset.evolution import evolve
from shapeprior.priors.levelset.moments import SCALINGS, Moments, alignments
from shapeprior.priors.levelset.prior import INTENSITY_ROUNDS
from shapeprior.threads import serial_blas
from Testing import alterations
from Testing.benchmarks.commands import timed_command
from Testing.benchmarks.study_data import data_folder
from Testing.benchmarks.trained import CACHE, FOLDS, dice, liver_fold, liver_model, livers, run, scan, segmented, show
from Testing.truths import SLIVER07_REFERENCES, sliver07


def variational_alignment(shapes, grid):
    """Gradient descent on (1) over each shape's translation, rotation and scale, from aligned centroids."""
    centres = [shape.positions(shape.array > 0.5).mean(0) for shape in shapes]
    units = np.array([10, 10, 10, 0.1, 0.1, 0.1, 0.1])

    def placed(number, pose):
        pose = pose * units
        to_shape = affine(np.exp(pose[6]) * Rotation.from_rotvec(pose[3:6]).as_matrix(), centres[number] + pose[:3])
        return shapes[number].resample_to(grid, to_shape, 0.0).array.ravel()

    def energy(poses):
        poses = poses.reshape(-1, 7)
        images = np.array([placed(number, pose) for number, pose in enumerate(poses)])
        products = (images @ images.T).astype(float)
        sums = np.diag(products)[:, None] + np.diag(products)
        apart, together = sums - 2 * products, sums + 2 * products
        own, other = (together - apart) / together**2, (together + apart) / together**2
        by_image = 4 * (own.sum(1)[:, None] * images - other @ images)
        gradient = [
            [by_image[n] @ (placed(n, pose + step) - placed(n, pose - step)) / 0.2 for step in 0.1 * np.eye(7)]
            for n, pose in enumerate(poses)
        ]
        # The energy hardly changes when all shapes move together, so that motion is taken out.
        return np.sum(apart / together), np.ravel(gradient - np.mean(gradient, axis=0))

    poses = minimize(energy, np.zeros(7 * len(shapes)), jac=True, method="L-BFGS-B", options={"maxiter": 30}).x
    return [placed(number, pose) for number, pose in enumerate(poses.reshape(-1, 7))]


def alignment():
    """Similarity index of 20 aligned livers, each method with its best reference"""
    paths = sorted((data_folder() / "liver" / "labels").glob("*"))[:20]
    shapes = [occupancy(sitk.ReadImage(path) > 0, 5.0) for path in paths]
    grid = Volume.covering(np.full(3, -170.0), np.full(3, 170.0), 5.0)

    def similarity(images, reference):
        masks = np.array(images) > 0.5
        return np.mean(
            [np.sum(one & masks[reference]) / np.sum(one | masks[reference]) for one in np.delete(masks, reference, 0)]
        )

    for scaling in SCALINGS:
        start, indices = time.perf_counter(), []
        for reference in range(len(shapes)):
            moments = [Moments.of(shape.positions(shape.array > 0.5)) for shape in shapes]
            goal = replace(moments[reference], centroid=np.zeros(3))
            poses = [np.linalg.inv(alignments(own, goal, scaling)[0]) for own in moments]
            indices.append(
                similarity([s.resample_to(grid, p, 0.0).array for s, p in zip(shapes, poses, strict=True)], reference)
            )
        print(f"Moments, {scaling}: {max(indices):.3f} in {(time.perf_counter() - start) / len(shapes):.2f} s")
    start = time.perf_counter()
    images = variational_alignment(shapes, grid)
    seconds = time.perf_counter() - start
    print(f"Variational (1): {max(similarity(images, n) for n in range(len(shapes))):.3f} in {seconds:.1f} s")


def measure(**options):
    scores, estimates, refused = {}, [], []
    for case, model in livers():
        image, truth = scan("liver", case)
        if result := segmented(model, image, **options):
            scores[case] = shapeprior.score(result.mask, truth)
            estimates.append(result.diagnostics.quality)
        else:
            refused.append(case)
    dices = [score.dice for score in scores.values()]
    show("Dice (0 if refused)", dices + [0] * len(refused))
    show("overlap error (100 if refused)", [s.overlap_error_percent for s in scores.values()] + [100] * len(refused), 2)
    for name in list(SLIVER07_REFERENCES)[1:]:
        show(name, [abs(score[name]) for score in scores.values()], 2)
    show("SLIVER07 score", list(map(sliver07, scores.values())), 1)
    show("quality estimate less Dice", np.subtract(estimates, dices))
    print(f"Its correlation with Dice: {np.corrcoef(estimates, dices)[0, 1]:.2f}. Refused: {refused or 'none'}")
    print(
        "Worst:",
        ", ".join(f"{case} {scores[case].dice:.3f}" for case in sorted(scores, key=lambda c: scores[c].dice)[:5]),
    )


def defaults():
    """Defaults"""
    measure()


def paper():
    """The paper's method (--energy region)"""
    measure(energy="region")


def terms():
    """Dice of the paper's method with each term switched off"""
    rows = {}
    for case, model in livers():
        (image, truth), prior = scan("liver", case), model.trained.prior
        with serial_blas():
            problem = prior.contour_problem(
                model.trained.appearance.preprocessing(image), model.trained.appearance.levels, None
            )
            fields = {"initial contour alone": problem.start.with_array(problem.start.array - 0.5)}
            for name in ("no term", "region", "edge", "shape"):
                weights = prior.weights if name == "no term" else replace(prior.weights, **{name: 0.0})
                fields[f"{name} off"] = as_one_solid(evolve(prior.space, problem, weights, INTENSITY_ROUNDS).refined)
        for name, field in fields.items():
            rows.setdefault(name, []).append(dice(mask_from_field(field, image), truth))
    for name, scores in rows.items():
        show(name, scores)
    print("Weights chosen:", *(liver_model(fold)[0].trained.prior.weights for fold in range(FOLDS)))


def large_ct():
    """512 x 512 x 300 voxels in all Hounsfield units."""
    image, truth = alterations.hospital_ct(*scan("liver", liver_fold(0)[1][0]))
    spacing = np.multiply(image.GetSize(), image.GetSpacing()) / (512, 512, 300)
    return sitk.Cast(alterations.regridded(image, truth, spacing)[0], sitk.sitkInt16)


def speed():
    """Time and memory"""
    show("training a fold, seconds", [liver_model(fold)[1] for fold in range(FOLDS)], 0)
    with tempfile.TemporaryDirectory() as folder:
        sitk.WriteImage(large_ct(), path := Path(folder, "ct.nii.gz"))
        timed_command(
            "512 x 512 x 300",
            "segment",
            CACHE / "liver-0.spmodel",
            path,
            "-o",
            Path(folder, "mask.nii.gz"),
            "--overwrite",
        )


if __name__ == "__main__":
    run((alignment, defaults, paper, terms, speed), sys.argv[1:])
