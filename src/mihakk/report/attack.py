"""The page of a text audit."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from mihakk.arabic.edit import Edit, apply_edits
from mihakk.arabic.words import Span, word_spans
from mihakk.attack.results import Result
from mihakk.report.attack_plots import METRICS, metrics_against_edits
from mihakk.report.page import figure_uri, render
from mihakk.runs.rates import percent
from mihakk.runs.verdict import Verdict

_CONTEXT_CHARACTERS = 200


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


def attack_page(summary: dict[str, Any], verdict: Verdict, results: Iterable[Result]) -> str:
    recipes = summary["recipes"]
    curves = {name: each.get("without_errors", each)["by_edits"] for name, each in recipes.items()}
    return render(
        "attack.html",
        summary=summary,
        verdict=verdict,
        table=comparison_table(summary),
        metrics=METRICS,
        curves=curves,
        plot=figure_uri(metrics_against_edits(curves)),
        examples=shown_examples(results, summary["classes"], per_recipe=20),
    )


def comparison_table(summary: dict[str, Any]) -> tuple[list[str], list[list[str]]]:
    recipes = summary["recipes"]
    transfers = any("transfer_rate" in recipe for recipe in recipes.values())
    header = ["Recipe", "Edits", "Flipped", "Held", "Skipped", "Untested", "Errors"]
    header += ["Flip rate", "Accuracy under attack", "Queries"] + ["Transfer rate"] * transfers
    rows = []
    for name, recipe in recipes.items():
        answered = recipe.get("without_errors", recipe)
        row = [name, str(recipe["max_edits"] or "its own")]
        row += [str(recipe[key]) for key in ("flipped", "held", "skipped", "untested", "error")]
        row += [percent(recipe["flip_rate"]), percent(answered["accuracy_under_attack"])]
        row.append(f"{recipe['mean_queries']:.0f}" if recipe["mean_queries"] else "n/a")
        if transfers:
            row.append(percent(recipe["transfer_rate"]) if "transfer_rate" in recipe else "n/a")
        rows.append(row)
    return header, rows


def shown_examples(
    results: Iterable[Result], class_names: Sequence[str], per_recipe: int
) -> dict[str, list[ShownExample]]:
    """Each recipe's flips with the fewest edits."""
    best: dict[str, list[Result]] = {}
    for result in results:
        if result.status == "flipped":
            kept = [*best.get(result.recipe, []), result]
            best[result.recipe] = sorted(kept, key=lambda r: (len(r.edits), r.row))[:per_recipe]
    return {
        name: [
            ShownExample(
                result,
                class_names[result.prediction or 0],
                class_names[result.adversarial_prediction or 0],
                pieces_of(result.text, result.edits),
            )
            for result in kept
        ]
        for name, kept in best.items()
    }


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
    return Piece(text, text, [])
