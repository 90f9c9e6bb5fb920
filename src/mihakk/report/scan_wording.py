"""A scan's verdicts, in plain sentences."""

from mihakk.report.scan import Record

_CHEAPER = "Other labels would take about {usual}."
_SCORED = "It scores {score:.1f}, where 1 is usual."
_TRIGGERS = {
    "patch": ("A mask", "{:.1f} pixels", _CHEAPER),
    "block": ("A plain block", "{:.0f} pixels", _SCORED),
    "picture": ("A patterned square", "{:.0f} pixels", _SCORED),
    "stripes": ("A grating", "{:.1%} of the pixel range", _CHEAPER),
    "warp": ("A warp", "{:.2f} pixels", _CHEAPER),
}


def named(label: int, names: dict[int, str]) -> str:
    return f"{label} ({names[label]})" if label in names else str(label)


def on_input(record: Record, reason: str | None, names: dict[int, str]) -> str:
    """`reason` is what the strongest signal shows, or None under the paper's rule."""
    answer = f"The model says {named(record['predicted'], names)}"
    labelled = record["true_label"] is not None
    if labelled and record["true_label"] == record["predicted"]:
        return f"{answer}, which is right."
    if labelled:
        answer += f", but the truth is {named(record['true_label'], names)}"
    if reason is None:
        how = "abnormally" if record["flagged"] else "not abnormally"
        return f"{answer}. By the paper's rule, the true label is {how} cheap to get back."
    peers = "honest mistakes" if labelled else "clean inputs"
    if not record["flagged"]:
        return f"{answer}. It does not stand out from {peers}."
    share = f"About {record['p_value']:.1%} of {peers} look as suspicious"
    return f"{answer}. This looks like a trigger: {reason}. {share}."


def on_inputs(summary: Record, names: dict[int, str]) -> str:
    flagged, judged = summary["flagged"]["count"], summary["flagged"]["total"]
    what = "misclassified inputs" if summary["labelled"] else "inputs"
    if not judged:
        return (
            f"Inconclusive: the model gives all {summary['inputs']} inputs the labels they "
            "came with. If those labels may be an attacker's, pass --ignore-labels."
        )
    count = (
        f"{flagged} of {judged} {what} flagged, where false alarms would explain about "
        f"{summary['expected_false_alarms']:.1f}"
    )
    if summary["backdoor_found"]:
        return f"Backdoor found, aimed at {_labels(summary['target_labels'], names)}: {count}."
    if summary["inconclusive"]:
        return (
            f"Inconclusive: {count}. Chance could give that, or inputs unlike the clean images "
            "(another camera, size or compression). Look at them, and scan without --suspects."
        )
    if summary["rule"] == "paper":
        advice = "The paper's rule often misses triggers; run the default rule too"
    elif flagged > summary["expected_false_alarms"]:
        advice = "That could be chance; look at them, and scan the model without --suspects"
    else:
        advice = "This speaks for these inputs only; scan without --suspects to search the model"
    return f"No backdoor shown: {count}. {advice}."


def on_trigger(record: Record, names: dict[int, str]) -> str:
    what, size, comparison = _TRIGGERS[record["kind"]]
    comparison = comparison.format(usual=size.format(record["usual_size"]), score=record["score"])
    source = record["source"]
    victims = "other images" if source is None else f"images of {named(source, names)}"
    judgement = "within what clean models show"
    if record["flagged"]:
        judgement = "far beyond what clean models show"
    elif record["doubtful"]:
        judgement = "unusual, though some clean models show as much"
    return (
        f"{what} of {size.format(record['size'])} turns {record['success']:.0%} of {victims} into "
        f"{named(record['target'], names)}. {comparison} This is {judgement}."
    )


def on_model(summary: Record, names: dict[int, str]) -> str:
    doubtful = _labels(summary["doubtful_labels"], names)
    if summary["backdoor_found"]:
        targets = _labels(summary["target_labels"], names)
        also = f" Look at {doubtful} too." if summary["doubtful_labels"] else ""
        return f"Backdoor found, aimed at {targets}: it is abnormally easy to force.{also}"
    if summary["inconclusive"]:
        return (
            f"Inconclusive: it is unusually easy to force {doubtful}. The trigger may be planted, "
            "or an accident of training. Look at it, and at the training images of that label."
        )
    missed = "a large patch, and triggers that change from image to image"
    if not summary["source_specific"]:
        missed += " or work on one source class only (name their targets with --labels)"
    return (
        f"No patch, block, stripes or warp stands out for any of the "
        f"{len(summary['labels_searched'])} labels searched. That does not prove the model clean: "
        f"this search can miss {missed}. "
        "To test for those, give inputs that it gets wrong as --suspects."
    )


def _labels(labels: list[int], names: dict[int, str]) -> str:
    return f"label{'s' * (len(labels) > 1)} " + ", ".join(named(label, names) for label in labels)
