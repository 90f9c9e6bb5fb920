"""Matching a file's labels to a model's classes. Nothing is guessed."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from mihakk.data.texts import LabelKind
from mihakk.errors import InputError, one_line

SKIP = "skip"

_WHOLE_NUMBER = re.compile(r"([-+]?\d+)(?:[.,]0*)?(?:e\+?0+)?")
_PLACEHOLDER = re.compile(r"label_\d+")


def plain_label(label: object) -> str:
    """The same for `Pos`, ` pos` and `__label__pos`, and for 1, `1.0` and `١`."""
    text = str(label).strip().casefold().replace("\u2212", "-").removeprefix("__label__")
    if text == "nan":  # how many programs write a missing number
        return ""
    number = _WHOLE_NUMBER.fullmatch(text) if len(text) < 100 else None
    return str(int(number[1])) if number else text


def _twins(names: Iterable[object]) -> set[str]:
    """The plain labels that stand for more than one name, as `a` does among `A` and `a`."""
    counts = Counter(map(plain_label, {str(name).strip() for name in names}))
    return {plain for plain, count in counts.items() if count > 1}


def _key(label: object, twins: set[str]) -> str:
    return str(label).strip() if plain_label(label) in twins else plain_label(label)


def real_names(names: Sequence[str] | None) -> list[str] | None:
    """None for names that only number the classes, such as `LABEL_0`."""
    twins = _twins(names or [])
    plain = [_key(name, twins) for name in names or []]
    is_count = plain == [str(index) for index in range(len(plain))]
    return None if is_count or all(map(_PLACEHOLDER.fullmatch, plain)) else plain


def parse_label_map(text: str) -> dict[str, str]:
    pairs = [entry.rpartition("=") for entry in text.split(",") if entry.strip()]
    if not all(ours.strip() and theirs.strip() for ours, _, theirs in pairs):
        raise InputError(f"A label map reads like neg=0,pos=1, not {text!r}.")
    return {ours: theirs for ours, _, theirs in pairs}


def match_labels(
    found: Iterable[str],
    class_names: Sequence[str],
    label_map: Mapping[object, object],
    kind: LabelKind,
) -> dict[str, int | None]:
    """The class of each label in `found`, as written, or None for one that is to be skipped."""
    twins = _twins(class_names) | _twins(label_map)
    by_name = {_key(name, twins): index for index, name in enumerate(class_names)}
    model_names = real_names(class_names)
    # Where the classes are named -1 and 1, a label 0 is no class at all.
    has_numeric_names = any(map(_WHOLE_NUMBER.fullmatch, model_names or []))
    by_number = {} if has_numeric_names else {str(i): i for i in range(len(class_names))}
    classes = ", ".join(
        one_line(name if has_numeric_names or name == str(i) else f"{i} ({name})")
        for i, name in enumerate(class_names)
    )

    mapped: dict[str, int | None] = {}
    for ours, theirs in label_map.items():
        targets: dict[str, int | None] = {SKIP: None, **by_number, **by_name}
        if _key(theirs, twins) not in targets:
            raise InputError(f"The label map names {theirs!r}. The model's classes are {classes}.")
        mapped[_key(ours, twins)] = targets[_key(theirs, twins)]

    file_names = {str(i): _key(name, twins) for i, name in enumerate(kind.names or [])}
    matches: dict[str, int | None] = {}
    unmatched = []
    # A number says nothing when it counts stars, or when both sides have names that differ.
    is_index = not kind.are_ratings and not (model_names and real_names(kind.names))
    for written in sorted(set(found)):
        label = _key(written, twins)
        name = file_names.get(label, label)
        if name in mapped or label in mapped:
            matches[written] = mapped[name if name in mapped else label]
        elif name in by_name and (model_names or not kind.are_ratings):
            matches[written] = by_name[name]
        elif is_index and label in by_number:
            matches[written] = by_number[label]
        else:
            unmatched.append(name)
    if unmatched:
        shown = sorted(set(unmatched))[:10]
        example = ",".join(f"{one_line(label[:30])}=CLASS" for label in shown)
        raise InputError(
            f"Cannot tell which of the model's classes these labels mean: "
            f"{', '.join(repr(label[:30]) for label in shown)}. The classes are {classes}. "
            f"Say so with --label-map {example}, where CLASS may be '{SKIP}' to leave rows out."
        )
    return matches
