"""ShapePrior beside its peers, on the same cores and scans. Needs the `peers` extra. Name sections to run only those.

python -m Testing.benchmarks.peers [fusion contours unet_hippocampus unet_liver] [--crops N] [--livers N]

`unet_liver` trains for as long as our liver model did, so it runs only when it is named.
Every time is that of a call on an image in memory, with the model loaded. Ours and the U-Net are called once before.
"""

import argparse
import time
from functools import partial

import numpy as np

from shapeprior.geometry.distances import as_one_solid
from shapeprior.geometry.volume import mask_from_field
from shapeprior.priors.levelset.evolution import evolve
from shapeprior.priors.levelset.prior import INTENSITY_ROUNDS
from shapeprior.threads import serial_blas
from Testing.benchmarks.study_data import hippocampi
from Testing.benchmarks.trained import dice, hippocampus_model, liver_fold, liver_model, run, scan, segmented

STUDY = 20  # scans


def spread(cases, count):
    return cases[:: max(1, len(cases) // count)][:count]


def measured(title, segment, cases, to_mask=lambda outcome, truth: outcome, warm_up=True):
    """Prints Dice beside time, and returns the mean seconds. `to_mask` is not timed."""
    if warm_up:
        segment(cases[0][0])
    times, scores = [], []
    for given, truth in cases:
        start = time.perf_counter()
        outcome = segment(given)
        times.append(time.perf_counter() - start)
        scores.append(dice(to_mask(outcome, truth), truth))
    figures = f"Dice {np.mean(scores):.3f} (worst {min(scores):.3f})  {np.mean(times):7.3f} s"
    print(f"{title:<44}{figures}  (n = {len(cases)})", flush=True)
    return np.mean(times)


def show_ratio(peer, ours):
    print(f"  The peer takes {peer / ours:.2f} times as long.", flush=True)


def fusion():
    """Hippocampi from 25 labelled scans, against ANTs joint label fusion"""
    from Testing.benchmarks.peer_fusion import fuse

    (model, training), (atlases, others, _) = hippocampus_model(), hippocampi()
    atlases = [scan("hippocampus", case) for case in atlases]
    cases = [scan("hippocampus", case) for case in spread(others, OPTIONS.crops)]
    ours = measured("ShapePrior", partial(segmented, model), cases)
    peer = measured("ANTs joint label fusion", partial(fuse, atlases), cases, warm_up=False)
    show_ratio(peer, ours)
    print(
        f"Training, then {STUDY} scans, extrapolated from these {len(cases)}: ShapePrior {training:.0f} + {STUDY} x "
        f"{ours:.2f} = {training + STUDY * ours:.0f} s, ANTs {STUDY} x {peer:.1f} = {STUDY * peer:.0f} s"
    )
    show_ratio(STUDY * peer, training + STUDY * ours)


def contours():
    """Liver contours from the same start on the same grid, with no classifier, against ITK"""
    from Testing.benchmarks import peer_contours

    model, (rows, tested) = liver_model(0)[0], liver_fold(0)
    prior, appearance = model.trained.prior, model.trained.appearance

    def prepared(case):
        image, truth = scan("liver", case)
        working = appearance.preprocessing(image)
        problem = prior.contour_problem(working, appearance.levels, None)
        return peer_contours.Task.of(problem, working, prior.space), truth

    def to_mask(field, truth):
        return mask_from_field(as_one_solid(field), truth)

    def ours(task):
        with serial_blas():
            return evolve(prior.space, task.problem, prior.weights, INTENSITY_ROUNDS).refined

    tuning = [prepared(case) for case in spread([row["case"] for row in rows if row["has_image"] == "1"], 2)]
    cases = [prepared(case) for case in spread(tested, OPTIONS.livers)]
    measured("The start", lambda task: task.start, cases, to_mask)
    own = measured("ShapePrior", ours, cases, to_mask)
    settings = peer_contours.Settings()
    # The slow shape-prior form inherits the plain one's settings.
    for title, peer, choices, trials in (
        ("ITK geodesic active contour", peer_contours.geodesic, peer_contours.GEODESIC_CHOICES, tuning),
        ("ITK with a shape prior", peer_contours.with_shape_prior, peer_contours.SHAPE_CHOICES, tuning[:1]),
    ):
        settings = peer_contours.tuned(peer, settings, choices, trials)
        show_ratio(measured(title, partial(peer, settings), cases, to_mask, warm_up=False), own)
        print(f"  Tuned on {len(trials)} of the training livers: {settings}")


def against_unet(organ, model, seconds, training, tested):
    from Testing.benchmarks.peer_unet import RECIPES, segment, train

    network, steps = train(RECIPES[organ], (scan(organ, case) for case in training), seconds)
    print(f"Each trained for {seconds:.0f} s on {len(training)} scans; the U-Net took {steps} steps.")
    cases = [scan(organ, case) for case in tested]
    ours = measured("ShapePrior", partial(segmented, model), cases)
    show_ratio(measured("MONAI U-Net", partial(segment, RECIPES[organ], network), cases), ours)


def unet_hippocampus():
    """Hippocampi after equal training time, against a small 3D U-Net"""
    training, others, _ = hippocampi()
    against_unet("hippocampus", *hippocampus_model(), training, spread(others, STUDY))


def unet_liver():
    """Livers of the first fold after equal training time, against a small 3D U-Net"""
    rows, tested = liver_fold(0)
    training = [row["case"] for row in rows if row["has_image"] == "1"]
    against_unet("liver", *liver_model(0), training, tested)
    print(f"ShapePrior also learned from {len(rows) - len(training)} masks without images, which a U-Net cannot use.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sections", nargs="*", default=["fusion", "contours", "unet_hippocampus"])
    parser.add_argument("--crops", type=int, default=3, help="hippocampi for label fusion (default: 3)")
    parser.add_argument("--livers", type=int, default=3, help="livers for the contours (default: 3)")
    OPTIONS = parser.parse_args()
    run((fusion, contours, unet_hippocampus, unet_liver), OPTIONS.sections)
