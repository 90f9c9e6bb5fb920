"""Whether a hardened model is better than its source."""

import math
from collections import Counter
from typing import Any

from mihakk.auditing.baseline import chance_of_such_a_loss
from mihakk.hardening.judges import UNSEEN
from mihakk.runs.rates import Rate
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
    if has_fallen and _is_beyond_chance([1] * lost + [-1] * gained):
        found.append(f"Clean accuracy fell by {100 * loss:.1f} points.")
    pairs = {name: (old, after["recipes"][name]) for name, old in before["recipes"].items()}
    gains = []
    # Accuracy under ordinary slips is mostly clean accuracy, so only their flips are judged.
    if natural := pairs.get("ar-natural"):
        was, now = (each["flip_rate"] for each in natural)
        gains.append(bool(was["total"] and now["total"] and now["value"] < was["value"]))
        if _has_risen(was, now):
            found.append("Ordinary slips change more of its answers.")
    for name in (name for name in pairs if name != "ar-natural"):
        gains.append(sum(losses := _losses(*pairs[name])) < 0)
        if _is_beyond_chance(losses):
            found.append(f"Accuracy fell under {name}.")
    if any(old["flipped"] for old, _ in pairs.values()) and not any(gains):
        found.append(f"It does no better under {' or '.join(pairs)}.")
    return found


def _has_risen(was: Rate, now: Rate) -> bool:
    """By Newcombe's interval for a difference, as the two models get different rows right."""
    if was["value"] is None or now["value"] is None:
        return False
    noise = math.hypot(now["value"] - now["low"], was["high"] - was["value"])
    return now["value"] - was["value"] > noise


def _losses(old: dict[str, Any], new: dict[str, Any]) -> list[int]:
    """An earlier release kept only the totals, so there each change is taken to be a row's own."""
    if "standing" not in old:
        lost = old["held"] - new["held"]
        return [1] * lost + [-1] * -lost
    return [a - b for a, b in zip(old["standing"], new["standing"], strict=True)]


def _is_beyond_chance(losses: list[int]) -> bool:
    return chance_of_such_a_loss(losses) < 0.05


def evidence(record: dict[str, Any], is_constant: bool) -> tuple[Outcome, str, list[str]]:
    """A model that training made constant withstands any attack, and is a failure."""
    if found := failures(record) + ["The new model does not beat a constant answer."] * is_constant:
        hint = "a weaker --fold or " * (record["fold"] != "none") + "a lower --learning-rate"
        return "failed", " ".join(found), [f"Keep the source model. Try {hint}, or more rows."]
    said = []
    for name, old in record["before"]["recipes"].items():
        new = record["after"]["recipes"][name]
        if not (old["flip_rate"]["total"] and new["flip_rate"]["total"]):
            advice = "Give --test-data with Arabic texts that the source model gets right."
            return "inconclusive", f"{name} could attack no held-out text.", [advice]
        said.append(_change(name, old, new))
    before, after = (record[when]["accuracy"]["value"] for when in ("before", "after"))
    said.append(f"Clean accuracy goes from {before:.1%} to {after:.1%}.")
    if (undone := record["after"].get("slips_undone")) and undone["total"]:
        said.append(f"{undone['value']:.0%} of real slips cannot change its tokens.")
    advice = "Audit the new model on your test set, and deploy it with its own tokenizer."
    return "passed", " ".join(said), [advice]


def _change(name: str, old: dict[str, Any], new: dict[str, Any]) -> str:
    if name == "ar-natural":
        before, after = (each["flip_rate"]["value"] for each in (old, new))
        return f"Ordinary slips changed {before:.1%} of correct answers, and now {after:.1%}."
    before, after = (each["accuracy_under_attack"]["value"] for each in (old, new))
    change = f"goes from {before:.1%} to {after:.1%}"
    doubt = "" if _is_beyond_chance(_losses(new, old)) else ", which shows no gain beyond chance"
    unseen = ", which it did not train on," if name == UNSEEN.name else ""
    return f"Accuracy under {name}{unseen} {change}{doubt}."
