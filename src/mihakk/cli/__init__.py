"""The `mihakk` command. Subcommands import their work only when they run, so help is instant."""

import gc
import io
import os
import re
import sys
import traceback

import click

from mihakk.cli.attack import attack
from mihakk.cli.demo import demo
from mihakk.cli.harden import harden
from mihakk.cli.scan import scan
from mihakk.cli.terminal import ERROR, INTERRUPTED, say
from mihakk.errors import InputError

_TORCH_OUT_OF_MEMORY = re.compile("can't allocate memory|not enough memory|out of memory")


@click.group(
    commands=[attack, demo, harden, scan],
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.version_option(package_name="mihakk")
def mihakk() -> None:
    """Audit a classifier: Arabic spelling attacks on text, and backdoor detection on images."""


def main() -> None:
    """Exit with 2 on every failure, so that 1 always means a finding."""
    # Hugging Face models run in PyTorch here, and probing for TensorFlow costs seconds.
    os.environ.setdefault("USE_TORCH", "1")
    gc.set_threshold(50_000)  # importing torch makes millions of objects and no garbage
    if isinstance(sys.stdout, io.TextIOWrapper):  # a console may have no Arabic
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        sys.exit(mihakk(standalone_mode=False))
    except click.Abort:
        say("Interrupted. The same command resumes.", err=True)
        sys.exit(INTERRUPTED)
    except click.ClickException as error:
        error.show()
    except (InputError, OSError) as error:
        say(f"Error: {error}", err=True)
    except Exception as error:
        if isinstance(error, MemoryError) or _TORCH_OUT_OF_MEMORY.search(str(error)):
            say("Error: out of memory. Free some, and the same command resumes.", err=True)
        else:  # a fault of ours
            say(traceback.format_exc(), err=True)
    sys.exit(ERROR)
