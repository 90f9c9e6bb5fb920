"""A scan's page, made from its summary and results alone."""

from typing import Any

from mihakk.report.page import render
from mihakk.runs.verdict import Verdict

_MOST_LISTED = 200

Record = dict[str, Any]


def page(summary: Record, records: list[Record]) -> str:
    """Most suspicious first."""
    ranked = records  # a model's triggers come ranked, each kind by its own bar
    if summary["job"] == "inputs":
        ranked = sorted(records, key=lambda each: (not each["flagged"], -(each["score"] or 0)))
    listed = [record for record in ranked if record["flagged"] and "picture" not in record]
    return render(
        "scan.html",
        verdict=Verdict.from_json(_older_parts(summary) | summary),
        summary=summary,
        cards=[record for record in ranked if "picture" in record],
        listed=listed[:_MOST_LISTED],
        unlisted=max(0, len(listed) - _MOST_LISTED),
    )


def _older_parts(summary: Record) -> Record:
    """For a summary from before the shared verdict."""
    outcome = "inconclusive" if summary.get("inconclusive") else "passed"
    roles = [role for role in ("model", "clean", "suspects") if role in summary]
    data = {role: {"name": summary[role], "digest": "not recorded"} for role in roles}
    about = {"model": data.pop("model"), "data": data, "date": "date not recorded"}
    unknown = {"count": 1, "reason": "made by a release that did not record what it left out"}
    return {
        "outcome": "failed" if summary["backdoor_found"] else outcome,
        "next_steps": ["Scan again, into another folder."],
        "coverage": {"scans": {"total": 1, "judged": 0, "not_judged": [unknown]}},
        "checks": [],
        "provenance": about | {"settings": {}, "versions": {}},
    }
