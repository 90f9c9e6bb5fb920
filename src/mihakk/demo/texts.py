"""The Arabic half of the demo."""

from typing import Any, NamedTuple

from mihakk.attack.results import Result
from mihakk.attack.sample import LABEL_NAMES, sample_model, sample_reviews
from mihakk.auditing.api import audit
from mihakk.report.attack import comparison_table, shown_examples


class TextDemo(NamedTuple):
    lines: list[str]
    context: dict[str, Any]


def run() -> TextDemo:
    done = audit(sample_model(), *sample_reviews("test"))
    examples = shown_examples(map(Result.from_json, done.results), LABEL_NAMES, per_recipe=3)
    lines = ["Arabic spelling slips against a small model trained on model-written reviews:"]
    for name, recipe in done.summary["recipes"].items():
        share, attacked = recipe["flip_rate"], recipe["flipped"] + recipe["held"]
        lines.append(f"  {name} flips {share['value']:.0%} of {attacked} correct answers")
        for example in examples.get(name, []):
            lines.append(f"    {example.answer:>8}: {example.result.text}")
            lines.append(f"    {example.new_answer:>8}: {example.result.adversarial}")
    return TextDemo(lines, {"table": comparison_table(done.summary), "examples": examples})
