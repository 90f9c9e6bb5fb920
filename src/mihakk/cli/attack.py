"""`mihakk attack`."""

from pathlib import Path
from typing import Any

import click

from mihakk.attack.defaults import DEFAULT_RECIPES
from mihakk.cli.terminal import ERROR, FINDING, FOLDER, say, say_table
from mihakk.cli.text_options import POSITIVE, open_examples, seed_option, text_options


@click.command()
@click.option(
    "--model",
    required=True,
    metavar="MODEL",
    help="A Hugging Face name or folder, or file.py:name for a function from texts to scores.",
)
@text_options
@click.option(
    "--recipe",
    "recipes",
    multiple=True,
    metavar="NAME",
    default=DEFAULT_RECIPES,
    help="ar-attack1, ar-attack2, ar-attack5, ar-spelling, ar-visual, ar-max, or one of "
    "TextAttack's. Repeat it to compare.",
)
@click.option(
    "--out",
    required=True,
    type=FOLDER,
    help="Folder for the results. The same command resumes there.",
)
@click.option("--max-edits", type=POSITIVE, metavar="K", help="Edit at most K words of a text.")
@click.option("--query-budget", type=POSITIVE, metavar="N", help="At most N queries a text.")
@click.option("--transfer-to", metavar="MODEL", help="Try each flip on a second model too.")
@click.option(
    "--fail-under",
    type=click.FloatRange(0, 1),
    metavar="ACCURACY",
    help="Exit with 1 if any recipe leaves a smaller share of all rows standing, such as 0.7.",
)
@click.option(
    "--precision",
    type=click.Choice(["full", "bf16"]),
    default="full",
    help="bf16 searches a Hugging Face model faster. Verdicts are always at full precision.",
)
@click.option("--batch-size", type=POSITIVE, metavar="N", help="At most N texts a model call.")
@seed_option
def attack(
    model: str,
    recipes: tuple[str, ...],
    out: Path,
    max_edits: int | None,
    query_budget: int | None,
    transfer_to: str | None,
    fail_under: float | None,
    precision: str,
    batch_size: int | None,
    seed: int,
    **data_options: Any,
) -> int:
    """Find out whether Arabic spelling slips change a classifier's answers."""
    from mihakk.auditing.api import run_into
    from mihakk.auditing.run import Run, Settings
    from mihakk.report.attack_findings import cautions, comparison_table, recipes_under
    from mihakk.victims.loading import load_victim

    examples, source = open_examples(**data_options)
    run = Run(
        load_victim(model, precision, batch_size),
        examples,
        Settings(recipes, max_edits, query_budget, seed),
        load_victim(transfer_to, batch_size=batch_size) if transfer_to else None,
    )
    about = {"model": model, "transfer_to": transfer_to, **source}
    summary = run_into(out, run, about, progress=True)

    say_table(*comparison_table(summary))
    for caution in cautions(summary):
        say(caution)
    say(f"Report: {out / 'report.html'}")
    if any(r["error"] and not r["flip_rate"]["total"] for r in summary["recipes"].values()):
        return ERROR
    if fail_under is not None and (failed := recipes_under(summary, fail_under)):
        say(f"Failed: accuracy is under {fail_under:g} with {', '.join(failed)}.", err=True)
        return FINDING
    return 0
