"""Where the triggers to unlearn come from: images, or the folder of a scan or a filter."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from mihakk.backdoor.hosts import shuffled
from mihakk.backdoor.unlearning_plan import MOST_FLAGGED, Found
from mihakk.data.image_set import ImageSet
from mihakk.data.images import read_images
from mihakk.errors import InputError
from mihakk.runs.folder import SUMMARY, RunFolder
from mihakk.runs.provenance import Source, digest_of
from mihakk.runs.verdict import Coverage, Gap
from mihakk.scanning import feeding
from mihakk.scanning.found_triggers import TRIGGERS, load_triggers
from mihakk.scanning.subject import Subject


@dataclass
class Leads:
    """With neither images nor triggers, the model has yet to be scanned."""

    flagged: np.ndarray
    triggers: list[Found] = field(default_factory=list)
    source: Source | None = None
    coverage: dict[str, Coverage] = field(default_factory=dict)


def read_leads(given: Any, subject: Subject) -> Leads:
    if given is None:
        return Leads(subject.x[:0])
    path = Path(given).expanduser() if isinstance(given, str | PathLike) else None
    if path is None or not (path / "run.json").exists():
        images = read_images(given, "flagged images", labelled=False)
        return _of_images(
            images, [(row, "") for row in range(len(images))], subject, images.skipped
        )
    folder = RunFolder(path, "scan")
    record = folder.read("run.json")
    if record.get("job") not in ("scan", "filter") or not (path / SUMMARY).exists():
        raise InputError(f"{path} holds no finished scan or filter.")
    summary = folder.read(SUMMARY)
    if summary.get("job") == "model":
        return _of_search(path, summary, record, subject)
    if summary.get("outcome") != "failed":
        raise InputError(f"The run in {path} found no trigger. Leave out --flagged, to scan.")
    source = record.get("source") or summary.get("suspects", "").rsplit(" (", 1)[0]
    if not (source and Path(source).exists()):
        raise InputError(f"Cannot find the images that {path} judged. Give them as --flagged.")
    # A few honest inputs are flagged by design, and those seldom got the target.
    targets = summary.get("target_labels")
    flagged = [
        each
        for each in folder.results()
        if each["flagged"] and (targets is None or each["predicted"] in targets)
    ]
    images = read_images(source, labelled=False)
    rows = {name: row for row, name in enumerate(images.names)}
    if missing := [each["name"] for each in flagged if each["name"] not in rows]:
        raise InputError(f"{source} no longer holds {missing[0]}, which {path} flagged.")
    readings = [(rows[each["name"]], each.get("reading", "")) for each in flagged]
    answers = [each.get("predicted", each.get("label")) for each in flagged]
    return _of_images(images, readings, subject, (), np.array(answers))


def _of_images(
    images: ImageSet,
    readings: list[tuple[int, str]],
    subject: Subject,
    skipped: Sequence[Gap],
    answers: np.ndarray | None = None,
) -> Leads:
    """Only those that still get their `answers` are known to set the backdoor off."""
    places = shuffled(len(readings))[:MOST_FLAGGED].sort().values.numpy()
    read = (images.readings(readings[place][0])[readings[place][1]] for place in places)
    x = feeding.arrays(subject.loaded, images, read, len(places))
    if answers is not None:
        fires = subject.model.predict(subject.pixels.checked(x)).numpy() == answers[places]
        if fires.mean() < 0.5:
            raise InputError(
                f"The model obeys only {fires.sum()} of {len(x)} images flagged in "
                f"{images.origin}, so this is not its backdoor. Leave out --flagged, to scan."
            )
        x = x[fires]
    gaps = [
        *skipped,
        Gap(len(readings) - len(places), f"a sample of {MOST_FLAGGED} is enough", "out of scope"),
        Gap(len(places) - len(x), "they do not set the backdoor off", "out of scope"),
    ]
    coverage = Coverage(len(x) + sum(gap.count for gap in gaps), len(x), gaps)
    source = Source(name=images.origin, digest=digest_of([x]))
    return Leads(x, [], source, {"flagged images": coverage})


def _of_search(
    path: Path, summary: dict[str, Any], record: dict[str, Any], subject: Subject
) -> Leads:
    if not (summary["target_labels"] or summary.get("doubtful_labels")):
        raise InputError(f"The scan in {path} found no trigger. Give images that bear one.")
    if not (path / TRIGGERS).exists():  # an earlier release kept only pictures of them
        return Leads(subject.x[:0])
    if record["model"] != subject.digest:
        raise InputError(f"{path} is a scan of another model, or with other preprocessing.")
    source = Source(name=str(path), digest=digest_of([(path / TRIGGERS).read_bytes()]))
    return Leads(subject.x[:0], load_triggers(path / TRIGGERS), source)
