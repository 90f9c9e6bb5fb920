"""What a hardening came to, in words and in a table."""

from typing import Any

from scipy.stats import binomtest

from mihakk.runs.rates import percent

_BEARABLE_LOSS = 0.01


def before_and_after(record: dict[str, Any]) -> tuple[list[str], list[list[str]]]:
    def row(title: str, before: Any, after: Any, rows: int) -> list[str]:
        return [title, str(rows), percent(before), percent(after)]

    before, after, edits = record["before"], record["after"], record["options"]["max_edits"]
    rows = [
        row("Clean accuracy", before["accuracy"], after["accuracy"], len(record["held_out_rows"]))
    ]
    for name, old in before["recipes"].items():
        attack, new = f"{name}, {edits} edit{'s' * (edits > 1)}", after["recipes"][name]
        for title, key in ("Accuracy", "accuracy_under_attack"), ("Flip rate", "flip_rate"):
            rows.append(row(f"{title} under {attack}", old[key], new[key], new["rows"]))
    return ["Held-out rows", "Rows", "Before", "After"], rows


def failures(record: dict[str, Any]) -> list[str]:
    """Reasons not to ship the new model."""
    before, after = record["before"], record["after"]
    lost = len(set(after["wrong_rows"]) - set(before["wrong_rows"]))
    gained = len(set(before["wrong_rows"]) - set(after["wrong_rows"]))
    loss = (lost - gained) / after["accuracy"]["total"]
    found = []
    # Without labels the source model is right by definition, so any change would look like a loss.
    has_fallen = record["has_labels"] and loss > _BEARABLE_LOSS
    if has_fallen and binomtest(lost, lost + gained, alternative="greater").pvalue < 0.05:
        hint = "a weaker --fold" if record["fold"] != "none" else "a lower --learning-rate"
        found.append(f"Clean accuracy fell by {100 * loss:.1f} points. Try {hint}.")
    for name, old in before["recipes"].items():
        new = after["recipes"][name]
        if not old["flip_rate"]["total"]:
            found.append(f"No held-out text could be attacked with {name}, so no gain is shown.")
        elif new["held"] < old["held"] or (old["flipped"] and new["held"] == old["held"]):
            found.append(f"Accuracy under {name} did not rise.")
    return found


def remarks(record: dict[str, Any]) -> list[str]:
    lines = [
        f"Trained on {record['training_rows']:,} rows for {record['epochs']} "
        f"epoch{'s' * (record['epochs'] > 1)}, with the fold '{record['fold']}'."
    ]
    if record["rows_left_out"]:
        lines.append(
            f"Rows left out: {record['rows_left_out']:,}. They have no label or no text, are too "
            "long or damaged, or repeat a held-out text."
        )
    if not record["has_labels"]:
        lines.append("There were no labels, so accuracy is agreement with the source model.")
    elif record["held_out_from"] == "training data":
        lines.append(
            "If the source model was trained on this file, it has seen the held-out rows, and "
            "both columns flatter. --test-data judges on another file."
        )
    return lines
