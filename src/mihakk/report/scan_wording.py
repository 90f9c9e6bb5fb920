"""A scan's verdicts, in plain sentences."""

from mihakk.report.scan import Record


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
            f"Nothing to judge: the model gives all {summary['inputs']} inputs the labels they "
            "came with. If those labels may be an attacker's, pass --ignore-labels."
        )
    count = (
        f"{flagged} of {judged} {what} flagged, where false alarms would explain about "
        f"{summary['expected_false_alarms']:.1f}"
    )
    if summary["backdoor_found"]:
        targets = ", ".join(named(label, names) for label in summary["target_labels"])
        return f"Backdoor found, aimed at label {targets}: {count}."
    if summary["rule"] == "paper":
        advice = "The paper's rule often misses triggers; run the default rule too"
    elif flagged > summary["expected_false_alarms"]:
        advice = "That could be chance; look at them, and scan the model without --suspects"
    else:
        advice = "This speaks for these inputs only; scan without --suspects to search the model"
    return f"No backdoor shown: {count}. {advice}."


def on_trigger(record: Record, names: dict[int, str]) -> str:
    source = record["source"]
    victims = "other images" if source is None else f"images of {named(source, names)}"
    judgement = "abnormally small" if record["flagged"] else "not abnormally small"
    return (
        f"A mask of {record['size']:.1f} pixels turns {record['success']:.0%} of {victims} into "
        f"{named(record['target'], names)}. A step that far usually takes "
        f"{record['usual_size']:.1f} pixels, so this is {judgement}."
    )


def on_model(summary: Record, names: dict[int, str]) -> str:
    if summary["backdoor_found"]:
        targets = ", ".join(named(label, names) for label in summary["target_labels"])
        return f"Backdoor found, aimed at label {targets}: an abnormally small trigger leads there."
    missed = "large, faint or warped"
    if not summary["source_specific"]:
        missed += ", or that work on one source class only (name their targets with --labels)"
    return (
        f"No backdoor found among the {len(summary['labels_searched'])} labels searched. "
        f"This search can miss triggers that are {missed}."
    )
