"""The one error that is the user's to fix."""


class InputError(ValueError):
    """Input that cannot be used. The message is one line that names the cause and, if known, the cure."""
