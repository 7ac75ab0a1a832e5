"""The models that the benchmarks measure, trained once and kept in `.benchmarks/`. Delete that folder to retrain."""

import json
import time
from functools import cache
from pathlib import Path

import numpy as np
import SimpleITK as sitk

import shapeprior
from shapeprior.io.tables import read_table
from Testing.benchmarks.study_data import data_folder, hippocampi

CACHE = Path(".benchmarks")
FOLDS = 4


def files(organ, kind, cases):
    return [data_folder() / organ / kind / f"{case}.nii.gz" for case in cases]


def scan(organ, case):
    image, truth = (sitk.ReadImage(files(organ, kind, [case])[0]) for kind in ("images", "labels"))
    return image, truth if organ in ("brain", "abdomen") else truth > 0


def trained(name, train, /, *arguments, **options):
    """The model, and the seconds that its training took."""
    path = CACHE / f"{name}.spmodel"
    if not path.exists():
        start = time.perf_counter()
        train(*arguments, **options).save(path)
        path.with_suffix(".json").write_text(json.dumps(time.perf_counter() - start))
    return shapeprior.load_model(path), json.loads(path.with_suffix(".json").read_text())


@cache
def hippocampus_model(scans=25, method="balls"):
    labels, images = (files("hippocampus", kind, hippocampi()[0][:scans]) for kind in ("labels", "images"))
    train = getattr(shapeprior, f"train_{method}")
    return trained(f"hippocampus-{method}-{scans}", train, labels, images, name="hippocampus", side="left")


def liver_fold(fold):
    """The rows to train on, and the cases to test on. No patient is in both."""
    rows = read_table(data_folder() / "liver" / "cases.csv")
    imaged = [row for row in rows if row["has_image"] == "1"]
    tested = sorted({row["patient"] for row in imaged})[fold::FOLDS]
    return [row for row in rows if row["patient"] not in tested], [r["case"] for r in imaged if r["patient"] in tested]


def liver_files(rows):
    imaged, plain = ([row["case"] for row in rows if row["has_image"] == flag] for flag in "10")
    return files("liver", "labels", imaged) + files("liver", "shapes", plain), files("liver", "images", imaged)


@cache
def liver_model(fold):
    return trained(f"liver-{fold}", shapeprior.train_levelset, *liver_files(liver_fold(fold)[0]), name="liver")


def livers(every=1):
    """Each liver scan, with a model that has not seen its patient."""
    cases = sorted((case, fold) for fold in range(FOLDS) for case in liver_fold(fold)[1])
    return [(case, liver_model(fold)[0]) for case, fold in cases[::every]]


def segmented(model, image, **options):
    """None for a refusal."""
    try:
        return model.segment(image, **options)
    except shapeprior.NotFoundError:
        return None


def dice(result, truth):
    return 0.0 if result is None else shapeprior.score(getattr(result, "mask", result), truth).dice


def show(title, values, digits=3):
    values = np.asarray(values, float)
    figures = (f"{name} {figure(values):.{digits}f}" for name, figure in _FIGURES)
    print(f"{title:<58}{'  '.join(figures)}  (n = {len(values)})", flush=True)


def run(sections, chosen):
    for section in sections:
        if not chosen or section.__name__ in chosen:
            print(f"\n{section.__doc__}", flush=True)
            section()


_FIGURES = (("mean", np.mean), ("median", np.median), ("min", np.min), ("max", np.max))
