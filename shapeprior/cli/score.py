"""Measure a result against the truth."""

from argparse import ArgumentParser, Namespace

import shapeprior
from shapeprior.cli import options
from shapeprior.cli.terminal import Status, print_columns


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("result", metavar="RESULT", help="a mask or a mesh")
    parser.add_argument("truth", metavar="TRUTH", help="a label map or a mesh; --label chooses among its values")
    options.add_label(parser)
    parser.add_argument("--json", action="store_true", help="print the measures as JSON, unrounded")


def run(arguments: Namespace) -> Status:
    import json
    import math

    from shapeprior.formatting import MEASURES, four_digits

    measures = shapeprior.score(arguments.result, arguments.truth, arguments.label).as_dict()
    if arguments.json:
        print(json.dumps({name: value if math.isfinite(value) else None for name, value in measures.items()}, indent=2))
    else:
        print_columns([(MEASURES[name], four_digits(value)) for name, value in measures.items()])
    return Status.DONE
