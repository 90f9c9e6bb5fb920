"""The `mihakk` command. Subcommands import their work only when they run, so help is instant."""

import gc
import io
import os
import re
import signal
import sys
import traceback
from contextlib import suppress

import click

from mihakk.cli.attack import attack
from mihakk.cli.demo import demo
from mihakk.cli.filter_poison import filter_poison
from mihakk.cli.harden import harden
from mihakk.cli.scan import scan
from mihakk.cli.terminal import say
from mihakk.cli.unlearn import unlearn
from mihakk.errors import InputError, one_line

_STATUS_OF_OUTCOME = {"passed": 0, "failed": 1, "inconclusive": 3}
_ERROR = 2
_TORCH_OUT_OF_MEMORY = re.compile("can't allocate memory|not enough memory|out of memory")


@click.group(
    commands=[attack, demo, filter_poison, harden, scan, unlearn],
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.version_option(package_name="mihakk")
def mihakk() -> None:
    """Audit a classifier: Arabic spelling attacks on text, and backdoor detection on images."""


def main() -> None:
    """The one place that sets the exit status. Whatever ends a job without a verdict gives 2."""
    # Hugging Face models run in PyTorch here, and probing for TensorFlow costs seconds.
    os.environ.setdefault("USE_TORCH", "1")
    gc.set_threshold(50_000)  # importing torch makes millions of objects and no garbage
    on_termination = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        status = _run()
    except BaseException as error:
        status = _ERROR
        with suppress(OSError):
            first, *rest = _explained(error).rstrip().split("\n")
            say(first, *(f"  {line}" for line in rest), err=True)
    finally:
        signal.signal(signal.SIGTERM, on_termination)
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:  # Python would try again as it ends, and exit with 120
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
            status = _ERROR
    sys.exit(status)


def _run() -> int:
    if sys.stdout is None:
        raise InputError("Standard output is closed, so no verdict could be shown.")
    if isinstance(sys.stdout, io.TextIOWrapper):  # a console may have no Arabic
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with mihakk.make_context("mihakk", sys.argv[1:]) as context:
            verdict = mihakk.invoke(context)
    except click.exceptions.Exit as done:  # --help and --version
        return 0 if done.exit_code == 0 else _ERROR
    except click.ClickException as error:
        error.show()
        return _ERROR
    return 0 if context.invoked_subcommand == "demo" else _STATUS_OF_OUTCOME[verdict.outcome]


def _explained(error: BaseException) -> str:
    if isinstance(error, KeyboardInterrupt):
        return "Interrupted. The same command resumes."
    if isinstance(error, MemoryError) or _TORCH_OUT_OF_MEMORY.search(str(error)):
        return "Error: out of memory. Free some, and the same command resumes."
    if isinstance(error, InputError | OSError):
        return f"Error: {error}"
    where = "".join(traceback.format_tb(error.__traceback__))
    return f"Traceback:\n{where}{type(error).__name__}: {one_line(str(error))}"
