"""Train, segment and score with both methods, on made-up scans."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from dataclasses import dataclass
from pathlib import Path

import shapeprior
from shapeprior.cli import options
from shapeprior.cli.terminal import Status, progress_bar

_FILES = ("model.spmodel", "scan.nii.gz", "truth.nii.gz", "mask.nii.gz", "mask.stl", "overlay.png")


@dataclass(frozen=True)
class _Example:
    method: str
    kind: str
    description: str
    scans: int = 8
    effort: float = 0.1


_EXAMPLES = (
    _Example("balls", "bean", "Medial balls: a small structure in MRI"),
    _Example("levelset", "lobe", "Level set: a large organ in CT"),
)


def add_arguments(parser: ArgumentParser) -> None:
    options.add_output(parser, "DIR", "the folder for the results (default: shapeprior-demo)", "shapeprior-demo")


def run(arguments: Namespace) -> Status:
    from shapeprior.io.writing import check_output

    for example in _EXAMPLES:
        for name in _FILES:
            check_output(Path(arguments.out, example.method, name), overwrite=arguments.overwrite)
    for example in _EXAMPLES:
        _show(example, Path(arguments.out, example.method), arguments.overwrite)
    return Status.DONE


def _show(example: _Example, folder: Path, overwrite: bool) -> None:
    import SimpleITK as sitk

    from shapeprior.batch.ledger import write_bytes
    from shapeprior.formatting import four_digits
    from shapeprior.io.writing import whole_file, write_mask
    from shapeprior.reports.overlays import overlay_png
    from shapeprior.synthetic import make_case

    print(f"\n{example.description}, learned from {example.scans} made-up scans", flush=True)
    images, labels = zip(*(make_case(example.kind, seed) for seed in range(example.scans)), strict=True)
    scan, truth = make_case(example.kind, example.scans)
    train = shapeprior.train_balls if example.method == "balls" else shapeprior.train_levelset
    with progress_bar() as progress:
        model = train(list(labels), list(images), name=example.kind, effort=example.effort, progress=progress)
        result = model.segment(scan, progress=progress)
    score = shapeprior.score(result.mask, truth)

    model_path, scan_path, truth_path, mask_path, _, overlay_path = (folder / name for name in _FILES)
    model.save(model_path, overwrite=overwrite)
    with whole_file(scan_path) as temporary:
        sitk.WriteImage(scan, str(temporary))
    write_mask(truth, truth_path)
    result.save(mask_path, overwrite, surface="stl")
    write_bytes(overlay_path, overlay_png(scan, result.mask, truth))
    print(
        f"  On a new scan: Dice {four_digits(score.dice)}, mean distance {four_digits(score.mean_distance_mm)} mm, "
        f"volume {four_digits(score.volume_ml)} ml (truly {four_digits(score.truth_volume_ml)} ml)\n"
        f"  Look at {overlay_path}. The model, the scan, the mask and the surface lie beside it."
    )
