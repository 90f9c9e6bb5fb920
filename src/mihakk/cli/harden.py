"""`mihakk harden`."""

from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mihakk.attack.defaults import FOLD_NAMES, HardeningOptions
from mihakk.cli.terminal import FOLDER, say, say_table, say_verdict
from mihakk.cli.text_options import POSITIVE, open_examples, seed_option, text_options

if TYPE_CHECKING:
    from mihakk.runs.verdict import Verdict


@click.command()
@click.option("--model", required=True, metavar="MODEL", help="A Hugging Face name or folder.")
@text_options
@click.option(
    "--out",
    required=True,
    type=FOLDER,
    help="A new folder for the hardened model. The same command resumes there.",
)
@click.option(
    "--test-data",
    metavar="FILE",
    help="Judge on these rows, laid out like --data. Without it, a tenth of --data is kept back.",
)
@click.option(
    "--fold",
    type=click.Choice(FOLD_NAMES),
    default=HardeningOptions.fold,
    help="Which letters the tokenizer reads alike. auto is safe, if the model bears it.",
)
@click.option("--epochs", type=POSITIVE, metavar="N", help="By default 1, or up to 4 on few rows.")
@click.option(
    "--learning-rate",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    metavar="RATE",
    help="By default it goes by the model's width: 5e-5 for BERT-base.",
)
@click.option(
    "--recipe",
    "recipes",
    multiple=True,
    metavar="NAME",
    default=HardeningOptions.recipes,
    help="The attack to judge by. Repeat it for several.",
)
@click.option(
    "--max-edits",
    type=POSITIVE,
    metavar="K",
    default=HardeningOptions.max_edits,
    help="A search edits at most K words of a text.",
)
@click.option(
    "--attack-rows",
    type=POSITIVE,
    metavar="N",
    default=HardeningOptions.attack_rows,
    help="Attack N of the held-out rows.",
)
@seed_option
def harden(model: str, out: Path, test_data: str | None, **settings: Any) -> Verdict:
    """Fine-tune a copy of a Hugging Face classifier against Arabic spelling slips."""
    options = HardeningOptions(**{f.name: settings.pop(f.name) for f in fields(HardeningOptions)})
    examples = open_examples(**settings, default_split="train")
    test = None
    if test_data:
        settings.update(data=test_data, split=None, limit=None)
        test = open_examples(**settings)

    from mihakk.hardening.api import harden_into
    from mihakk.report.hardening import before_and_after, remarks

    done = harden_into(out, model, examples, test, options, progress=True)
    say_table(*before_and_after(done))
    say(*remarks(done), f"Hardened model: {out}")
    return say_verdict(done.verdict, out)
