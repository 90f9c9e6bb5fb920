"""`mihakk unlearn`."""

from typing import TYPE_CHECKING, Any

import click

from mihakk.cli.image_options import MODEL_HELP, PATH, label_numbers, model_options
from mihakk.cli.terminal import FOLDER, say_verdict

if TYPE_CHECKING:
    from mihakk.runs.verdict import Verdict


@click.command()
@click.option("--model", required=True, help=MODEL_HELP)
@click.option(
    "--clean",
    required=True,
    type=PATH,
    help="Labelled images that you trust, a thousand or more: .npz, Parquet or a folder.",
)
@click.option(
    "--flagged",
    type=PATH,
    help="Images that bear the trigger, or the folder of a scan or a filter. Without it, the "
    "model is scanned first.",
)
@click.option(
    "--out", required=True, type=FOLDER, help="A new folder, for the cleaned model and the report."
)
@click.option(
    "--labels", metavar="A,B", callback=label_numbers, help="Scan for these targets only."
)
@model_options
def unlearn(**options: Any) -> Verdict:
    """Save a copy of an image classifier without its backdoor, in the same format.

    Exits with 0 if the backdoor has gone and a fresh scan passes, 1 if it is still there or
    accuracy fell, 2 on an error, and 3 if it cannot tell. A run that was stopped goes on when it
    is started again.
    """
    from mihakk.unlearning.api import unlearn as run

    return say_verdict(run(**options, progress=True).verdict, options["out"])
