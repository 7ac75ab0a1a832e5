"""The `shapeprior` command. Each command imports its numerics when it runs, so that help is instant."""

import argparse
import io
import re
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

from shapeprior import __version__
from shapeprior.cli import compare, demo, inspect, score, segment, train, validate
from shapeprior.cli.terminal import Status, as_option, warn
from shapeprior.errors import InputError, NotFoundError, ShapePriorError

_COMMANDS = {
    "train": train,
    "segment": segment,
    "score": score,
    "validate": validate,
    "inspect": inspect,
    "compare": compare,
    "demo": demo,
}


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)
        self._negative_number_matcher = re.compile(r"-\.?\d")  # before Python 3.14, -1e-3 passes for an option

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See '{self.prog} --help'.")


def make_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="shapeprior",
        description="Learn an organ from a few labelled scans, then segment new ones.",
        epilog="Exit status: 0 done, 2 bad input, 3 organ not found.",
    )
    parser.add_argument("--version", action="version", version=f"shapeprior {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, module in _COMMANDS.items():
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a case's name may be beyond the console's code page
    try:
        arguments = make_parser().parse_args(argv)
        return int(vars(arguments).pop("run")(arguments))  # without `run`, only the command's own options remain
    except SystemExit as finished:  # --help and --version
        return int(finished.code or 0)
    except ShapePriorError as error:
        return _fail(
            Status.NOT_FOUND if isinstance(error, NotFoundError) else Status.BAD_INPUT, error.worded(as_option)
        )
    except OSError as error:
        return _fail(Status.BAD_INPUT, f"{error.filename}: {error.strerror}." if error.filename else f"{error}.")
    except MemoryError:
        return _fail(Status.BAD_INPUT, "There is not enough memory for this input.")
    except KeyboardInterrupt:
        return _fail(Status.INTERRUPTED, "Stopped. No file is half written.")


def _fail(status: Status, message: str) -> int:
    warn(f"shapeprior: {message}")
    return int(status)
