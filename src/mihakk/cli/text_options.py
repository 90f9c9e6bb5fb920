"""The options that say which texts to read, shared by `attack` and `harden`."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import click

from mihakk.attack.defaults import DEFAULT_SEED
from mihakk.cli.terminal import say

if TYPE_CHECKING:
    from mihakk.auditing.examples import Examples

POSITIVE = click.IntRange(min=1)

_OPTIONS = [
    click.option(
        "--data",
        required=True,
        metavar="FILE",
        help="CSV, TSV, xlsx, JSON Lines, Parquet, plain or fastText lines, a folder a class, or "
        "a Hugging Face data set.",
    ),
    click.option("--text-column", metavar="C", help="A name, or a number counted from 1."),
    click.option("--label-column", metavar="C", help="A name, a number counted from 1, or 'none'."),
    click.option(
        "--label-map",
        default="",
        show_default=False,
        metavar="neg=0,pos=1",
        help="The model's class for each label. 'skip' leaves a label's rows out.",
    ),
    click.option(
        "--split",
        help="A workbook's sheet, or a data set's split: by default test, but train to harden on.",
    ),
    click.option("--truncate-words", type=POSITIVE, metavar="N", help="Cut each text to N words."),
    click.option("--limit", type=POSITIVE, metavar="N", help="Use only the first N rows."),
]

seed_option = click.option(
    "--seed", type=int, default=DEFAULT_SEED, metavar="S", help="Fixes the random choices."
)


def text_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def open_examples(
    data: str,
    text_column: str | None,
    label_column: str | None,
    label_map: str,
    split: str | None,
    truncate_words: int | None,
    limit: int | None,
    default_split: str = "test",
    group_by: Sequence[str] = (),
    pair_column: str | None = None,
    may_be_wide: bool = False,
) -> Examples:
    from mihakk.auditing.examples import Examples
    from mihakk.data.groups import group_names
    from mihakk.data.labels import parse_label_map
    from mihakk.data.texts import TextFile

    file = TextFile(data, text_column, label_column, split, default_split, pair_column, may_be_wide)
    labels = f"labels from column {file.label_column}" if file.label_column else "no labels"
    paired = f" paired with {file.pair_column}" * (are_pairs := file.pair_column is not None)
    say(f"Reading {data}: texts from column {file.text_column}{paired}, and {labels}.", err=True)
    columns = {"text_column": file.text_column, "label_column": file.label_column}
    columns |= {"pair_column": file.pair_column} if are_pairs else {}
    about = {"data": data, "split": split, **columns, "truncate_words": truncate_words}
    groups = {name: group_names(name, cells) for name, cells in map(file.column, group_by)}
    label_classes = parse_label_map(label_map)
    return Examples(
        file, file.label_kind, label_classes, truncate_words, limit, about, groups, are_pairs
    )
