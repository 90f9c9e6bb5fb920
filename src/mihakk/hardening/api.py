"""`mihakk.harden`, and what `mihakk harden` shares with it."""

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from mihakk.arabic.edit_sets import EDITS_VERSION
from mihakk.attack.defaults import FOLD_NAMES, HardeningOptions
from mihakk.attack.results import Example
from mihakk.auditing import checks
from mihakk.auditing.examples import Examples, check_counts, count_and_digest, examples_of
from mihakk.auditing.model import Model
from mihakk.errors import InputError, blamed_on_model
from mihakk.hardening import cure, verdict
from mihakk.hardening.folder import ModelFolder
from mihakk.hardening.measuring import measure
from mihakk.hardening.split import Split, check_classes, split_rows
from mihakk.hardening.training import Schedule
from mihakk.report.hardening import hardening_page
from mihakk.runs.provenance import Source, provenance
from mihakk.runs.verdict import Check, Verdict, decide
from mihakk.user_code import names_python_object
from mihakk.victims.huggingface import TransformerVictim, load_classifier, require_one_class

_EARLIER_DEFAULTS = ["ar-natural", "ar-spelling", "ar-typos"]


class Hardened(dict[str, Any]):
    """The content of hardening.json, with the `verdict` and the content of summary.json."""

    def __init__(self, record: dict[str, Any], verdict: Verdict) -> None:
        super().__init__(record)
        self.verdict, self.outcome = verdict, verdict.outcome
        figures = {key: record[key] for key in ("format_version", "before", "after")}
        self.summary = figures | verdict.to_json()


def harden(
    model: str | Path,
    texts: Iterable[str],
    labels: Iterable[object] | None = None,
    *,
    out: str | Path,
    test: tuple[Iterable[str], Iterable[object] | None] | None = None,
    label_map: Mapping[Any, Any] | None = None,
    truncate_words: int | None = None,
    progress: bool = False,
    **options: Any,
) -> Hardened:
    """Save a hardened copy of a Hugging Face classifier in `out`.

    `test` is texts and labels to judge on. The other options are those of `mihakk harden`.
    """
    return harden_into(
        Path(out),
        model,
        examples_of(texts, labels, label_map, truncate_words),
        None if test is None else examples_of(*test, label_map, truncate_words),
        HardeningOptions(**options),
        progress,
    )


def harden_into(
    out: Path,
    source: str | Path,
    examples: Examples,
    test: Examples | None,
    options: HardeningOptions,
    progress: bool,
) -> Hardened:
    options = _checked(options, source)
    folder = ModelFolder(out, str(source))
    has_earlier_edits = "before" in folder.record and folder.record.get("edits") != EDITS_VERSION
    earlier = InputError(f"{out} was begun with an earlier release's edits. Choose another --out.")
    if has_earlier_edits and "after" not in folder.record:
        raise earlier
    recorded = folder.record.get("options", {}).get("recipes")
    is_earlier = has_earlier_edits or recorded == _EARLIER_DEFAULTS
    if is_earlier and tuple(options.recipes) == HardeningOptions.recipes:
        options = replace(options, recipes=recorded)
    model, tokenizer = load_classifier(str(source))
    require_one_class(model.config)
    asked = Model(TransformerVictim(model, tokenizer), examples.first_texts(16))
    for part in filter(None, (examples, test)):
        part.match_to(asked.class_names)
    split = _labelled(split_rows(examples, test, options.seed), model, tokenizer)
    texts, labels = _columns(split.train)
    check_classes(labels, asked.class_names)
    sample = checks.sample_of(split.train, len(split.train))
    own, repeatable, skill, fit = _checks(asked, sample)
    for broken in (check for check in (own, repeatable, fit) if check.holds is False):
        raise InputError(f"{broken.detail} {broken.remedy}")
    schedule = Schedule(
        options.epochs or cure.usual_epochs(len(texts)),
        options.learning_rate or cure.usual_learning_rate(model),
        seed=options.seed,
    )
    data_digest = count_and_digest(split.train + split.held_out)[1]
    weights = asked.identity("source_model")
    run = {"options": asdict(options), "texts_and_labels": data_digest, **weights}
    with folder.claimed_by(run, dict.fromkeys(weights, asked.agree)):
        if "before" not in folder.record:
            folder.note(
                source=str(source),
                edits=EDITS_VERSION,
                has_labels=examples.has_labels,
                training_rows=len(texts),
                rows_left_out=sum(gap.count for gap in split.gaps),
                held_out_from="training data" if test is None else "test data",
                held_out_rows=sorted(example.row for example in split.held_out),
                before=measure(model, tokenizer, split.held_out, options, progress),
            )
        if not folder.has_model:
            started = time.perf_counter()
            with blamed_on_model("in training"):
                fold, tokenizer = cure.apply_fold(model, tokenizer, texts, labels, options.fold)
                training = schedule, folder.checkpoint, progress
                cure.train_on_slips(model, tokenizer, texts, labels, *training)
            folder.note(
                fold=fold,
                epochs=schedule.epochs,
                learning_rate=schedule.learning_rate,
                training_seconds=round(time.perf_counter() - started, 1),
            )
            folder.save(model, tokenizer)
        # Read back, so that the verdict is on what users will load.
        del model, tokenizer, asked
        model, tokenizer = load_classifier(str(out))
        new, record = Model(TransformerVictim(model, tokenizer), texts[:16]), folder.record
        if "after" not in record or record.get("hardened_digest", new.digest) != new.digest:
            if has_earlier_edits:
                raise earlier
            after = measure(model, tokenizer, split.held_out, options, progress)
            folder.note(after=after, hardened_digest=new.digest)
        own, repeatable, new_skill, _ = _checks(new, sample)
        used = len(split.train) + len(split.held_out) * (test is None)
        coverage = {"rows": examples.coverage(used, split.gaps)}
        sources = {"data": examples.source(data_digest)}
        if test:
            coverage["test rows"] = test.coverage(len(split.held_out), split.test_gaps)
            sources["test data"] = test.source(count_and_digest(split.held_out)[1])
        sources["source model"] = Source(name=str(source), digest=weights["source_model_digest"])
        decided = decide(
            *verdict.evidence(record, is_constant=new_skill.holds is False),
            coverage | verdict.coverage(record),
            [own, repeatable, skill, fit],
            provenance(
                Source(name=str(out), digest=new.digest),
                sources,
                asdict(options) | examples.settings,
            ),
        )
        done = Hardened(record, decided)
        folder.finish(done.summary, hardening_page(record, decided))
    return done


def _checks(model: Model, sample: list[Example]) -> list[Check]:
    first = [checks.gives_its_own_answers(model), checks.answers_the_same(model)]
    return first + checks.checks_on_sample(model, sample)


def _checked(options: HardeningOptions, source: object) -> HardeningOptions:
    if not isinstance(source, str | Path) or names_python_object(str(source)):
        raise InputError("Only a Hugging Face model, given by name or folder, can be hardened.")
    check_counts(
        epochs=options.epochs, max_edits=options.max_edits, attack_rows=options.attack_rows
    )
    if options.fold not in FOLD_NAMES:
        raise InputError(f"fold must be one of {', '.join(FOLD_NAMES)}, not {options.fold!r}.")
    if options.learning_rate is not None and not 0 < options.learning_rate < 1:
        raise InputError(f"learning_rate must be between 0 and 1, not {options.learning_rate}.")
    recipes = options.recipes
    return replace(options, recipes=[recipes] if isinstance(recipes, str) else list(recipes))


def _labelled(split: Split, model: Any, tokenizer: Any) -> Split:
    """Rows without labels get the source model's answers."""

    def filled(examples: list[Example]) -> list[Example]:
        if examples[0].label is not None:
            return examples
        answers = cure.predictions(model, tokenizer, [example.text for example in examples])
        return [e._replace(label=a) for e, a in zip(examples, answers.tolist(), strict=True)]

    return split._replace(train=filled(split.train), held_out=filled(split.held_out))


def _columns(examples: Sequence[Example]) -> tuple[list[str], list[Any]]:
    return [example.text for example in examples], [example.label for example in examples]
