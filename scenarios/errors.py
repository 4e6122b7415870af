"""The error for what a user can put right."""


class InputError(ValueError):
    """Bad input or a missing program. The message names the file, the place and the cause."""
