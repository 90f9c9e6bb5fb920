"""Rewrites the options in docs/cli.md from the commands' own help."""

from pathlib import Path

import click

from mihakk.cli import mihakk

PAGE = Path(__file__).with_name("cli.md")
MARK = "<!-- python docs/write_cli.py writes the rest of this page -->"


def page():
    lines = [PAGE.read_text(encoding="utf-8").partition(MARK)[0] + MARK]
    for name, command in mihakk.commands.items():
        context = click.Context(command, show_default=True)
        lines += ["", f"## mihakk {name}", "", " ".join(command.help.split()), ""]
        lines += ["| Option | Meaning |", "| --- | --- |"]
        for option in command.params:
            usage, meaning = (cell.replace("|", "\\|") for cell in option.get_help_record(context))
            lines.append(f"| `{usage}` | {' '.join(meaning.split())} |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
