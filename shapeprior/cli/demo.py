"""Train, segment and score with both methods, on made-up scans."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import shapeprior
from shapeprior.cli import options
from shapeprior.cli.terminal import Status, progress_bar
from shapeprior.formatting import four_digits

_FILES = ("model.spmodel", "scan.nii.gz", "truth.nii.gz", "mask.nii.gz", "mask.stl", "overlay.png")
_EXAMPLES = {  # by method: the kind of synthetic scan, and a title
    "balls": ("bean", "Medial balls: a small structure in MRI"),
    "levelset": ("lobe", "Level set: a large organ in CT"),
}
_SCANS = 8
_EFFORT = 0.1  # made-up scans are easy, so the demo can be short


def add_arguments(parser: ArgumentParser) -> None:
    options.add_output(parser, "DIR", "the folder for the results (default: shapeprior-demo)", "shapeprior-demo")


def run(arguments: Namespace) -> Status:
    from shapeprior.io.writing import check_output

    for method in _EXAMPLES:
        for name in _FILES:
            check_output(Path(arguments.out, method, name), overwrite=arguments.overwrite)
    for method in _EXAMPLES:
        _show(method, Path(arguments.out, method), arguments.overwrite)
    return Status.DONE


def _show(method: str, folder: Path, overwrite: bool) -> None:
    import SimpleITK as sitk

    from shapeprior.io.writing import whole_file, write_mask
    from shapeprior.reports.overlays import overlay_png
    from shapeprior.synthetic import make_case

    kind, title = _EXAMPLES[method]
    print(f"\n{title}, learned from {_SCANS} made-up scans", flush=True)
    images, labels = zip(*(make_case(kind, seed) for seed in range(_SCANS)), strict=True)
    scan, truth = make_case(kind, _SCANS)
    train = shapeprior.train_balls if method == "balls" else shapeprior.train_levelset
    with progress_bar() as progress:
        model = train(labels, images, name=kind, effort=_EFFORT, progress=progress)
        result = model.segment(scan, progress=progress)
    score = shapeprior.score(result.mask, truth)

    model.save(folder / "model.spmodel", overwrite)
    result.save(folder / "mask.nii.gz", overwrite, surface="stl")
    write_mask(truth, folder / "truth.nii.gz")
    with whole_file(folder / "scan.nii.gz") as scan_file, whole_file(folder / "overlay.png") as picture_file:
        sitk.WriteImage(scan, str(scan_file))
        picture_file.write_bytes(overlay_png(scan, result.mask, truth))
    print(
        f"  On a new scan: Dice {four_digits(score.dice)}, mean distance {four_digits(score.mean_distance_mm)} mm, "
        f"volume {four_digits(score.volume_ml)} ml (truly {four_digits(score.truth_volume_ml)} ml)\n"
        f"  Look at {folder / 'overlay.png'}. The model, the scan, the mask and the surface lie beside it."
    )
