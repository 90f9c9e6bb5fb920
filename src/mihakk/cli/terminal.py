"""What the commands share: printing that keeps users' text as text."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from mihakk.errors import one_line

if TYPE_CHECKING:
    from mihakk.runs.verdict import Verdict

FOLDER = click.Path(file_okay=False, path_type=Path)


def say(*lines: str, err: bool = False) -> None:
    click.echo("\n".join(map(one_line, lines)), err=err)


def say_table(header: list[str], rows: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    for row in (header, *rows):
        say("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def say_verdict(verdict: Verdict, out: Path) -> Verdict:
    """A command returns this, and `main` turns it into the exit status."""
    unsaid = [line for line in verdict.not_covered if line.rstrip(".") not in verdict.sentence]
    say(verdict.sentence, *(f"Not covered: {line}" for line in unsaid))
    say(*(f"Next: {step}" for step in verdict.next_steps), f"Report: {out / 'report.html'}")
    return verdict
