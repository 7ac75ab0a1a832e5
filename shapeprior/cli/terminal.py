"""What the commands show: results on standard output, and everything else on standard error."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from enum import IntEnum

from shapeprior.errors import Parameter
from shapeprior.progress import Progress, Update


class Status(IntEnum):
    DONE = 0
    BAD_INPUT = 2
    NOT_FOUND = 3
    INTERRUPTED = 130


def as_option(parameter: Parameter) -> str:
    return f"--{parameter.name.replace('_', '-')}"


def warn(message: str) -> None:
    print(message, file=sys.stderr)


def print_columns(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


@contextmanager
def progress_bar() -> Iterator[Progress | None]:
    """A callback that draws a bar on a terminal, or None where standard error goes to a file."""
    if not sys.stderr.isatty():
        yield None
        return
    from tqdm import tqdm

    layout = "{percentage:3.0f}%|{bar:24}| {elapsed} {desc}"
    with tqdm(total=1.0, bar_format=layout, leave=False, miniters=0, dynamic_ncols=True) as bar:

        def show(update: Update) -> None:
            bar.update(min(update.fraction, 1.0) - bar.n)
            bar.set_description_str(update.message, refresh=update.message != bar.desc)

        yield show
