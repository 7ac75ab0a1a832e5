"""The errors that users are meant to see. Each carries one complete message."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Parameter:
    """A parameter that a message refers to, so that each interface can call it by its own name.

    Attributes
    ----------
    name : str
        The keyword of the Python function, such as "overwrite".
    value : bool, optional
        The setting that the message advises, for a switch.
    """

    name: str
    value: bool | None = None


Wording = Callable[[Parameter], str]
"""What one interface calls a parameter: ``overwrite=True``, ``--overwrite``, or the caption of a check box."""


def as_keyword(parameter: Parameter) -> str:
    """The wording for Python."""
    return f"`{parameter.name}`" if parameter.value is None else f"`{parameter.name}={parameter.value}`"


class ShapePriorError(Exception):
    """Base of the errors that are not bugs.

    The arguments are the parts of one message, each a string or a `Parameter`. Strings are never searched or
    changed, so a file name in them stays as it is.

    Examples
    --------
    >>> str(InputError("mask.nii exists. Use ", Parameter("overwrite", True), "."))
    'mask.nii exists. Use `overwrite=True`.'
    """

    def __str__(self) -> str:
        return self.worded(as_keyword)

    @property
    def parameter(self) -> str | None:
        """The name of the first parameter that the message refers to."""
        return next((part.name for part in self.args if isinstance(part, Parameter)), None)

    def worded(self, wording: Wording) -> str:
        """The message as one interface shows it."""
        return "".join(wording(part) if isinstance(part, Parameter) else str(part) for part in self.args)


class InputError(ShapePriorError):
    """A file or an argument cannot be used. Exit status 2."""


class NotFoundError(ShapePriorError):
    """The organ was not found, or its fit is implausible. Exit status 3."""
