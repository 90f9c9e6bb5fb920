"""`mihakk.audit`, and what `mihakk attack` shares with it."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tqdm import tqdm

from mihakk.attack.defaults import DEFAULT_RECIPES, DEFAULT_SEED
from mihakk.attack.recipes import Recipe
from mihakk.attack.results import Result
from mihakk.auditing.examples import check_counts, examples_of
from mihakk.auditing.folder import FORMAT_VERSION, AuditFolder
from mihakk.auditing.run import Run, Settings
from mihakk.auditing.summary import summarise
from mihakk.report.attack import write_attack_report
from mihakk.runs.files import write_json
from mihakk.runs.progress import bar_settings
from mihakk.victims.loading import load_victim


@dataclass(frozen=True)
class Audit:
    """`results` are the lines of results.jsonl by row and recipe, and `summary` is summary.json."""

    results: list[dict[str, Any]]
    summary: dict[str, Any]

    def __repr__(self) -> str:
        return f"<Audit of {self.summary['rows']} texts under {', '.join(self.summary['recipes'])}>"


def audit(
    model: Any,
    texts: Iterable[str],
    labels: Iterable[object] | None = None,
    recipes: str | Iterable[str | Recipe] | None = None,
    *,
    max_edits: int | None = None,
    query_budget: int | None = None,
    seed: int = DEFAULT_SEED,
    label_map: Mapping[Any, Any] | None = None,
    truncate_words: int | None = None,
    precision: str = "full",
    batch_size: int | None = None,
    transfer_to: Any = None,
    out: str | Path | None = None,
    progress: bool = False,
) -> Audit:
    """Attack `texts` with each recipe. The options are those of `mihakk attack`.

    `model` is a Hugging Face name, folder, pipeline or `(model, tokenizer)`, a scikit-learn
    pipeline, or any function from a list of texts to scores. With no `labels`, the model's own
    answers are attacked. With `out`, the result files are written there, and a rerun resumes.
    """
    check_counts(max_edits=max_edits, query_budget=query_budget, batch_size=batch_size)
    examples = examples_of(texts, labels, label_map, truncate_words)
    names = [recipes] if isinstance(recipes, str) else list(recipes or DEFAULT_RECIPES)
    run = Run(
        load_victim(model, precision, batch_size),
        examples,
        Settings(names, max_edits, query_budget, seed),
        None if transfer_to is None else load_victim(transfer_to, batch_size=batch_size),
    )
    about = {"model": str(model) if isinstance(model, str | Path) else type(model).__name__}
    if out is None:
        results = list(_with_progress(run.results(), run, 0, progress))
        summary = _summary(run, results, about)
    else:
        summary = run_into(Path(out), run, about, progress)
        results = list(AuditFolder(Path(out)).results())
    order = list(run.recipes)
    results.sort(key=lambda result: (result.row, order.index(result.recipe)))
    return Audit([result.to_json() for result in results], summary)


def run_into(path: Path, run: Run, about: dict[str, Any], progress: bool) -> dict[str, Any]:
    """Finish `run` in the folder, and write its summary and report."""
    folder = AuditFolder(path)
    identity = {
        "recipes": run.recipes,
        "seed": run.settings.seed,
        "query_budget": run.settings.query_budget,
        "precision": _precision(run),
        "texts_and_labels": run.digest,
        "model_answers": run.model.first_answers,
        "transfer_model_answers": run.second.first_answers if run.second else None,
    }
    with folder.claimed_by(identity):
        folder.append(_with_progress(run.results(folder.is_done), run, folder.kept, progress))
        summary = _summary(run, folder.results(), about)
        write_json(path / "summary.json", summary)
        write_attack_report(path / "report.html", summary, folder.results())
    return summary


def _summary(run: Run, results: Iterable[Result], about: dict[str, Any]) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        **about,
        "classes": run.model.class_names,
        "rows": run.rows,
        "has_labels": run.examples.has_labels,
        "seed": run.settings.seed,
        "precision": _precision(run),
        "recipes": summarise(results, run.recipes, len(run.model.class_names)),
    }


def _precision(run: Run) -> str:
    return "bf16" if run.model.engine.victim.is_approximate else "full"


def _with_progress(results: Iterator[Result], run: Run, done: int, shown: bool) -> Iterable[Result]:
    bar: Iterable[Result] = tqdm(
        results,
        desc="attacking",
        unit="attack",
        total=run.rows * len(run.recipes),
        initial=done,
        **bar_settings(shown),
    )
    return bar
