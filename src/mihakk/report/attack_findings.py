"""What an audit's summary comes to, in words and in a table, for the page and the terminal."""

from typing import Any

from mihakk.runs.rates import percent

_PAPER_RECIPES = {"ar-attack1", "ar-attack2", "ar-attack5"}


def comparison_table(summary: dict[str, Any]) -> tuple[list[str], list[list[str]]]:
    recipes = summary["recipes"]
    transfers = any("transfer_rate" in recipe for recipe in recipes.values())
    header = ["Recipe", "Edits", "Flipped", "Held", "Skipped", "Untested", "Errors"]
    header += ["Flip rate", "Accuracy under attack", "Queries"] + ["Transfer rate"] * transfers
    rows = []
    for name, recipe in recipes.items():
        row = [name, str(recipe["max_edits"] or "its own")]
        row += [str(recipe[key]) for key in ("flipped", "held", "skipped", "untested", "error")]
        row += [percent(recipe["flip_rate"]), percent(recipe["accuracy_under_attack"])]
        row.append(f"{recipe['mean_queries']:.0f}" if recipe["mean_queries"] else "n/a")
        if transfers:
            row.append(percent(recipe["transfer_rate"]) if "transfer_rate" in recipe else "n/a")
        rows.append(row)
    return header, rows


def verdict(summary: dict[str, Any]) -> str:
    name, worst = max(summary["recipes"].items(), key=lambda item: item[1]["flipped"])
    share = worst["flip_rate"]
    if not share["total"]:
        return "No text could be attacked, so this audit says nothing about the model."
    answers = "correct answers" if summary["has_labels"] else "answers"
    if not share["count"]:
        return f"No recipe changed any of the model's {share['total']} {answers} that it attacked."
    found = f"{name} changed {share['count']} of the model's {share['total']} {answers}."
    if not summary["has_labels"]:
        return found
    before, after = worst["accuracy"]["value"], worst["accuracy_under_attack"]["value"]
    return f"{found} Accuracy falls from {before:.1%} to {after:.1%}."


def cautions(summary: dict[str, Any]) -> list[str]:
    """The verdict, and then whatever should make a reader doubt the figures."""
    recipes = summary["recipes"]
    lines = [verdict(summary)]
    first = next(iter(recipes.values()))
    answered = first["rows"] - first["error"]
    if answered >= 20 and first["accuracy"]["count"] / answered <= 1 / len(summary["classes"]):
        lines.append("The model is no better than chance on these labels. Check the label map.")
    if not summary["has_labels"]:
        lines.append("There were no labels, so accuracy is agreement with the model's own answers.")
    for name, recipe in recipes.items():
        for reason, count in list(recipe["reasons"].items())[:3]:
            rows = f"{count} row{'s' * (count > 1)}"
            lines.append(f"{name}: {rows} not tested, and not counted as robust: {reason}")
    if set(recipes) <= _PAPER_RECIPES:
        lines.append(
            "The paper's recipes are a weak test. Run ar-spelling before you rely on them."
        )
    return lines


def recipes_under(summary: dict[str, Any], accuracy: float) -> list[str]:
    return [
        name
        for name, recipe in summary["recipes"].items()
        if recipe["accuracy_under_attack"]["value"] < accuracy
    ]
