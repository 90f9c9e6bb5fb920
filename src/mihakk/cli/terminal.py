"""What the commands share: exit statuses, and printing that keeps users' text as text."""

import re
from pathlib import Path

import click

FINDING, ERROR, INCONCLUSIVE, INTERRUPTED = 1, 2, 3, 130
FOLDER = click.Path(file_okay=False, path_type=Path)

# Control characters other than tab and line feed, and marks that reorder the rest of a line.
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def say(message: str = "", *, err: bool = False) -> None:
    click.echo(_CONTROLS.sub(lambda found: ascii(found[0])[1:-1], message), err=err)


def say_table(header: list[str], rows: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    for row in (header, *rows):
        say("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
