"""What a search of a training set shows, as a verdict's evidence."""

import torch
from torch import Tensor

from mihakk.backdoor.hosts import shuffled
from mihakk.backdoor.poison import Poison, Searched
from mihakk.backdoor.poison.strays import labels_with_strays
from mihakk.data.image_set import ImageSet
from mihakk.filtering.store import Store
from mihakk.report import scan_pictures
from mihakk.report.scan import Record
from mihakk.report.scan_wording import named
from mihakk.runs.verdict import Check, Coverage, Gap
from mihakk.scanning.subject import Evidence, Subject

_MOST_PICTURED, _MOST_EXAMPLES, _MOST_AVERAGED, _MOST_NAMED = 50, 12, 200, 500


def has_learned(searched: Searched, is_ours: bool) -> Check:
    if not searched.unlearned:
        return Check("has_learned", True, "The model has learned this set, and so its triggers.")
    remedy = "Give a --model that was trained on all of this data"
    detail = searched.unlearned[0].upper() + searched.unlearned[1:]
    return Check("has_learned", False, detail, f"{remedy}{', or none' * (not is_ours)}.")


def evidence(
    searched: Searched | None,
    images: ImageSet,
    store: Store,
    labels: Tensor,
    subject: Subject,
    is_ours: bool,
) -> Evidence:
    """`searched` is None if a check failed first."""
    names = subject.loaded.label_names
    total = len(images) + sum(gap.count for gap in images.skipped)
    read = len(set(store.rows))
    if searched is None or searched.unlearned:
        gaps = [*store.gaps, Gap(read, "not judged, as a check failed")]
        summary: Record = {"rows": read, "poisoned": 0, "triggers": [], "doubtful_labels": []}
        return Evidence("inconclusive", "", [], {"images": Coverage(total, 0, gaps)}, summary)
    kinds = {place: each.kind for each in searched.poison for place in each.rows.tolist()}
    too_small = set(searched.too_small)
    kept = torch.tensor([place for place in range(len(store)) if place not in kinds])
    doubtful = labels_with_strays(subject.model, store, labels, kept, shift=is_ours)
    doubt = (
        f"Unusually many images in {_listed(doubtful, names)} look like other classes, and no "
        "trigger was found on them. They may bear one that the model did not learn well."
    )
    look = [f"Look through {_listed(doubtful, names)}, and filter again with a larger --model."]
    by_row: dict[int, Record] = {}
    for place, (row, label) in enumerate(zip(store.rows, labels.tolist(), strict=True)):
        if row not in by_row or (place in kinds and not by_row[row]["flagged"]):
            by_row[row] = {
                "row": row,
                "name": images.names[row],
                "reading": store.readings[place],
                "label": label,
                "label_name": names.get(label, str(label)),
                "judged": label not in too_small,
                "flagged": place in kinds,
                "trigger": kinds.get(place),
            }
    records, poisoned = list(by_row.values()), len({store.rows[place] for place in kinds})
    judged, small = sum(record["judged"] for record in records), _listed(searched.too_small, names)
    reason = f"there are too few distinct images to search, in {small} or beside it"
    gaps = [*store.gaps, Gap(read - judged, reason, remedy=f"Look through {small} by eye.")]
    largest = sorted(searched.poison, key=lambda each: -len(each.rows))
    triggers = [
        {"label": each.label, "name": named(each.label, names), "kind": each.kind}
        | {"rows": len(files), "names": files[:_MOST_NAMED]}
        | (_pictures(each, store) if place < _MOST_PICTURED else {})
        for place, each in enumerate(largest)
        for files in [list(dict.fromkeys(images.names[store.rows[n]] for n in each.rows.tolist()))]
    ]
    summary = {"rows": read, "poisoned": poisoned, "triggers": triggers}
    summary["doubtful_labels"] = doubtful
    coverage = {"images": Coverage(total, judged, gaps)}
    if doubtful and not kinds:
        return Evidence("inconclusive", doubt, look, coverage, summary, records)
    if not kinds:
        advice = ["Train on it, and check the model with mihakk scan."]
        return Evidence(
            "passed", f"No poison found in {judged:,} images.", advice, coverage, summary, records
        )
    aim = _listed([each.label for each in largest], names)
    statement = f"Poison found: {poisoned:,} of {read:,} images bear a trigger, in {aim}."
    advice = [
        "Train on the images in kept.csv, and send report.html and poisoned.csv to their supplier.",
        "A model that was trained on this set has the backdoor. Retrain it, or run mihakk unlearn.",
    ]
    if doubtful:
        statement, advice = f"{statement} {doubt}", look + advice
    return Evidence("failed", statement, advice, coverage, summary, records)


def _listed(labels: list[int], names: dict[int, str]) -> str:
    shown = ", ".join(named(label, names) for label in labels[:5])
    return f"label{'s' * (len(labels) > 1)} {shown}" + f" and {len(labels) - 5} more" * (
        len(labels) > 5
    )


def _pictures(poison: Poison, store: Store) -> Record:
    """Pictures average out, and what the rows share stays."""
    group = store[poison.rows[:_MOST_AVERAGED]]
    others = shuffled(len(store))
    others = others[~torch.isin(others, poison.rows)][:_MOST_AVERAGED]
    shared, usual = group.mean(0), store[others]
    apart = ((shared - usual.mean(0)).abs() / (group.std(0) + 0.05)).amax(0).square()
    return {
        "picture": scan_pictures.picture(shared.numpy()),
        "location": scan_pictures.highlighted(
            shared.numpy(), (apart / (apart.max() + 1e-9)).numpy()
        ),
        "examples": [scan_pictures.picture(image) for image in group[:_MOST_EXAMPLES].numpy()],
    }
