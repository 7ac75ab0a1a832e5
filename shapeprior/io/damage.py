"""Refusing files that are missing, too large, cut short or corrupt."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from shapeprior.errors import InputError
from shapeprior.geometry.grids import MOST_VOXELS

TOO_SHORT = "it is shorter than its header says"


def damaged(path: Path, cause: str) -> InputError:
    return InputError(f"{path} is damaged or incomplete: {cause}. Copy or export it again.")


@contextmanager
def reading(path: Path, kind: str = "", errors: tuple[type[Exception], ...] = ()) -> Iterator[None]:
    """Turn a failure to open or hold a file into an InputError, and report `errors` as damage.

    `errors` are those that a library raises on a damaged file of this `kind`. Give them only around the call of that
    library, so that a bug of ours or a missing package is never taken for damage.
    """
    expected: tuple[type[Exception], ...] = (OSError, MemoryError, RuntimeError, *errors)
    try:
        yield
    except FileNotFoundError as error:
        needed = "" if str(error.filename) == str(path) else f" needs {error.filename}, which"
        raise InputError(f"{path}{needed} does not exist.") from error
    except expected as error:
        if isinstance(error, MemoryError) or "Failed to allocate" in str(error):  # as ITK words it
            raise InputError(f"{path} does not fit in this computer's memory.") from error
        if isinstance(error, errors) and not isinstance(error, PermissionError):
            raise damaged(path, f"it cannot be read as {kind}") from error
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"{path} cannot be read: {error.strerror.lower()}.") from error
        raise


def check_size(name: Path | str, size: Sequence[int]) -> None:
    if math.prod(int(count) for count in size) > MOST_VOXELS:
        raise InputError(
            f"{name} claims {' x '.join(map(str, size))} voxels, and the limit is {MOST_VOXELS:,}. "
            "If its header is right, crop or downsample it."
        )
