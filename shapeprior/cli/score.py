"""Measure a result against the truth."""

import json
from argparse import ArgumentParser, Namespace

import shapeprior
from shapeprior.cli import options
from shapeprior.cli.terminal import Status, print_columns
from shapeprior.formatting import MEASURES, four_digits


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("result", metavar="RESULT", help="a mask, a label map or a mesh")
    parser.add_argument("truth", metavar="TRUTH", help="a label map or a mesh")
    options.add_label(parser)
    parser.add_argument("--json", action="store_true", help="print the measures as JSON, unrounded")


def run(arguments: Namespace) -> Status:
    measures = shapeprior.score(arguments.result, arguments.truth, arguments.label).as_dict()
    if arguments.json:
        print(json.dumps(measures, indent=2))
    else:
        print_columns([(MEASURES[name], four_digits(value)) for name, value in measures.items()])
    return Status.DONE
