"""Report on a model: its card, its shapes and how good its shape space is."""

from argparse import ArgumentParser, Namespace

import shapeprior
from shapeprior.cli import options
from shapeprior.cli.terminal import Status, progress_bar


def add_arguments(parser: ArgumentParser) -> None:
    options.add_model(parser)
    options.add_output(parser, "report.html", "the report to write")
    parser.add_argument("--labels", metavar="DIR", help="shapes that the model has not seen, to measure it on")
    options.add_label(parser)


def run(arguments: Namespace) -> Status:
    with progress_bar() as progress:
        inspection = shapeprior.inspect(**vars(arguments), progress=progress)
    print(f"See {inspection.report}")
    return Status.DONE
