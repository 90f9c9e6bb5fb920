"""A scan's verdicts, in plain sentences."""

from mihakk.backdoor.calibration import MISTAKES
from mihakk.backdoor.scanning.result import ScanResult
from mihakk.backdoor.uploads import Conclusion
from mihakk.report.scan import Record

_DO_NOT_SHIP = "Do not ship this model. Retrain it on filtered data, or run mihakk unlearn."
_CAUSES = {
    "copies": (
        "Many of those that stand out are copies or near-copies of one image.",
        "Remove the duplicates, and look at the image that they repeat.",
    ),
    "unlike": (
        "Those that stand out may only be unlike the clean images: inverted, or from another "
        "camera, size or compression.",
        "Look at the flagged images, and give clean images from the same source as --clean.",
    ),
    "labels": (
        "The model disagrees with many of their labels, which may be wrong, or the images unlike "
        "the clean ones.",
        "Check the suspects' labels, or pass --ignore-labels.",
    ),
    "crowd": (
        "The model gives one label unusually often, to images that may not show it.",
        "Look at the images that got the commonest answer, and give their true labels.",
    ),
    "few": (
        "Too few stand out, or too weakly, to tell a backdoor from chance.",
        "Look at the flagged images, and scan more from the same source.",
    ),
}
_CHEAPER = "Other labels would take about {usual}."
_SCORED = "It scores {score:.1f}, where nine clean models in ten stay under 0."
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
    if record["true_label"] == record["predicted"]:
        answer += ", as does its label"
    elif record["true_label"] is not None:
        answer += f", but its label is {named(record['true_label'], names)}"
    if not record["judged"]:
        return f"{answer}, so the paper's rule cannot judge it."
    if reason is None:
        how = "abnormally" if record["flagged"] else "not abnormally"
        return f"{answer}. By the paper's rule, that label is {how} cheap to get back."
    peers = "honest mistakes" if record["compared_with"] == MISTAKES else "clean inputs"
    if not record["flagged"]:
        return f"{answer}. It does not stand out from {peers}."
    share = f"About {record['p_value']:.1%} of {peers} look as suspicious"
    return f"{answer}. It stands out: {reason}. {share}."


def on_inputs(found: Conclusion, summary: Record, names: dict[int, str]) -> tuple[str, list[str]]:
    """The statement, and the advice."""
    count = (
        f"{summary['flagged']['count']:,} of {summary['flagged']['total']:,} images flagged, where "
        f"false alarms would explain about {summary['expected_false_alarms']:.1f}"
    )
    if found.outcome == "failed":
        return (
            f"Backdoor found, aimed at {_labels(found.targets, names)}: {count}, and "
            f"{found.count:,} distinct ones stand out together.",
            [_DO_NOT_SHIP, "Hold back the flagged images, and find out who sent them."],
        )
    causes, remedies = ([_CAUSES[cause][part] for cause in found.causes] for part in (0, 1))
    advice = [*remedies, "Scan without --suspects, to search the model itself."]
    if summary["rule"] == "paper":
        advice.append("The paper's rule misses many backdoors, so run the default rule too.")
    opening = "No backdoor shown" if found.outcome == "passed" else "A backdoor is not ruled out"
    return " ".join([f"{opening}: {count}.", *causes]), advice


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


def on_model(result: ScanResult, names: dict[int, str]) -> tuple[str, list[str]]:
    """The statement, and the advice."""
    doubtful = _labels(result.doubtful_labels, names)
    look = [f"Look at what forces {doubtful}, and at its training images."]
    if result.outcome == "failed":
        targets = _labels(result.suspect_labels, names)
        return (
            f"Backdoor found, aimed at {targets}: it is abnormally easy to force.",
            [_DO_NOT_SHIP, *look * bool(result.doubtful_labels)],
        )
    if result.outcome == "inconclusive":
        cause = "That may be planted, or an accident of training."
        return f"It is unusually easy to force {doubtful}. {cause}", look
    return (
        f"No patch, block, stripes or warp stands out for any of the "
        f"{len(result.labels_searched)} labels searched.",
        ["Give recent inputs as --suspects, to test for what this search can miss."],
    )


def _labels(labels: list[int], names: dict[int, str]) -> str:
    return f"label{'s' * (len(labels) > 1)} " + ", ".join(named(label, names) for label in labels)
