"""`mihakk scan`."""

from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from mihakk.cli.image_options import MODEL_HELP, PATH, label_numbers, model_options
from mihakk.cli.terminal import FOLDER, say_verdict

if TYPE_CHECKING:
    from mihakk.runs.verdict import Verdict


@click.command()
@click.option(
    "--model",
    required=True,
    help=MODEL_HELP,
)
@click.option(
    "--clean",
    required=True,
    type=PATH,
    help="Labelled images that you trust and did not train on: .npz, Parquet or a folder.",
)
@click.option("--suspects", type=PATH, help="Images to judge. Without them, search the model.")
@click.option(
    "--out",
    required=True,
    type=FOLDER,
    help="Folder for results.jsonl, summary.json and report.html.",
)
@click.option(
    "--false-alarm-rate",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    default=0.05,
    help="Share of clean inputs to flag and, if the suspects have labels, of honest mistakes.",
)
@click.option("--calibration", type=PATH, help="Load this calibration, or save it here if absent.")
@click.option(
    "--rule",
    type=click.Choice(["calibrated", "paper"]),
    default="calibrated",
    help="paper: the published anomaly index over 2, which raises many false alarms.",
)
@click.option("--ignore-labels", is_flag=True, help="Do not read the suspects' labels.")
@click.option(
    "--labels",
    metavar="A,B",
    callback=label_numbers,
    help="Search the model for these targets only, such as 0,3 or 0-42. Past ten classes, this "
    "adds the search for backdoors that work on one source class.",
)
@click.option(
    "--time-limit",
    type=click.FloatRange(0, min_open=True),
    metavar="MINUTES",
    help="Search the model for about this long, the likeliest labels first.",
)
@model_options
@click.pass_context
def scan(context: click.Context, **options: Any) -> Verdict:
    """Look for a backdoor in an image classifier.

    Exits with 0 if all was judged and nothing found, 1 if a backdoor is found, 2 on an error, and
    3 if the scan is inconclusive. A run that was stopped goes on when it is started again.
    """
    if options["suspects"] is None:
        for name in ("false_alarm_rate", "calibration", "rule", "ignore_labels"):
            if context.get_parameter_source(name) is ParameterSource.COMMANDLINE:
                raise click.UsageError(f"--{name.replace('_', '-')} needs --suspects.")

    from mihakk.scanning.api import scan as run

    return say_verdict(run(**options, progress=True).verdict, options["out"])
