"""An audit against an earlier one of the same rows, text by text."""

from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from scipy.signal import convolve
from scipy.stats import binom

from mihakk.attack.results import Result
from mihakk.auditing.run import FORMAT_VERSION, Run
from mihakk.errors import InputError
from mihakk.runs.folder import SUMMARY, RunFolder
from mihakk.runs.verdict import Coverage, Gap, Outcome

CLEAN = "unedited texts"
_FALSE_ALARM_RATE = 0.05
# A fall this large matters to anyone, so too few rows to prove it are too few to pass it.
_GRAVE_FALL = 0.1

# For each measure and row, in how many of how many tries the answer was right.
Scores = dict[str, dict[int, tuple[int, int]]]


class Baseline:
    """Refuses at once what cannot be compared, before any time is spent on attacks."""

    def __init__(self, path: Path, run: Run) -> None:
        self._path, self._run = path, run
        folder = RunFolder(path, "attack", FORMAT_VERSION)
        if not (path / SUMMARY).exists() or not (path / folder.record_name).exists():
            raise InputError(f"--baseline {path} holds no finished audit.")
        record = folder.read(folder.record_name)
        if fault := self._fault_of(record) or _broken_check(folder.read(SUMMARY)):
            raise InputError(f"--baseline {path} cannot be compared: {fault}")
        self._before = self._scores(folder.results(Result.from_json))

    def compared_with(self, results: Iterable[Result]) -> tuple[dict[str, Any], Coverage]:
        after = self._scores(results)
        measures, paired = {}, []
        for name, now in after.items():
            paired.append(rows := now.keys() & self._before[name].keys())
            pairs = {row: (self._before[name][row], now[row]) for row in sorted(rows)}
            measures[name] = _comparison(pairs, _FALSE_ALARM_RATE / len(after))
        judged, remedy = len(set.intersection(*paired)), "Run both audits again, to retry them."
        gap = Gap(self._run.rows - judged, "one of the two audits has no result", "missed", remedy)
        summary = {"folder": str(self._path), "measures": measures}
        return summary, Coverage(self._run.rows, judged, [gap])

    def _fault_of(self, record: Mapping[str, Any]) -> str | None:
        run = self._run
        if record.get("job", "attack") != "attack":
            return f"it is a run of mihakk {record['job']}."
        if record.get("format_version", 0) > FORMAT_VERSION:
            return "a newer mihakk wrote it."
        if record.get("texts_and_labels") != run.digest:
            return (
                "its texts or labels are others. Use the same data, --limit and --truncate-words."
            )
        if record["query_budget"] != run.settings.query_budget:
            return "its --query-budget was another."
        for name, ours in run.recipes.items():
            if (theirs := record["recipes"].get(name)) is None:
                return f"it did not run {name}, but {', '.join(record['recipes'])}."
            if theirs.get("edits") != ours.get("edits"):
                return f"its {name} had another release's edits. Audit the old model again."
            if theirs.get("labels_only") != ours.get("labels_only"):
                return "only one of the two models shows scores, so the searches differ."
            if theirs != ours:
                return f"its {name} had another --max-edits."
        return None

    def _scores(self, results: Iterable[Result]) -> Scores:
        names = [CLEAN] * self._run.examples.has_labels + list(self._run.recipes)
        scores: Scores = {name: {} for name in names}
        for result in results:
            if result.status != "error" and result.recipe in scores:
                scores[result.recipe][result.row] = result.standing, result.tries
                scores.get(CLEAN, {})[result.row] = int(result.was_right), 1
        return scores


def _broken_check(summary: Mapping[str, Any]) -> str | None:
    """Any model is no worse than one that gave a single answer, or had its labels swapped."""
    broken = (check["detail"] for check in summary.get("checks", ()) if check["holds"] is False)
    return next((f"one of its checks failed. {detail}" for detail in broken), None)


def _comparison(
    pairs: Mapping[int, tuple[tuple[int, int], tuple[int, int]]], level: float
) -> dict[str, Any]:
    losses = {row: old[0] - new[0] for row, (old, new) in pairs.items()}
    tries = len(pairs) * max((side[1] for pair in pairs.values() for side in pair), default=1)
    before, after = (sum(pair[side][0] for pair in pairs.values()) for side in (0, 1))
    p_value = chance_of_such_a_loss(losses.values())
    return {
        "before": before / (tries or 1),
        "after": after / (tries or 1),
        "worse_rows": [row for row, loss in losses.items() if loss > 0],
        "better_rows": [row for row, loss in losses.items() if loss < 0],
        "p_value": p_value,
        "is_regression": p_value < level,
    }


def chance_of_such_a_loss(losses: Iterable[int]) -> float:
    """Were each row as likely to gain as to lose. With one try a row, McNemar's exact test."""
    counts, chances = Counter(losses), np.ones(1)
    for size in {abs(loss) for loss in counts} - {0}:
        rows = counts[size] + counts[-size]
        of_this_size = np.zeros(size * rows + 1)
        of_this_size[::size] = binom.pmf(np.arange(rows + 1), rows, 0.5)
        chances = convolve(chances, of_this_size)
    lost = sum(loss * rows for loss, rows in counts.items() if loss > 0)
    return float(np.clip(chances[lost:].sum(), 0, 1))


def regression(baseline: Mapping[str, Any]) -> tuple[Outcome, str, list[str]]:
    def worded(name: str) -> str:
        each = baseline["measures"][name]
        return (
            f"accuracy {'on' if name == CLEAN else 'under'} {name} fell from {each['before']:.1%} "
            f"to {each['after']:.1%} ({len(each['worse_rows']):,} texts worse, "
            f"{len(each['better_rows']):,} better)"
        )

    falls = {name: each["before"] - each["after"] for name, each in baseline["measures"].items()}
    advice = ["Read the texts that got worse."]
    if real := [name for name, each in baseline["measures"].items() if each["is_regression"]]:
        return (
            "failed",
            f"Against the baseline, {worded(max(real, key=falls.__getitem__))}.",
            advice,
        )
    if falls[worst := max(falls, key=falls.__getitem__)] > _GRAVE_FALL:
        said = f"Against the baseline, {worded(worst)}, but on too few rows to rule out chance."
        return "inconclusive", said, ["Audit both models on more rows.", *advice]
    return "passed", "It is no worse than the baseline, beyond what chance explains.", []
