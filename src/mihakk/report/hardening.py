"""What a hardening came to, in words and in a table."""

from typing import Any

from mihakk.report.page import render
from mihakk.runs.rates import percent
from mihakk.runs.verdict import Verdict


def hardening_page(record: dict[str, Any], verdict: Verdict) -> str:
    table = before_and_after(record)
    return render("hardening.html", verdict=verdict, table=table, remarks=remarks(record))


def before_and_after(record: dict[str, Any]) -> tuple[list[str], list[list[str]]]:
    def row(title: str, before: Any, after: Any, rows: int) -> list[str]:
        return [title, str(rows), percent(before), percent(after)]

    before, after, edits = record["before"], record["after"], record["options"]["max_edits"]
    rows = [
        row("Clean accuracy", before["accuracy"], after["accuracy"], len(record["held_out_rows"]))
    ]
    for name, old in before["recipes"].items():
        attack = name if name == "ar-natural" else f"{name}, {edits} edit{'s' * (edits > 1)}"
        new = after["recipes"][name]
        for title, key in ("Accuracy", "accuracy_under_attack"), ("Flip rate", "flip_rate"):
            rows.append(row(f"{title} under {attack}", old[key], new[key], new["rows"]))
    if undone := [each["slips_undone"] for each in (before, after) if "slips_undone" in each]:
        title = "Real slips that cannot change the tokens"
        rows.append(row(title, undone[0], undone[1], undone[1]["total"]))
    return ["Held-out rows", "Rows", "Before", "After"], rows


def remarks(record: dict[str, Any]) -> list[str]:
    lines = [
        f"Trained on {record['training_rows']:,} rows for {record['epochs']} "
        f"epoch{'s' * (record['epochs'] > 1)}, with the fold '{record['fold']}'."
    ]
    if not record["has_labels"]:
        lines.append("There were no labels, so accuracy is agreement with the source model.")
    elif record["held_out_from"] == "training data":
        lines.append(
            "If the source model was trained on this file, it has seen the held-out rows, and "
            "both columns flatter. --test-data judges on another file."
        )
    return lines
