"""The one exception for mistakes that the user can put right, and messages safe to show."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

# Control characters, line breaks, and marks that reorder the rest of a line.
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


class InputError(ValueError):
    """Bad input. The message names the cause, and the command line shows it with no traceback."""


class OutageError(InputError):
    """The model can answer nothing for now. It ends the run, where other errors cost one row."""


def one_line(text: str) -> str:
    """With escapes for whatever could forge another line, or disguise this one."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


def model_raised(error: BaseException, when: str = "") -> str:
    return one_line(f"The model raised {type(error).__name__} {when}".rstrip() + f": {error}")


@contextmanager
def blamed_on_model(when: str = "") -> Iterator[None]:
    try:
        yield
    except InputError, MemoryError, KeyboardInterrupt:
        raise
    except BaseException as error:  # SystemExit too, which would pass for a verdict
        raise InputError(model_raised(error, when)) from error
