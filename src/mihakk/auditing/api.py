"""`mihakk.audit`, and what `mihakk attack` shares with it."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from mihakk.attack.defaults import DEFAULT_RECIPES, DEFAULT_SEED
from mihakk.attack.recipes import Recipe
from mihakk.attack.results import Result
from mihakk.auditing import checks, estimate
from mihakk.auditing.baseline import Baseline
from mihakk.auditing.examples import Examples, examples_of
from mihakk.auditing.progress import Progress
from mihakk.auditing.run import FORMAT_VERSION, Run, Settings
from mihakk.auditing.shares import breakdown
from mihakk.auditing.summary import summarise
from mihakk.auditing.verdict import attacked, coverage, evidence
from mihakk.errors import InputError, one_line
from mihakk.report.attack import attack_page
from mihakk.runs.folder import RunFolder
from mihakk.runs.provenance import Source, provenance
from mihakk.runs.verdict import Check, Finished, Verdict, decide
from mihakk.victims.deployment import Deployment
from mihakk.victims.loading import load_victim
from mihakk.victims.victim import Victim

# A folder that holds these opens without their being named.
_EARLIER_DEFAULTS = ("ar-attack5", "ar-spelling")

Results = Callable[[], Iterable[Result]]


class Audited(NamedTuple):
    """`results` reads them anew, as there may be more than memory holds."""

    summary: dict[str, Any]
    verdict: Verdict
    results: Results


def audit(
    model: Any,
    texts: Iterable[str | Sequence[str]],
    labels: Iterable[object] | None = None,
    recipes: str | Iterable[str | Recipe] | None = None,
    *,
    threshold: float | Mapping[Any, float] | None = None,
    multi_label: bool = False,
    classes: Sequence[object] | None = None,
    prompt: str | Path | None = None,
    endpoint_model: str | None = None,
    max_edits: int | None = None,
    query_budget: int | None = None,
    seed: int = DEFAULT_SEED,
    label_map: Mapping[Any, Any] | None = None,
    truncate_words: int | None = None,
    precision: str = "full",
    batch_size: int | None = None,
    transfer_to: Any = None,
    fail_under: float | None = None,
    baseline: str | Path | None = None,
    group_by: Any = None,
    out: str | Path | None = None,
    progress: bool = False,
) -> Finished:
    """Attack `texts` with each recipe. The options are those of `mihakk attack`.

    `model` is a Hugging Face name, folder, pipeline or `(model, tokenizer)`, a scikit-learn
    pipeline, an endpoint's URL, or any function from a list of texts to scores or labels. With no
    `labels`, its own answers are attacked. With `out`, the result files are written there, and a
    rerun resumes.
    """
    names = [recipes] if isinstance(recipes, str) else list(recipes or DEFAULT_RECIPES)
    settings = Settings(names, max_edits, query_budget, seed, precision, batch_size, fail_under)
    settings.baseline = None if baseline is None else str(baseline)
    examples = examples_of(texts, labels, label_map, truncate_words, group_by)
    use = Deployment.of(threshold, multi_label, classes, prompt, endpoint_model)
    summary, _, results = audit_examples(model, examples, settings, transfer_to, out, progress, use)
    order = list(summary["recipes"])
    ordered = sorted(results(), key=lambda result: (result.row, order.index(result.recipe)))
    return Finished(summary, [result.to_json() for result in ordered])


def audit_examples(
    model: Any,
    examples: Examples,
    settings: Settings,
    transfer_to: Any = None,
    out: str | Path | None = None,
    progress: bool = False,
    use: Deployment | None = None,
) -> Audited:
    use = replace(use or Deployment(), pairs=examples.are_pairs)
    folder = None if out is None else RunFolder(Path(out), "attack", FORMAT_VERSION)
    if folder:
        folder.check()
    recorded = folder.record.get("recipes", {}) if folder and any(folder.results()) else {}
    is_earlier = tuple(recorded) == _EARLIER_DEFAULTS and "edits" not in recorded["ar-spelling"]
    if is_earlier and tuple(settings.recipes) == DEFAULT_RECIPES:
        settings = replace(settings, recipes=_EARLIER_DEFAULTS)
    if settings.baseline and out and Path(out).resolve() == Path(settings.baseline).resolve():
        raise InputError("--baseline and --out are the same folder. Choose another --out.")
    victim = load_victim(model, settings.precision, settings.batch_size, use)
    second: Victim | None = None
    if transfer_to is not None:
        second = load_victim(transfer_to, "full", settings.batch_size, use.for_another_model)
    about = {"model": _name(model), "transfer_to": second and _name(transfer_to), **examples.about}
    with victim.keeping_answers(folder.path if folder else None):
        run = Run(victim, examples, settings, second)
        run.take_up(recorded)
        return _carried_out(run, about | _deployment(run, use), folder, progress)


def _deployment(run: Run, use: Deployment) -> dict[str, Any]:
    """How the model's answer is read, unless as the class with the highest score."""
    victim = run.model.engine.victim
    shown = {"multi_label": victim.is_multi_label, "labels_only": not victim.has_scores}
    parts = use.settings | {name: True for name, holds in shown.items() if holds}
    parts |= {"needing_scores": run.needing_scores} if run.needing_scores else {}
    return {"deployment": parts} if parts else {}


def _carried_out(
    run: Run, about: dict[str, Any], folder: RunFolder | None, progress: bool
) -> Audited:
    settings = run.settings
    baseline = None if settings.baseline is None else Baseline(Path(settings.baseline), run)
    if progress and run.model.engine.victim.is_remote:
        estimate.announce_requests(run)
    own, repeatable = checks.gives_its_own_answers(run.model), checks.answers_the_same(run.model)
    is_worthwhile = own.holds is not False and repeatable.holds

    def attacks(kept: Progress) -> Iterator[Result]:
        if progress and is_worthwhile:
            estimate.announce_time(run, kept.count)
        for check in checks.checks_on_sample(run.model, run.sample) if progress else ():
            if check.holds is False:
                print(f"Warning: {one_line(check.detail)}", file=sys.stderr)
        if is_worthwhile:
            yield from run.results(kept, progress)

    if folder is None:
        return _judged(run, list(attacks(Progress())).copy, about, own, baseline)
    stored = partial(folder.results, Result.from_json)
    identity, tests = run.identity()
    with folder.claimed_by({"deployment": about.get("deployment", {})} | identity, tests):
        # The answers that the results record are a longer test of identity than the record's own.
        if not checks.is_the_model_of(run.model, run.sampled(stored())):
            raise InputError(
                f"{folder.path} holds the answers of another model. Choose another --out."
            )
        if not run.has_earlier_edits:
            folder.write_results(map(Result.to_json, attacks(Progress(folder))), append=True)
        done = _judged(run, stored, about, own, baseline)
        folder.finish(done.summary, attack_page(done.summary, done.verdict, stored))
    return done


def _judged(
    run: Run, results: Results, about: dict[str, Any], own: Check, baseline: Baseline | None
) -> Audited:
    model, examples = run.model, run.examples
    fewest = 1 if run.has_earlier_edits else 2  # stored figures stay as they were
    recipes = summarise(results(), run.recipes, model.class_names, fewest)
    if not any(map(attacked, recipes.values())):
        for failed in (r for r in results() if r.status == "error" and r.prediction is not None):
            raise InputError(f"Errors kept every text from being attacked. {failed.reason}")
    summary = {
        "format_version": FORMAT_VERSION,
        **about,
        "classes": model.class_names,
        "rows": run.rows,
        "has_labels": examples.has_labels,
        "seed": run.settings.seed,
        "precision": run.precision,
        "recipes": recipes,
        **breakdown(results(), recipes, model.class_names, examples.groups),
    }
    covered = {"rows": coverage(run, results())}
    if baseline:
        summary["baseline"], covered["rows of the baseline"] = baseline.compared_with(results())
    first = next(iter(recipes))
    pairs = sorted(
        (r.label, r.prediction)
        for r in results()
        if r.recipe == first and r.label is not None and r.prediction is not None
    )
    labels = [label for label, _ in pairs] if examples.has_labels else None
    has_flips = any(each["flipped"] for each in recipes.values())
    # Weights that we hold cannot change under us, but a service's can.
    again = checks.answers_the_same(model, run.sampled(results()) if model.digest else results())
    answers = [answer for _, answer in pairs]
    skill = checks.tells_classes_apart(model, labels, answers, has_flips) if pairs else []
    settings = {**vars(run.settings), "recipes": list(recipes), "transfer_to": about["transfer_to"]}
    verdict = decide(
        *evidence(summary | examples.settings, run.settings.fail_under, run.has_earlier_edits),
        covered,
        [own, again, *skill],
        provenance(
            Source(name=about["model"], digest=model.digest),
            {"data": examples.source(run.digest)},
            settings | examples.settings | about.get("deployment", {}),
        ),
    )
    return Audited(summary | verdict.to_json(), verdict, results)


def _name(model: Any) -> str:
    inner = model[0] if isinstance(model, tuple) else getattr(model, "model", model)
    name = getattr(inner, "name_or_path", None) or type(model).__name__
    return str(model if isinstance(model, str | Path) else name)
