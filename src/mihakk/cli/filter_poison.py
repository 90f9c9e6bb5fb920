"""`mihakk filter`."""

from typing import TYPE_CHECKING, Any

import click

from mihakk.cli.image_options import MODEL_HELP, PATH, model_options
from mihakk.cli.terminal import FOLDER, say_verdict

if TYPE_CHECKING:
    from mihakk.runs.verdict import Verdict


@click.command("filter")
@click.option(
    "--data", required=True, type=PATH, help="The training set: a folder a class, Parquet or .npz."
)
@click.option(
    "--model",
    help=f"One that was trained on the data. Without it, a small one is trained. {MODEL_HELP}",
)
@click.option("--clean", type=PATH, help="Labelled images that you trust, to check the model on.")
@click.option(
    "--out", required=True, type=FOLDER, help="Folder for kept.csv, poisoned.csv and the report."
)
@model_options
def filter_poison(**options: Any) -> Verdict:
    """Find the poisoned images of a training set. None is moved or deleted.

    Exits with 0 if all was judged and nothing found, 1 if poison is found, 2 on an error, and 3 if
    the search is inconclusive. A run that was stopped goes on when it is started again.
    """
    from mihakk.filtering.api import filter_poison as run

    return say_verdict(run(**options, progress=True).verdict, options["out"])
