"""The filter, as one call."""

import csv
import time
from contextlib import ExitStack, suppress
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Any

import numpy as np
import torch

from mihakk.art.bridge import model_of, pixels_of, require_gradients
from mihakk.art.formats.loaded import Loaded, wrapped
from mihakk.art.loading import load_model
from mihakk.backdoor.hosts import shuffled
from mihakk.backdoor.model import with_autograd
from mihakk.backdoor.pace import Pace
from mihakk.backdoor.poison import find_poison, seconds_to_search
from mihakk.backdoor.poison.learner import epochs_for, learn, small_network
from mihakk.data.image_set import ImageSet, UnreadableError
from mihakk.errors import InputError
from mihakk.filtering import findings
from mihakk.filtering.store import Store
from mihakk.report.page import job_page
from mihakk.runs import checkpoint
from mihakk.runs.files import replacing
from mihakk.runs.folder import PROGRESS, REPORT, RESULTS, SUMMARY, RunFolder
from mihakk.runs.progress import announce
from mihakk.runs.provenance import Source, digest_of, provenance
from mihakk.runs.verdict import Finished, decide
from mihakk.scanning import feeding
from mihakk.scanning.input_range import require_best_range, settle_range
from mihakk.scanning.labelling import class_numbers
from mihakk.scanning.options import ModelOptions
from mihakk.scanning.subject import Subject, name_of

FORMAT_VERSION = 1
_KEPT, _POISONED = "kept.csv", "poisoned.csv"
_MOST_ROWS, _MOST_CLASSES, _LONGEST_SIDE = 5_000_000, 50_000, 224
_ROLES = "data", "clean"


@with_autograd
def filter_poison(
    data: Any,
    model: Any = None,
    clean: Any = None,
    *,
    out: str | PathLike[str] | None = None,
    progress: bool = False,
    **model_options: Any,
) -> Finished:
    """Find the poisoned rows of a training set, as `mihakk filter` does.

    `data` and `clean` may also be pairs `(x, y)`, and `model` an ART classifier trained on `data`.
    """
    options, is_ours = ModelOptions(**model_options), model is None
    with ExitStack() as stack:
        path = Path(stack.enter_context(TemporaryDirectory()) if out is None else out).expanduser()
        outputs = RESULTS, SUMMARY, REPORT, PROGRESS, _KEPT, _POISONED
        folder = RunFolder(path, "filter", FORMAT_VERSION, outputs)
        folder.check()
        folder.require_outside(data)
        images = options.read(data, "training images")
        if len(images) > _MOST_ROWS:
            raise InputError(f"{images.origin} is past the limit of {_MOST_ROWS:,} images.")
        loaded = _untrained(images, options) if is_ours else options.load(model, images)
        require_gradients(loaded.classifier)
        every_label = class_numbers(loaded, images, "training images")
        settle_range(loaded, images, options)
        pixels = pixels_of(loaded.classifier, None)
        judge = model_of(loaded.classifier, pixels, progress)
        if progress:
            announce(_seconds(loaded, images, is_ours))
        store = Store(stack.enter_context(TemporaryFile()), loaded, images, is_ours, progress)
        labels = torch.from_numpy(every_label[store.rows])
        sources = {"data": Source(name=images.origin, digest=store.digest)}
        if clean is None:
            sample = shuffled(len(store))[: feeding.few_images(int(np.prod(pixels.shape)))]
            x, y = pixels.from_unit(store[sample]).numpy(), labels[sample].numpy()
        else:
            trusted = options.read(clean, "clean images")
            x, y = feeding.clean_arrays(loaded, trusted, options, few=True)
            sources["clean"] = Source(name=trusted.origin, digest=digest_of([x, y]))
        subject = Subject(loaded, x, y, x[:0], progress)
        identity = {role: sources[role]["digest"] if role in sources else None for role in _ROLES}
        identity |= {"model": "its own"} if is_ours else subject.identity
        agree = {"model_answers": subject.answered}
        stack.enter_context(folder.claimed_by(identity | {"settings": options.settings}, agree))
        if (path / SUMMARY).exists():
            return Finished(folder.read(SUMMARY), list(folder.results()))

        folder.note_source(data)
        stack.enter_context(checkpoint.kept_in(path / PROGRESS))
        if is_ours:
            learn(loaded.classifier.model, judge, store, labels)
        else:
            require_best_range(loaded, x, y)
        checks, searched = subject.checks(), None
        if all(check.holds is not False for check in checks):
            searched = find_poison(subject.model, store, labels)
            checks = subject.checked_again(checks)
            checks.append(findings.has_learned(searched, is_ours))
        found = findings.evidence(searched, images, store, labels, subject, is_ours)
        name = "a small network, trained on the data" if is_ours else name_of(model)
        about = provenance(Source(name=name, digest=subject.digest), sources, options.settings)
        verdict = decide(
            found.outcome, found.statement, found.advice, found.coverage, checks, about
        )
        summary = {"format_version": FORMAT_VERSION, **verdict.to_json(), **found.summary}
        folder.write_results(found.records)
        if all(check.holds is not False for check in checks):
            _write_lists(path, found.records, images.are_files)
        folder.finish(summary, job_page("filter.html", summary))
        return Finished(folder.read(SUMMARY), found.records)


def _untrained(images: ImageSet, options: ModelOptions) -> Loaded:
    if options.architecture or options.mean or options.input_range:
        raise InputError("--architecture, --input-range, --mean and --std describe a --model.")
    labels = set(map(str, images.labels or ()))
    classes = len(images.class_names) or len(labels)
    if labels and all(label.strip().isdecimal() for label in labels):
        classes = max(classes, 1 + max(map(int, labels)))
    if len(labels) == 1 or classes > _MOST_CLASSES:
        raise InputError(
            f"{images.origin} needs two labels or more, numbered below {_MOST_CLASSES:,}."
        )
    height, width, channels = images.usual_shape()
    scale = min(1, _LONGEST_SIDE / max(height, width)) if images.extremes is None else 1
    size = options.input_size or [max(1, round(scale * side)) for side in (height, width)]
    shape = channels, size[0], size[1]
    return load_model(wrapped(small_network(shape, max(2, classes)), shape))


def _seconds(loaded: Loaded, images: ImageSet, is_ours: bool) -> float:
    pixels, rows, started = pixels_of(loaded.classifier, None), len(images), time.perf_counter()
    for row in (sample := shuffled(rows)[:16].tolist()):
        with suppress(UnreadableError):
            feeding.arrays(loaded, images, [images.read(row)], 1)
    reading = rows * (time.perf_counter() - started) / len(sample)
    model = model_of(loaded.classifier, pixels)
    x = torch.rand(model.batch_size, *pixels.shape, generator=torch.Generator().manual_seed(0))
    training = rows * epochs_for(rows) * is_ours
    return (
        reading + Pace.of(model, x).seconds(training=training) + seconds_to_search(model, x, rows)
    )


def _write_lists(folder: Path, records: list[dict[str, Any]], are_files: bool) -> None:
    """A path starts with ./ so that no spreadsheet takes it for a formula."""
    for name, is_flagged in (_KEPT, False), (_POISONED, True):
        with replacing(folder / name) as file:
            table = csv.writer(file, lineterminator="\n")
            table.writerow(["file_name" if are_files else "row", "label"])
            table.writerows(
                [f"./{each['name']}" if are_files else each["row"], each["label"]]
                for each in records
                if each["flagged"] is is_flagged
            )
