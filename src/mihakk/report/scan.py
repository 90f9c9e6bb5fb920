"""A scan's result files, and the page that is made from them alone."""

import json
from pathlib import Path
from typing import Any

from mihakk.errors import InputError
from mihakk.report.page import write_page
from mihakk.runs.files import replacing, write_json

FORMAT_VERSION = 1
FILES = ("results.jsonl", "summary.json", "report.html")
PROGRESS = "unfinished.sqlite"
_MOST_LISTED = 200

Record = dict[str, Any]


def claim(out: Path) -> None:
    """Fail before the work is done if its results would have nowhere to go."""
    if not (out / PROGRESS).exists():  # else they are an unfinished scan's own
        for name in FILES:
            if (out / name).exists():
                raise InputError(
                    f"{out} already holds {name} from another run. Choose another --out."
                )
    out.mkdir(parents=True, exist_ok=True)


def write_results(out: Path, summary: Record, records: list[Record]) -> None:
    with replacing(out / "results.jsonl") as file:
        file.writelines(json.dumps(record, allow_nan=False) + "\n" for record in records)
    write_json(out / "summary.json", {"format_version": FORMAT_VERSION, **summary})
    write_report(out)


def write_report(out: Path) -> None:
    summary = json.loads((out / "summary.json").read_text(encoding="utf-8"))
    if summary["format_version"] > FORMAT_VERSION:
        raise InputError(f"{out} was written by a newer mihakk. Upgrade to open it.")
    with (out / "results.jsonl").open(encoding="utf-8") as lines:
        records = [json.loads(line) for line in lines]
    write_page(out / "report.html", "scan.html", **page_context(summary, records))


def page_context(summary: Record, records: list[Record]) -> Record:
    """Most suspicious first."""
    ranked = records  # a model's triggers come ranked, each kind by its own bar
    if summary["job"] == "inputs":
        ranked = sorted(records, key=lambda each: (not each["flagged"], -(each["score"] or 0)))
    listed = [record for record in ranked if record["flagged"] and "picture" not in record]
    return {
        "summary": summary,
        "cards": [record for record in ranked if "picture" in record],
        "listed": listed[:_MOST_LISTED],
        "unlisted": max(0, len(listed) - _MOST_LISTED),
    }
