"""Cross-validate a method on labelled scans, by person."""

from argparse import ArgumentParser, Namespace

import shapeprior
from shapeprior.cli import options
from shapeprior.cli.terminal import Status, print_columns, progress_bar, warn
from shapeprior.formatting import MEASURES, four_digits


def add_arguments(parser: ArgumentParser) -> None:
    options.add_training(parser)
    options.add_output(parser, "DIR", "the folder for the report and the tables")
    parser.add_argument("--folds", metavar="N", type=int, help="how many folds (default: 5)")
    parser.add_argument("--groups", metavar="CSV", help="a table that says whose each case is")
    parser.add_argument("--person", metavar="COLUMN", help="its column of people (default: person, patient or group)")
    options.add_fit(parser)
    options.add_workers(parser)


def run(arguments: Namespace) -> Status:
    settings = {name: value for name, value in vars(arguments).items() if value is not None}
    with progress_bar() as progress:
        validation = shapeprior.validate(**settings, progress=progress)
    for note in filter(None, (*validation.notes, validation.refusals)):
        warn(note)
    rows = [
        (title, four_digits(estimate.mean), f"{four_digits(estimate.low)} to {four_digits(estimate.high)}")
        for name, title in MEASURES.items()
        if (estimate := validation.summary.get(name))
    ]
    print_columns([(f"{len(validation.trials)} cases", "Mean", "95 % CI"), *rows])
    print(f"See {validation.report}")
    return Status.DONE if validation.summary else Status.NOT_FOUND
