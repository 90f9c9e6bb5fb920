"""Whether a hardened model is better than its source."""

from collections import Counter
from typing import Any

from scipy.stats import binomtest

from mihakk.runs.verdict import Coverage, Gap, Outcome

_BEARABLE_LOSS = 0.01


def coverage(record: dict[str, Any]) -> dict[str, Coverage]:
    held_out, most = len(record["held_out_rows"]), record["options"]["attack_rows"]
    attacks = [each for when in ("before", "after") for each in record[when]["recipes"].values()]
    counts: Counter[str] = Counter()
    for each in attacks:
        counts.update({key: value for key, value in each.items() if isinstance(value, int)})
    unattacked = Gap(max(held_out - most, 0), f"not attacked, past --attack-rows {most}", "chosen")
    gaps = [
        Gap(counts["error"], "the model failed", "missed", "mihakk attack names the cause."),
        Gap(counts["untested"], "the text has no word to edit", "out of scope"),
    ]
    judged = counts["flipped"] + counts["held"] + counts["skipped"]
    return {
        "held-out rows": Coverage(held_out, attacks[0]["rows"], [unattacked]),
        "attacks": Coverage(counts["rows"], judged, gaps),
    }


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
        found.append(f"Clean accuracy fell by {100 * loss:.1f} points.")
    for name, old in before["recipes"].items():
        new = after["recipes"][name]
        if new["held"] < old["held"] or (old["flipped"] and new["held"] == old["held"]):
            found.append(f"Accuracy under {name} did not rise.")
    return found


def evidence(record: dict[str, Any], is_constant: bool) -> tuple[Outcome, str, list[str]]:
    """A model that training made constant withstands any attack, and is a failure."""
    if found := failures(record) + ["The new model does not beat a constant answer."] * is_constant:
        hint = "a weaker --fold or " * (record["fold"] != "none") + "a lower --learning-rate"
        return "failed", " ".join(found), [f"Keep the source model. Try {hint}, or more rows."]
    said = []
    for name, old in record["before"]["recipes"].items():
        if not old["flip_rate"]["total"]:
            advice = "Give --test-data with Arabic texts that the source model gets right."
            return "inconclusive", f"{name} could attack no held-out text.", [advice]
        before, after = (
            record[when]["recipes"][name]["accuracy_under_attack"]["value"]
            for when in ("before", "after")
        )
        said.append(f"Accuracy under {name} goes from {before:.1%} to {after:.1%}.")
    before, after = (record[when]["accuracy"]["value"] for when in ("before", "after"))
    said.append(f"Clean accuracy goes from {before:.1%} to {after:.1%}.")
    advice = "Audit the new model on your test set, and deploy it with its own tokenizer."
    return "passed", " ".join(said), [advice]
