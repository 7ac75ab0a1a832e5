"""The errors that users are meant to see. Each carries one complete message."""


class ShapePriorError(Exception):
    """Base of the errors that are not bugs."""


class InputError(ShapePriorError):
    """A file or an argument cannot be used. Exit status 2."""


class NotFoundError(ShapePriorError):
    """The organ was not found, or its fit is implausible. Exit status 3."""
