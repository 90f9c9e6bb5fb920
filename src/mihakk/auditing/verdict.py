"""What an audit's results show, and what they leave out."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from mihakk.attack.results import Result
from mihakk.attack.search import NOTHING_TO_EDIT, TOO_FEW_QUERIES
from mihakk.auditing.run import Run
from mihakk.runs.verdict import Coverage, Gap, Outcome

_PAPER_RECIPES = {"ar-attack1", "ar-attack2", "ar-attack5"}
_REASONS_SHOWN = 5
_RETRY = "Fix what kept those rows from being judged, and run it again."


def coverage(run: Run, results: Iterable[Result]) -> Coverage:
    """A row is judged if every recipe judged it, and otherwise goes by its gravest reason."""
    attacks: Counter[int] = Counter()
    reasons: dict[int, tuple[bool, bool, str]] = {}
    judged = 0
    for result in results:
        row, reason = result.row, (result.reason or "")[:200]
        if result.status in ("untested", "error"):
            gravity = result.status == "error", reason != NOTHING_TO_EDIT, reason
            reasons[row] = max(reasons.get(row, gravity), gravity)
        attacks[row] += 1
        if attacks[row] == len(run.recipes):
            judged += row not in reasons
            del attacks[row]
    counts = Counter(reason for *_, reason in sorted(reasons.values()))
    gaps = [Gap(counts.pop(NOTHING_TO_EDIT, 0), NOTHING_TO_EDIT, "out of scope")]
    if run.settings.query_budget:
        gaps.append(Gap(counts.pop(TOO_FEW_QUERIES, 0), TOO_FEW_QUERIES, "chosen"))
    shown = dict(counts.most_common(_REASONS_SHOWN))
    shown["other errors, which results.jsonl names"] = counts.total() - sum(shown.values())
    gaps[:0] = [Gap(count, reason, "missed", _RETRY) for reason, count in shown.items()]
    gaps.append(Gap(run.rows - judged - len(reasons), "a check failed, so they were not attacked"))
    return run.examples.coverage(judged, gaps)


def evidence(summary: dict[str, Any], bar: float | None) -> tuple[Outcome, str, list[str]]:
    """Rows that ended in an error are no part of it. They bar a pass as a gap in the coverage."""
    recipes = {n: each | each.get("without_errors", {}) for n, each in summary["recipes"].items()}
    idle = [name for name, each in recipes.items() if not each["flip_rate"]["total"]]
    if len(idle) == len(recipes):
        advice = ["Check that the texts are Arabic, and that the model gets some of them right."]
        return "inconclusive", "No text could be attacked.", advice
    tested = [name for name in recipes if name not in idle]
    name = min(tested, key=lambda name: recipes[name]["accuracy_under_attack"]["value"])
    worst = recipes[name]
    before, after = worst["accuracy"]["value"], worst["accuracy_under_attack"]["value"]
    flips, attacked = worst["flipped"], worst["flip_rate"]["total"]
    answers = "correct answers" if summary["has_labels"] else "answers"
    measure = "Accuracy" if summary["has_labels"] else "Agreement with its first answers"
    said = f"{name} changed {flips:,} of the model's {attacked:,} {answers}"
    if words := summary.get("truncate_words"):
        said += f", on texts cut to {words} words"
    said += f". {measure} goes from {before:.1%} to {after:.1%}"
    if worst["untested"]:
        said += f" if {worst['untested']:,} untested rows count as lost"
    advice = []
    if any(each["flipped"] for each in recipes.values()):
        advice.append("Read the flipped texts. mihakk harden trains a model against such slips.")
    if set(recipes) <= _PAPER_RECIPES:
        advice.append("The paper's recipes are a weak test. Run ar-spelling too.")
    elif "ar-max" not in recipes:
        advice.append("For what a deliberate attacker can do, run --recipe ar-max.")
    if bar is not None and after < bar:
        return "failed", f"{said}, under the {100 * bar:g}% required.", advice
    if idle:
        return "inconclusive", f"{', '.join(idle)} could attack no text. {said}.", advice
    if bar is None:
        advice.append("To fail a model on this figure, set a bar with --fail-under.")
        return "passed", f"No bar was set, so this measures and does not approve. {said}.", advice
    return "passed", f"{said}, which meets the {100 * bar:g}% required.", advice
