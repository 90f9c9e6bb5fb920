"""The one exception for mistakes that the user can put right."""


class InputError(ValueError):
    """Bad input. The message names the cause, and the command line shows it with no traceback."""
