"""The page of a text audit."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from mihakk.arabic.edit import Edit, apply_edits
from mihakk.arabic.glossary import KINDS
from mihakk.arabic.words import Span, word_spans
from mihakk.attack.results import Result
from mihakk.data.pairs import BETWEEN
from mihakk.errors import one_line
from mihakk.report.attack_plots import METRICS, metrics_against_edits
from mihakk.report.page import figure_uri, render
from mihakk.runs.rates import percent
from mihakk.runs.verdict import Verdict
from mihakk.victims.decisions import name_of_answer

_CONTEXT_CHARACTERS = 200
_EXAMPLES = 20
_GROUPS_SHOWN = 30
_QUESTIONS = {
    "ar-natural": "What ordinary writers will do",
    "ar-spelling": "The worst that their slips could do",
    "ar-max": "What an attacker can do and stay readable",
}

Table = tuple[list[str], list[list[str]]]


class Piece(NamedTuple):
    """A stretch of the text. One with `edits` is whole words, as markup in a word may break it."""

    before: str
    after: str
    edits: list[Edit]


class ShownExample(NamedTuple):
    result: Result
    answer: str
    new_answer: str
    pieces: list[Piece]


def attack_page(
    summary: dict[str, Any], verdict: Verdict, results: Callable[[], Iterable[Result]]
) -> str:
    recipes = summary["recipes"]
    curves = {name: each.get("without_errors", each)["by_edits"] for name, each in recipes.items()}
    curves = {name: curve for name, curve in curves.items() if curve}
    return render(
        "attack.html",
        summary=summary,
        verdict=verdict,
        questions=_QUESTIONS,
        kinds=KINDS,
        table=comparison_table(summary),
        breakdowns=breakdown_tables(summary),
        metrics=METRICS,
        curves=curves,
        plot=figure_uri(metrics_against_edits(curves)) if curves else None,
        examples=shown_examples(results(), summary["classes"], _EXAMPLES),
        baseline=baseline_table(summary),
        worse=_worse_texts(summary, results()),
    )


def comparison_table(summary: dict[str, Any]) -> Table:
    """Random draws come first. Their rates are over all draws, and their counts of the first."""
    recipes = dict(sorted(summary["recipes"].items(), key=lambda item: "draws" not in item[1]))
    transfers = any("transfer_rate" in recipe for recipe in recipes.values())
    header = ["Recipe", "Edits", "Flipped", "Held", "Skipped", "Untested", "Errors"]
    counts = ["flipped", "held", "skipped", "untested", "error"]
    if any("no_class" in recipe for recipe in recipes.values()):
        header, counts = [*header, "No class"], [*counts, "no_class"]
    header += ["Flip rate", "Accuracy under attack", "Queries"] + ["Transfer rate"] * transfers
    rows = []
    for name, recipe in recipes.items():
        answered = recipe.get("without_errors", recipe)
        row = [name, str(recipe["max_edits"] or ("drawn" if "draws" in recipe else "its own"))]
        row += [str(recipe.get(key, 0)) for key in counts]
        row += [percent(recipe["flip_rate"]), percent(answered["accuracy_under_attack"])]
        row.append(f"{recipe['mean_queries']:.0f}" if recipe["mean_queries"] else "n/a")
        if transfers:
            row.append(percent(recipe["transfer_rate"]) if "transfer_rate" in recipe else "n/a")
        rows.append(row)
    return header, rows


def breakdown_tables(summary: dict[str, Any]) -> list[Table]:
    """Flip rates by class and by each column. Of many values, those that most surely flip most."""
    tables = []
    for column, values in [("Class", summary["by_class"]), *summary["by_group"].items()]:
        rows = [
            [
                one_line(value),
                f"{(first := next(iter(recipes.values()))['accuracy'])['total']:,}",
                percent(first),
                *(percent(each["flip_rate"]) for each in recipes.values()),
            ]
            for value, recipes in sorted(values.items(), key=_surest_flips)[:_GROUPS_SHOWN]
        ]
        shown = f" ({len(rows)} of {len(values):,})" * (len(rows) < len(values))
        flips = [f"Flipped by {name}" for name in summary["recipes"]]
        tables.append(([one_line(column) + shown, "Rows", "Accuracy", *flips], rows))
    by_label = {name: r["by_label"] for name, r in summary["recipes"].items() if "by_label" in r}
    for way in ("gained", "lost") if by_label else ():
        rows = [
            [one_line(label), *(percent(each[label][way]) for each in by_label.values())]
            for label in summary["classes"]
        ]
        tables.insert(1, (["Label", *(f"{way.title()} under {name}" for name in by_label)], rows))
    return tables


def _surest_flips(item: tuple[str, dict[str, Any]]) -> float:
    return -float(max(each["flip_rate"]["low"] for each in item[1].values()))


def baseline_table(summary: dict[str, Any]) -> Table | None:
    if "baseline" not in summary:
        return None
    rows = [
        [
            name,
            *(f"{each[when]:.1%}" for when in ("before", "after")),
            *(f"{len(each[rows]):,}" for rows in ("worse_rows", "better_rows")),
            f"{each['p_value']:.2g}",
            "yes" if each["is_regression"] else "no",
        ]
        for name, each in summary["baseline"]["measures"].items()
    ]
    return ["Accuracy", "Baseline", "Now", "Texts worse", "Texts better", "p", "Regression"], rows


def _worse_texts(
    summary: dict[str, Any], results: Iterable[Result]
) -> dict[str, list[ShownExample]]:
    """The first that got worse under each recipe. Those now wrong as they stand are among them."""
    if "baseline" not in summary:
        return {}
    measures = summary["baseline"]["measures"]
    rows = {name: each["worse_rows"][:_EXAMPLES] for name, each in measures.items()}
    worse: dict[str, list[ShownExample]] = {name: [] for name in summary["recipes"]}
    for result in results:
        if result.row in rows.get(result.recipe, ()):
            worse[result.recipe].append(_shown(result, summary["classes"]))
    return {
        name: sorted(shown, key=lambda s: s.result.row) for name, shown in worse.items() if shown
    }


def shown_examples(
    results: Iterable[Result], class_names: Sequence[str], per_recipe: int
) -> dict[str, list[ShownExample]]:
    """Each recipe's flips with the fewest edits."""
    best: dict[str, list[Result]] = {}
    for result in results:
        if result.status == "flipped":
            kept = [*best.get(result.recipe, []), result]
            best[result.recipe] = sorted(kept, key=lambda r: (len(r.edits), r.row))[:per_recipe]
    return {name: [_shown(result, class_names) for result in kept] for name, kept in best.items()}


def _shown(result: Result, class_names: Sequence[str]) -> ShownExample:
    is_flip = result.status == "flipped"
    answer = result.adversarial_prediction if is_flip else result.prediction
    pieces = pieces_of(result.text, result.edits if is_flip else [])
    before, after = (
        name_of_answer(0 if a is None else a, class_names) for a in (result.label, answer)
    )
    return ShownExample(result, before, after, pieces)


def pieces_of(text: str, edits: Sequence[Edit]) -> list[Piece]:
    words = word_spans(text)
    groups: list[tuple[Span, list[Edit]]] = []
    for edit in sorted(edits):
        touched = [(a, b) for a, b in words if a <= edit.end and edit.start <= b]
        start, end = (
            min([edit.start, *(a for a, _ in touched)]),
            max([edit.end, *(b for _, b in touched)]),
        )
        if groups and start < groups[-1][0][1]:
            (start, _), earlier = groups.pop()
            groups.append(((start, end), [*earlier, edit]))
        else:
            groups.append(((start, end), [edit]))

    pieces, done = [], 0
    for (start, end), inside in groups:
        moved = [edit._replace(start=edit.start - start) for edit in inside]
        pieces.append(_unchanged(text[done:start]))
        pieces.append(Piece(text[start:end], apply_edits(text[start:end], moved), inside))
        done = end
    return [*pieces, _unchanged(text[done:])]


def _unchanged(text: str) -> Piece:
    if len(text) > 3 * _CONTEXT_CHARACTERS:
        head = text[:_CONTEXT_CHARACTERS].rpartition(" ")[0]
        text = f"{head} […] {text[-_CONTEXT_CHARACTERS:].partition(' ')[2]}"
    text = text.replace(BETWEEN, "\n")
    return Piece(text, text, [])
