"""What an audit's results show, and what they leave out."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from mihakk.attack.results import Result
from mihakk.attack.search import NOTHING_TO_EDIT, TOO_FEW_QUERIES
from mihakk.auditing.baseline import regression
from mihakk.auditing.run import Run
from mihakk.runs.rates import percent
from mihakk.runs.verdict import Coverage, Gap, Outcome

_PAPER_RECIPES = {"ar-attack1", "ar-attack2", "ar-attack5"}
_REASONS_SHOWN = 5
_FEWEST_TO_NAME = 10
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
    cause = (
        "the run began with an earlier release's edits"
        if run.has_earlier_edits
        else "a check failed"
    )
    gaps.append(Gap(run.rows - judged - len(reasons), f"{cause}, so they were not attacked"))
    return run.examples.coverage(judged, gaps)


def evidence(
    summary: dict[str, Any], bar: float | None, has_earlier_edits: bool = False
) -> tuple[Outcome, str, list[str]]:
    """Rows that ended in an error are no part of it. They bar a pass as a gap in the coverage."""
    recipes = {n: each | each.get("without_errors", {}) for n, each in summary["recipes"].items()}
    idle = [name for name, each in recipes.items() if not attacked(each)]
    if len(idle) == len(recipes):
        advice = ["Check that the texts are Arabic, and that the model gets some of them right."]
        return "inconclusive", " ".join(["No text could be attacked.", *_no_class(recipes)]), advice
    tested = {name: each for name, each in recipes.items() if name not in idle}
    worst = min(tested, key=lambda name: tested[name]["accuracy_under_attack"]["value"])
    expected = [name for name, each in tested.items() if "draws" in each and name != worst]
    said = [_changes(summary, name, tested[name]) for name in (*expected, worst)]
    said.append(_fall(summary, tested[worst], bar))
    said += [*_weakest_part(summary, worst), *_no_class(recipes), *_how_read(summary)]
    advice = _advice(recipes)
    if has_earlier_edits:
        said.append("These results were made with an earlier release's edits.")
        advice.insert(0, "Audit the model again, into a new --out, for today's edits.")
    outcomes: list[Outcome] = []
    if bar is not None:
        is_met = tested[worst]["accuracy_under_attack"]["value"] >= bar
        outcomes.append("passed" if is_met else "failed")
    if "baseline" in summary:
        outcome, sentence, steps = regression(summary["baseline"])
        outcomes.append(outcome)
        said.insert(len(said) if outcome == "passed" else 0, sentence)
        advice[:0] = steps
    if "failed" in outcomes:
        return "failed", " ".join(said), advice
    if idle:
        said.insert(0, f"{', '.join(idle)} could attack no text.")
    elif not outcomes:
        said.insert(0, "No bar was set, so this measures and does not approve.")
        advice.append("To fail a model on this figure, set a bar with --fail-under.")
    is_sure = not idle and "inconclusive" not in outcomes
    return "passed" if is_sure else "inconclusive", " ".join(said), advice


def attacked(recipe: dict[str, Any]) -> int:
    return int(recipe["flipped"] + recipe["held"] + recipe.get("no_class_after_edits", 0))


def _changes(summary: dict[str, Any], name: str, recipe: dict[str, Any]) -> str:
    answers = "correct answers" if summary["has_labels"] else "answers"
    whole = f"of the model's {attacked(recipe):,} {answers}"
    if "draws" in recipe:
        cap = f", at most {recipe['max_edits']} a text" if recipe["max_edits"] else ""
        said = f"Ordinary slips ({name}{cap}) change {percent(recipe['flip_rate'])} {whole}"
    else:
        said = f"{name} changed {recipe['flipped']:,} {whole}"
    words = summary.get("truncate_words")
    return f"{said}, on texts cut to {words} words." if words else f"{said}."


def _fall(summary: dict[str, Any], recipe: dict[str, Any], bar: float | None) -> str:
    measure = "Accuracy" if summary["has_labels"] else "Agreement with its first answers"
    before, after = recipe["accuracy"]["value"], recipe["accuracy_under_attack"]["value"]
    said = f"{measure} goes from {before:.1%} to {after:.1%}"
    if recipe["untested"]:
        said += f" if {recipe['untested']:,} untested rows count as lost"
    if bar is not None:
        said += f", {'under' if after < bar else 'which meets'} the {100 * bar:g}% required"
    return f"{said}."


def _no_class(recipes: dict[str, Any]) -> list[str]:
    name = max(recipes, key=lambda name: recipes[name].get("no_class", 0))
    if not (count := recipes[name].get("no_class")):
        return []
    edited = recipes[name]["no_class_after_edits"]
    return [
        f"The answer was no class for {count - edited:,} texts as they are, and {edited:,} more "
        f"under {name}. They count as lost, and not as flips."
    ]


def _how_read(summary: dict[str, Any]) -> list[str]:
    use, said = summary.get("deployment", {}), []
    if isinstance(bar := use.get("threshold"), float):
        which = "A label" if "multi_label" in use else f"Class {summary['classes'][1]}"
        said.append(f"{which} is given from a score of {bar:g}.")
    if "labels_only" in use:
        said.append("The model gives labels only, so this is a weaker test than one with scores.")
    return said + [
        f"{name} needs scores, and was not run." for name in use.get("needing_scores", ())
    ]


def _weakest_part(summary: dict[str, Any], name: str) -> list[str]:
    """The class or group that most surely flips more often than the whole, if any does."""
    columns = [("class", summary["by_class"]), *summary["by_group"].items()]
    parts = [
        (f"{column} {value}", recipes[name]["flip_rate"])
        for column, values in columns
        for value, recipes in values.items()
        if recipes[name]["accuracy"]["count"] >= _FEWEST_TO_NAME
    ]
    overall = summary["recipes"][name]["flip_rate"]["high"]
    clear = [
        (share["low"], part, percent(share)) for part, share in parts if share["low"] > overall
    ]
    return [f"For {part}, {name} changes {share}." for _, part, share in sorted(clear)[-1:]]


def _advice(recipes: dict[str, Any]) -> list[str]:
    advice = []
    if any(each["flip_rate"]["count"] for each in recipes.values()):
        advice.append("Read the flipped texts. mihakk harden trains a model against such slips.")
    if set(recipes) <= _PAPER_RECIPES:
        advice.append("The paper's recipes are a weak test. Run ar-spelling too.")
    elif "ar-max" not in recipes:
        advice.append("For what a deliberate attacker can do, run --recipe ar-max.")
    return advice
