"""`mihakk attack`."""

from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mihakk.attack.defaults import DEFAULT_RECIPES
from mihakk.cli.terminal import FOLDER, say, say_table, say_verdict
from mihakk.cli.text_options import POSITIVE, open_examples, seed_option, text_options

if TYPE_CHECKING:
    from mihakk.runs.verdict import Verdict

_OF_DEPLOYMENT = "threshold", "multi_label", "classes", "prompt", "endpoint_model"


@click.command()
@click.option(
    "--model",
    required=True,
    metavar="MODEL",
    help="A Hugging Face name or folder, an ONNX export, an endpoint's URL, or file.py:name for a "
    "function from texts to scores or labels.",
)
@text_options
@click.option("--pair-column", metavar="C", help="The second text of each sentence pair.")
@click.option(
    "--threshold",
    metavar="T",
    help="The score from which the second class, or each label, is given. By name: toxic=0.3.",
)
@click.option("--multi-label", is_flag=True, help="The model gives each text a set of labels.")
@click.option("--prompt", metavar="FILE", help="Asks a language model about each {text}.")
@click.option(
    "--classes",
    metavar="a,b,c",
    help="The classes of a prompt, of a zero-shot model, or of a function.",
)
@click.option("--endpoint-model", metavar="NAME", help="Which of an endpoint's models to ask.")
@click.option(
    "--recipe",
    "recipes",
    multiple=True,
    metavar="NAME",
    default=DEFAULT_RECIPES,
    help="ar-natural, ar-spelling, ar-visual, ar-typos, ar-max, ar-attack1, ar-attack2, "
    "ar-attack5, or one of TextAttack's. Repeat it to compare.",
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
    "--baseline",
    metavar="DIR",
    help="An earlier audit of the same rows. Exit with 1 if this model is really worse.",
)
@click.option(
    "--group-by",
    multiple=True,
    metavar="C",
    help="Break the results down by this column too. Repeat it for several.",
)
@click.option(
    "--precision",
    type=click.Choice(["full", "bf16"]),
    default="full",
    help="bf16 searches a Hugging Face model faster. Verdicts are always at full precision.",
)
@click.option(
    "--batch-size",
    type=POSITIVE,
    metavar="N",
    help="At most N texts a model call, or N requests at once.",
)
@seed_option
def attack(out: Path, **options: Any) -> Verdict:
    """Find out whether Arabic spelling slips change a classifier's answers."""
    from mihakk.auditing.api import audit_examples
    from mihakk.auditing.run import Settings
    from mihakk.report.attack import baseline_table, breakdown_tables, comparison_table
    from mihakk.victims.deployment import Deployment

    model, transfer_to = options.pop("model"), options.pop("transfer_to")
    settings = Settings(**{field.name: options.pop(field.name) for field in fields(Settings)})
    use = Deployment.of(**{name: options.pop(name) for name in _OF_DEPLOYMENT})
    examples = open_examples(**options, may_be_wide=True)
    summary, verdict, _ = audit_examples(model, examples, settings, transfer_to, out, True, use)
    for table in (comparison_table(summary), *breakdown_tables(summary), baseline_table(summary)):
        if table and table[1]:
            say_table(*table)
            say()
    return say_verdict(verdict, out)
