"""Scans that are not like the training set: what the prior adds, what is still outlined, and what is refused.

python -m Testing.benchmarks.trust [prior users abnormal refusals clicks]
"""

import sys
from collections import Counter
from dataclasses import replace

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from shapeprior.geometry.distances import as_one_solid
from shapeprior.geometry.volume import mask_from_field
from shapeprior.io.reading import read_image
from shapeprior.threads import serial_blas
from Testing import alterations as alter
from Testing.benchmarks.balls import BRAINS, unseen
from Testing.benchmarks.study_data import data_folder
from Testing.benchmarks.trained import dice, hippocampus_model, liver_model, livers, run, scan, segmented, show

RIGHT_ORGAN = 0.75  # the Dice below which an accepted mask counts as wrong


def segmenter_alone(model, image, notices_blanks=True):
    """Its largest component."""
    with serial_blas():
        prepared = replace(model.trained.appearance.preprocessing, textured=notices_blanks)(image)
        evidence = model.trained.appearance.evidence(
            prepared, model.trained.appearance.detector.detect(prepared)[0].centre
        )
    return mask_from_field(as_one_solid(evidence.log_odds), image)


def liver_cases(every=3):
    return [(model, *scan("liver", case)) for case, model in livers(every)]


def prior():
    """Dice of the segmenter alone and of the full method"""
    damages = (alter.unchanged, alter.blanked_slab, alter.heavy_noise, alter.dark_lesion)
    for organ, cases, changes in (
        ("hippocampus", [(hippocampus_model()[0], *case) for case in unseen(6)], damages),
        ("hippocampus, 5 scans", [(hippocampus_model(5)[0], *case) for case in unseen(6)], damages[:1]),
        ("liver", liver_cases(), damages),
    ):
        for change in changes:
            alone, full, unaware = [], [], []
            for model, *case in cases:
                image, truth = change(*case)
                alone.append(dice(segmenter_alone(model, image), truth))
                full.append(dice(segmented(model, image), truth))
                if change is alter.blanked_slab:
                    unaware.append(dice(segmenter_alone(model, image, notices_blanks=False), truth))
            if unaware:
                print(f"{organ}, alone and taking the blank for tissue: {np.mean(unaware):.4f}")
            print(
                f"{organ}, {change.__name__}: alone {np.mean(alone):.4f}, full {np.mean(full):.4f}, "
                f"refused {full.count(0)} of {len(full)}",
                flush=True,
            )


def changed_livers(changes):
    cases = liver_cases()
    clean = np.array([dice(segmented(model, image), truth) for model, image, truth in cases])
    estimates = []
    for change in changes:
        results = []
        for model, *case in cases:
            image, truth = change(*case)
            result = segmented(model, image)
            results.append((dice(result, truth), bool(result and result.diagnostics.partial)))
            estimates += [(results[-1][0], result.diagnostics.quality)] if result else []
        scores, partial = np.transpose(results)
        kept = scores > 0
        print(
            f"{change.__name__:<20}Dice {scores[kept].mean():.3f} ({np.mean((scores - clean)[kept]):+.3f}), "
            f"worst {scores[kept].min():.3f}, refused {np.sum(~kept)}, partial {partial.sum():.0f} of {len(cases)}",
            flush=True,
        )
    print(f"Over these, the quality estimate correlates with Dice at {np.corrcoef(np.transpose(estimates))[0, 1]:.2f}")


def users():
    """Liver scans as users bring them"""
    changed_livers(
        (
            *(alter.hospital_ct, alter.thin_slices, alter.thick_slices, alter.noisier, alter.whole_body),
            *(alter.weaker_contrast, alter.stronger_contrast, alter.tilted, alter.half_outside),
        )
    )


def abnormal():
    """Abnormal livers"""
    changed_livers((alter.resected, alter.shrunken, alter.fatty, alter.unenhanced, alter.ascites, alter.huge_spleen))


def without_liver():
    formats, rng = data_folder() / "formats", np.random.default_rng(0)
    head = sitk.Cast(read_image(formats / "dicom_ct"), sitk.sitkFloat32)
    yield from (("head CT", one) for one in (head, head - 1024, read_image(formats / "dicom_ct_tilt_uneven")))
    yield from (("brain MRI", scan("brain", case)[0]) for case in BRAINS)
    yield from (("spine CT", read_image(path)) for path in sorted((data_folder() / "vertebra" / "images").iterdir()))
    for mean, deviation in ((100, 0), (0, 0), (60, 60), (0, 500)):
        noise = sitk.GetImageFromArray(rng.normal(mean, deviation, (100, 160, 160)).astype(np.float32))
        noise.SetSpacing((2, 2, 3))
        yield "noise or constant", noise


def wrong_livers():
    """Each with its truth, or None if there is nothing to find."""
    yield from ((kind, liver_model(0)[0], image, None) for kind, image in without_liver())
    for model, image, truth in liver_cases(1):
        below = int(np.argwhere(alter.voxels(truth))[:, 0].min()) - 2
        if below * image.GetSpacing()[2] > 40:
            yield "below the liver", model, image[:, :, :below], None
    for model, *case in liver_cases(6):
        yield from (("rescaled", model, *alter.rescaled(*case, top)) for top in (1, 255))
        yield from (("flipped header", model, *alter.flipped_header(*case, axis)) for axis in range(3))
        for factors in (0.1, 0.5, 2, 10, 1 / np.array(case[0].GetSpacing()), (1, 1, 2)):
            yield "wrong spacing", model, *alter.wrong_spacing(*case, factors)


def refusals():
    """Scans that must be refused, unless they are outlined correctly"""
    tally = {}

    def count(kind, result, truth):
        right = truth is not None and dice(result, truth) >= RIGHT_ORGAN
        tally.setdefault(kind, Counter())["refused" if result is None else "outlined" if right else "WRONG"] += 1

    for kind, model, image, truth in wrong_livers():
        count(f"liver model, {kind}", segmented(model, image), truth)
    model, rng = hippocampus_model()[0], np.random.default_rng(0)
    cts = [image for kind, image in without_liver() if "CT" in kind] + [image for _, image, _ in liver_cases(12)]
    for image in cts:
        count("hippocampus model, CT", segmented(model, image), None)
    for image, labels in (scan("brain", case) for case in BRAINS):
        far = alter.positions(image)[(alter.depth(labels > 0) < -25) & (alter.voxels(image) > 0)]
        for click in rng.choice(far, 10):
            count("hippocampus model, a click far away", segmented(model, image, near=click), None)
        for axis in (1, 2):
            flipped, truth = alter.flipped_header(image, labels > 0, axis)
            count("hippocampus model, flipped header", segmented(model, flipped), truth)
    for kind, counts in tally.items():
        print(f"{kind:<40}{dict(counts)}")


def next_click(mask, truth):
    """The deepest point of the largest error, and whether it lies inside the organ."""
    found, true = alter.voxels(mask) > 0, alter.voxels(truth) > 0
    errors = [alter.depth(alter.holding(wrong, truth)).clip(0) + wrong for wrong in (true & ~found, found & ~true)]
    missed = ndimage.uniform_filter(errors[0], 5).max() > ndimage.uniform_filter(errors[1], 5).max()
    error = errors[not missed]
    index = np.unravel_index(np.argmax(ndimage.uniform_filter(error, 5) * (error > 0)), error.shape)
    return truth.TransformIndexToPhysicalPoint([int(n) for n in index[::-1]]), missed


def clicks():
    """1 - Dice of the five worst livers, before and after five simulated clicks"""
    results = [(segmented(model, image), truth) for model, image, truth in liver_cases(1)]
    before, after = [], []
    for result, truth in sorted((pair for pair in results if pair[0]), key=lambda pair: dice(*pair))[:5]:
        before.append(1 - dice(result, truth))
        for _ in range(5):
            point, missed = next_click(result.mask, truth)
            result = result.corrected(inside=[point]) if missed else result.corrected(outside=[point])
        after.append(1 - dice(result, truth))
    show("before", before)
    show("after", after)
    print(f"Error removed: {1 - sum(after) / sum(before):.0%}")


if __name__ == "__main__":
    run((prior, users, abnormal, refusals, clicks), sys.argv[1:])
