"""The one exception for mistakes that the user can put right."""


class InputError(ValueError):
    """Bad input. The message names the cause, and the command line shows it with no traceback."""


def model_raised(error: Exception, when: str = "") -> str:
    return f"The model raised {type(error).__name__} {when}".rstrip() + f": {error}"
