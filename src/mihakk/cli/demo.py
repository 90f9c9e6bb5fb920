"""`mihakk demo`."""

from pathlib import Path

import click

from mihakk.cli.terminal import FOLDER, say


@click.command()
@click.option(
    "--out",
    type=FOLDER,
    default="mihakk-demo",
    help="Folder for the page.",
)
def demo(out: Path) -> None:
    """See both halves at work on built-in data, with no network."""
    from mihakk.demo import images, texts
    from mihakk.report.page import render
    from mihakk.runs.folder import REPORT, RunFolder

    folder, contexts = RunFolder(out, "demo"), {}
    with folder.claimed_by({}):
        for name, half in (("texts", texts), ("images", images)):
            shown = half.run()
            say(*shown.lines, "")
            contexts[name] = shown.context
        folder.write_page(render("demo.html", **contexts))
    say(f"Report: {out / REPORT}")
