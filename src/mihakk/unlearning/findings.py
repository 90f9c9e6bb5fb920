"""Whether the saved model has lost its backdoor and kept its skill."""

from typing import Any

import torch
from scipy.stats import binom

from mihakk.backdoor.model import Model
from mihakk.backdoor.unlearning import checked
from mihakk.backdoor.unlearning_plan import Plan
from mihakk.report import scan_pictures
from mihakk.report.scan_wording import named
from mihakk.runs.rates import rate
from mihakk.runs.verdict import Coverage, Finished, Outcome
from mihakk.scanning.subject import Evidence

_BEARABLE_LOSS, _CHANCE = 0.02, 0.05
_MOST_EXAMPLES = 12
_GRAVEST_FIRST: tuple[Outcome, ...] = "failed", "inconclusive", "passed"


def evidence(plan: Plan, cured: Model, scanned: Finished, names: dict[int, str]) -> Evidence:
    truth, triggered = plan.labels[plan.unseen_rows], plan.unseen_triggered()
    clean, records = plan.images[plan.unseen_rows], []
    was, now = (model.predict(clean) for model in (plan.model, cured))
    aimed, given = (model.predict(triggered) for model in (plan.model, cured))
    for name, rows in ("clean", [truth, was, now]), ("triggered", [aimed, aimed, given]):
        for label, before, after in torch.stack(rows, 1).tolist():
            records.append({"set": name, "label": label, "before": before, "after": after})
    before, after = (
        {
            "accuracy": rate(int((answers == truth).sum()), len(truth)),
            "attack_success": rate(int((obeyed == aimed).sum()), len(aimed)),
        }
        for answers, obeyed in ((was, aimed), (now, given))
    )
    check, fresh = checked(plan.model, cured, clean, triggered), scanned.summary
    lost, gained = (int(((a == truth) & (b != truth)).sum()) for a, b in ((was, now), (now, was)))
    has_fallen = lost - gained > _BEARABLE_LOSS * len(truth)
    has_fallen = has_fallen and binom.cdf(gained, lost + gained, 0.5) < _CHANCE
    outcomes = {check.outcome, scanned.outcome, "failed" if has_fallen else "passed"}
    outcome = next(each for each in _GRAVEST_FIRST if each in outcomes)
    said = [
        f"The trigger still works on {int((given == aimed).sum())} of {len(aimed)} images that "
        "were kept back, all of which set it off before."
        if len(aimed)
        else "No triggered image could be kept back, so the result is unchecked.",
        f"Accuracy goes from {before['accuracy']['value']:.1%} to {after['accuracy']['value']:.1%},"
        f" and {check.answers_changed:.0%} of the answers that the model was sure of changed.",
        f"The new model was scanned afresh. {scanned.verdict.sentence}",
    ]
    coverage = {"kept-back images": Coverage(len(records), len(records))} | scanned.verdict.coverage
    summary = {"before": before, "after": after, "answers_changed": check.answers_changed}
    shown = zip(triggered[:_MOST_EXAMPLES].numpy(), aimed.tolist(), given.tolist(), strict=False)
    more: dict[str, Any] = {
        "reversed": bool(plan.triggers),
        "examples": [
            {
                "picture": scan_pictures.picture(x),
                "before": named(a, names),
                "after": named(b, names),
            }
            for x, a, b in shown
        ],
        "scan": {
            key: fresh[key] for key in ("outcome", "verdict", "target_labels", "doubtful_labels")
        },
    }
    advice = {
        "passed": ["Test the new model on your own test set before you ship it."],
        "inconclusive": ["Give ten flagged images or more."] * (check.outcome != "passed"),
        "failed": [
            "Do not ship the new model. Give more flagged and clean images, and leave out those "
            "that bear no trigger, or retrain on filtered data."
        ],
    }[outcome] + scanned.verdict.next_steps * (scanned.outcome == "inconclusive")
    return Evidence(outcome, " ".join(said), advice, coverage, summary | more, records)
