"""The error that users see."""


class InputError(ValueError):
    """A file, setting or request is wrong. The message is one line that names the cause."""
