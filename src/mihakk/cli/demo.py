"""`mihakk demo`."""

from pathlib import Path

import click

from mihakk.cli.terminal import FOLDER, say
from mihakk.errors import InputError


@click.command()
@click.option(
    "--out",
    type=FOLDER,
    default="mihakk-demo",
    help="Folder for the page.",
)
def demo(out: Path) -> None:
    """See both halves at work on built-in data, with no network."""
    if (out / "results.jsonl").exists():
        raise InputError(f"{out} holds the results of an audit. Choose another --out.")
    out.mkdir(parents=True, exist_ok=True)

    from mihakk.demo import images, texts
    from mihakk.report.page import write_page

    contexts = {}
    for name, half in (("texts", texts), ("images", images)):
        shown = half.run()
        say("\n".join([*shown.lines, ""]))
        contexts[name] = shown.context
    write_page(out / "report.html", "demo.html", **contexts)
    say(f"Report: {out / 'report.html'}")
