"""Outline the organ in one scan or many."""

from __future__ import annotations

import os
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

import shapeprior
from shapeprior.cli import options
from shapeprior.cli.terminal import Status, as_option, progress_bar, warn
from shapeprior.errors import InputError, NotFoundError
from shapeprior.io.formats import MASK_OUTPUTS, SURFACE_OUTPUTS, extension

if TYPE_CHECKING:
    from shapeprior.inference.result import Result
    from shapeprior.model.card import Card

_XYZ = ("X", "Y", "Z")
_FIT = ("side", "energy", "refine", "seed")


def add_arguments(parser: ArgumentParser) -> None:
    options.add_model(parser)
    parser.add_argument("images", metavar="IMAGE", nargs="+", help="a scan, a DICOM folder, or a folder of scans")
    options.add_output(parser, "OUT", f"a folder, or for one scan a file ({', '.join(MASK_OUTPUTS)})")
    parser.add_argument(
        "--surface", choices=[known[1:] for known in SURFACE_OUTPUTS], help="also write the surface, beside the mask"
    )
    parser.add_argument("--side", choices=["left", "right", "both"], help="of a paired organ (default: what is found)")
    parser.add_argument("--near", metavar=_XYZ, nargs=3, type=float, help="a point in or near the organ, in LPS mm")
    for name in ("inside", "outside"):
        meaning = f"a point that must lie {name} the outline; may be repeated"
        parser.add_argument(f"--{name}", metavar=_XYZ, nargs=3, type=float, action="append", default=[], help=meaning)
    parser.add_argument("--ras", action="store_true", help="points are RAS, as Slicer, FSL and FreeSurfer show them")
    parser.add_argument(
        "--points", metavar="FILE", action="append", default=[], help="a Slicer point list, or a CSV of case,x,y,z"
    )
    options.add_fit(parser)
    options.add_seed(parser)
    parser.add_argument("--series", metavar="N", type=int, help="which series of a DICOM folder that holds several")
    parser.add_argument(
        "--spacing", metavar=_XYZ, nargs=3, type=options.positive_number, help="voxel size in mm, for a TIFF stack"
    )
    options.add_workers(parser)


def run(arguments: Namespace) -> Status:
    out = arguments.out
    if Path(out).is_dir() or out.endswith(("/", os.sep)) or not Path(out).suffix[1:2].isalpha():
        return _into_folder(arguments)
    if extension(out) not in MASK_OUTPUTS:
        raise InputError(
            f"A mask cannot be written as {out}. End the name with one of {', '.join(MASK_OUTPUTS)}, "
            "or with / for a folder. --surface writes a mesh beside the mask."
        )
    return _into_file(arguments)


def _into_file(arguments: Namespace) -> Status:
    from shapeprior.datasets.cases import find_images
    from shapeprior.datasets.hints import read_hints
    from shapeprior.geometry.points import GuidePoints
    from shapeprior.io.outputs import Outputs
    from shapeprior.io.reading import read_image
    from shapeprior.io.writing import check_output

    scans = find_images(arguments.images)
    if len(scans) != 1:
        raise InputError(f"{arguments.out} names one file, but there are {len(scans)} scans. Give a folder to -o.")
    if arguments.dask:
        raise InputError("--dask is for many scans. Give a folder to -o.")
    ((case, scan),) = scans
    hints = GuidePoints.of(**options.chosen(arguments, "near", "inside", "outside", "ras"))
    hints += read_hints(arguments.points, [case], arguments.ras)[case]
    model = shapeprior.load_model(arguments.model)
    outputs = Outputs(Path(arguments.out), arguments.surface)
    for path in outputs.paths(model.card.may_give_both_sides(arguments.side)):
        check_output(path, overwrite=arguments.overwrite, inputs=[scan, arguments.model, *arguments.points])

    image = read_image(scan, series=arguments.series, spacing=arguments.spacing, bridge_gaps=True)
    with progress_bar() as progress:
        try:
            result = model.segment(image, **vars(hints), **options.chosen(arguments, *_FIT), progress=progress)
        except (InputError, NotFoundError) as error:  # the model saw an image, and knows no file name
            raise type(error)(f"{scan}: ", *error.args) from error
    written = result.save(arguments.out, arguments.overwrite, surface=arguments.surface)
    for part in result.sides or (result,):
        print(_describe(part, model.card))
    print(f"Wrote {', '.join(map(str, written))}")
    return Status.DONE


def _describe(result: Result, card: Card) -> str:
    from shapeprior.formatting import PARTIAL, four_digits

    line = (
        f"{card.organ_name(result.side)}: {four_digits(result.volume_ml)} ml, quality {result.diagnostics.quality:.3f}"
    )
    return f"{line}. {PARTIAL}" if result.diagnostics.partial else line


def _into_folder(arguments: Namespace) -> Status:
    from shapeprior.reports.batch import describe, tally

    names = ("near", "inside", "outside", "points", "ras", "series", "spacing", "surface", "jobs", "dask", "overwrite")
    with progress_bar() as progress:
        batch = shapeprior.segment_many(
            arguments.model,
            arguments.images,
            arguments.out,
            progress=progress,
            wording=as_option,
            **options.chosen(arguments, *names, *_FIT),
        )
    for row in batch.rows:
        if row.has_mask:
            print(describe(row))
        else:
            warn(f"{row.case}: {row.status}. {row.message}")
    print(tally(batch.rows) + (f"; {batch.skipped} kept from an earlier run." if batch.skipped else "."))
    print(f"See {batch.table} and {batch.report}")
    statuses = {row.status for row in batch.rows}
    return Status.BAD_INPUT if "failed" in statuses else Status.NOT_FOUND if "not found" in statuses else Status.DONE
