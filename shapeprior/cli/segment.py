"""Outline the organ in one scan or many."""

import os
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path

import shapeprior
from shapeprior.cli import options
from shapeprior.cli.terminal import Status, as_option, progress_bar, warn
from shapeprior.errors import InputError, ShapePriorError
from shapeprior.formatting import PARTIAL, four_digits
from shapeprior.io.formats import MASK_OUTPUTS, SURFACE_OUTPUTS, extension

_XYZ = ("X", "Y", "Z")
_POINT_OPTIONS = ("near", "inside", "outside")
_POINT_SPACE = "Typed points are LPS millimetres, or RAS with --ras."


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
    parser.add_argument("--spacing", metavar=_XYZ, nargs=3, type=millimetres, help="voxel size in mm, for a TIFF stack")
    options.add_workers(parser)


def millimetres(text: str) -> float:
    if not 0 < float(text) < float("inf"):
        raise ArgumentTypeError(f"'{text}' is not a positive number")
    return float(text)


def run(arguments: Namespace) -> Status:
    out = arguments.out
    is_folder = Path(out).is_dir() or out.endswith(("/", os.sep)) or not Path(out).suffix[1:2].isalpha()
    try:
        return _into_folder(arguments) if is_folder else _into_file(arguments)
    except ShapePriorError as error:
        if error.parameter in _POINT_OPTIONS and not arguments.ras:
            error.args = (*error.args, f" {_POINT_SPACE}")
        raise


def _into_file(arguments: Namespace) -> Status:
    from shapeprior.datasets.cases import find_images
    from shapeprior.datasets.hints import read_hints
    from shapeprior.geometry.points import GuidePoints
    from shapeprior.inference.options import SegmentOptions
    from shapeprior.io.writing import Outputs, check_output

    if extension(arguments.out) not in MASK_OUTPUTS:
        raise InputError(
            f"A mask cannot be written as {arguments.out}. End the name with one of {', '.join(MASK_OUTPUTS)}, "
            "or with / for a folder. --surface writes a mesh beside the mask."
        )
    scans = find_images(arguments.images)
    if len(scans) != 1:
        raise InputError(f"{arguments.out} names one file, but there are {len(scans)} scans. Give a folder to -o.")
    if arguments.dask:
        raise InputError("--dask is for many scans. Give a folder to -o.")
    ((case, scan),) = scans
    points = GuidePoints.of(arguments.near, arguments.inside, arguments.outside, arguments.ras)
    points += read_hints(arguments.points, [case], arguments.ras)[case]
    model = shapeprior.load_model(arguments.model)
    settings = SegmentOptions(arguments.side, arguments.energy, arguments.refine, arguments.seed)
    settings.check_against(model.trained)
    for path in Outputs(Path(arguments.out), arguments.surface).paths(model.card.may_give_both_sides(settings.side)):
        check_output(path, overwrite=arguments.overwrite, inputs=[scan, arguments.model, *arguments.points])

    image = shapeprior.read_image(scan, series=arguments.series, spacing=arguments.spacing, bridge_gaps=True)
    with progress_bar() as progress:
        try:
            result = model.segment(image, **vars(points), **vars(settings), progress=progress)
        except ShapePriorError as error:  # it was given an image, and knows no file name
            error.args = (f"{scan}: ", *error.args)
            raise
    written = result.save(arguments.out, arguments.overwrite, surface=arguments.surface)
    for part in result.sides or (result,):
        measures = f"{four_digits(part.volume_ml)} ml, quality {part.diagnostics.quality:.3f}"
        print(f"{model.card.organ_name(part.side)}: {measures}" + (f". {PARTIAL}" if part.diagnostics.partial else ""))
    print(f"Wrote {', '.join(map(str, written))}")
    return Status.DONE


def _into_folder(arguments: Namespace) -> Status:
    from shapeprior.reports.batch import describe_row, tally

    with progress_bar() as progress:
        batch = shapeprior.segment_many(**vars(arguments), progress=progress, wording=as_option)
    for row in batch.rows:
        if row.has_mask:
            print(describe_row(row))
        else:
            warn(f"{row.case}: {row.status}. {row.message}")
    if not arguments.ras and any(f"--{name}" in row.message for row in batch.rows for name in _POINT_OPTIONS):
        warn(_POINT_SPACE)
    print(tally(batch.rows) + (f"; {batch.skipped} kept from an earlier run." if batch.skipped else "."))
    print(f"See {batch.table} and {batch.report}")
    statuses = {row.status for row in batch.rows}
    return Status.BAD_INPUT if "failed" in statuses else Status.NOT_FOUND if "not found" in statuses else Status.DONE
