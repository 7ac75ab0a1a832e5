"""Test whether and where two groups differ, in volume and in shape."""

from argparse import ArgumentParser, Namespace

import shapeprior
from shapeprior.cli import options
from shapeprior.cli.terminal import Status, progress_bar, warn


def add_arguments(parser: ArgumentParser) -> None:
    options.add_model(parser)
    parser.add_argument("labels", metavar="LABELS", help="a folder of masks or meshes, such as segment writes")
    parser.add_argument("--groups", metavar="CSV", required=True, help="a table with a row for each case")
    options.add_output(parser, "DIR", "the folder for the report, the surface and the tables")
    parser.add_argument("--group", metavar="COLUMN", default="group", help="the column of the groups (default: group)")
    parser.add_argument("--person", metavar="COLUMN", help="the column of people (default: person or patient, if any)")
    parser.add_argument(
        "--covariate",
        metavar="COLUMN",
        dest="covariates",
        nargs="+",
        action="extend",
        default=[],
        help="columns to adjust for, such as age and head size",
    )
    options.add_label(parser)
    parser.add_argument("--keep-size", action="store_true", help="do not scale the shapes to one size")
    parser.add_argument("--permutations", metavar="N", type=int, default=9999, help="how many (default: 9999)")
    options.add_seed(parser)
    options.add_workers(parser)


def run(arguments: Namespace) -> Status:
    with progress_bar() as progress:
        comparison = shapeprior.compare(**vars(arguments), progress=progress)
    for warning in comparison.warnings:
        warn(warning)
    print(*comparison.findings(), f"See {comparison.report}", sep="\n")
    return Status.DONE
