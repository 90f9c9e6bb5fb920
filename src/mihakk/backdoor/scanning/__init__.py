"""Search a model for a backdoor with no suspect at hand: is any label abnormally easy to force?"""

from collections.abc import Iterator
from itertools import chain, islice

import numpy as np
from torch import Tensor

from mihakk.backdoor.hosts import shuffled
from mihakk.backdoor.model import Model
from mihakk.backdoor.pixels import ImageArray
from mihakk.backdoor.sanity import checked_answers
from mihakk.backdoor.scanning.blocks import search_blocks
from mihakk.backdoor.scanning.clean import FEWEST_IMAGES, Clean, Search, Solution
from mihakk.backdoor.scanning.evidence import Examiner
from mihakk.backdoor.scanning.judge import Contest, Judge
from mihakk.backdoor.scanning.patches import search_patches
from mihakk.backdoor.scanning.pictures import search_pictures
from mihakk.backdoor.scanning.result import RecoveredTrigger, ScanResult
from mihakk.backdoor.scanning.scope import Scope
from mihakk.backdoor.scanning.screening import likeliest_first
from mihakk.backdoor.scanning.stripes import search_stripes
from mihakk.backdoor.scanning.warps import search_warps
from mihakk.errors import InputError

KINDS: dict[str, Search] = {
    "patch": search_patches,
    "block": search_blocks,
    "picture": search_pictures,
    "stripes": search_stripes,
    "warp": search_warps,
}
BY_SOURCE = "patch by source"


def scan(
    model: Model,
    images: ImageArray,
    y: Tensor,
    labels: list[int] | None,
    scope: Scope | None = None,
) -> ScanResult:
    clean, scope = rightly_answered(model, images, y), scope or Scope.whole(model, labels)
    searched = list(range(model.classes)) if labels is None else labels
    if len(searched) > scope.targets:
        searched = [label for label in likeliest_first(clean) if label in searched][: scope.targets]
    spare = [label for label in shuffled(model.classes).tolist() if label not in searched]
    targets = searched + spare[: scope.targets - len(searched)]
    sources = clean.sources(scope.sources)
    held, judge = list(contests(clean, targets, sources)), Judge.shipped()
    verdicts = judge.verdicts([contest for contest, _ in held])
    found: list[RecoveredTrigger] = []
    for (contest, solutions), grades in zip(held, verdicts, strict=True):
        found += _triggers(contest, solutions, judge.scores(contest), grades, images)
    sizes = np.full(model.classes, np.nan)
    sizes[targets] = [solution.size for solution in held[0][1]]
    candidates = sorted(
        (t for t in found if t.target in searched or t.suspect or t.doubtful),
        key=lambda t: (not t.suspect, not t.doubtful, -t.score),
    )
    covered = [0, 1] if model.classes == 2 else sorted(sources.tolist())
    return ScanResult(candidates, sizes, searched, covered)


def rightly_answered(model: Model, images: ImageArray, y: Tensor) -> Clean:
    rows = shuffled(len(y))
    rows = rows[checked_answers(model, images, y)[rows] == y[rows]]
    if len(rows) - y[rows].bincount(minlength=1).max() < 2 * FEWEST_IMAGES:
        raise InputError(
            f"The model gets only {len(rows)} of the clean images right, too few to search it "
            "with. Give a few hundred, of every class."
        )
    return Clean(model, images, rows, y[rows])


def contests(
    clean: Clean, targets: list[int], sources: Tensor
) -> Iterator[tuple[Contest, list[Solution]]]:
    """Every kind on all sources together, and then patches on each source alone."""
    examiner = Examiner(clean)

    def held(name: str, wanted: list[int], found: list[Solution]) -> tuple[Contest, list[Solution]]:
        measured = np.stack(list(map(examiner.examine, wanted, found, strict=True)))
        return Contest(name, wanted, measured), found

    for name, search in KINDS.items():
        yield held(name, targets, search(clean, targets))
    others = {source: [t for t in targets if t != source] for source in sources.tolist()}
    of_each = [source for source, wanted in others.items() for _ in wanted]
    found = iter(search_patches(clean, list(chain(*others.values())), of_each))
    for wanted in others.values():
        yield held(BY_SOURCE, wanted, list(islice(found, len(wanted))))


def _triggers(
    contest: Contest, found: list[Solution], scores: np.ndarray, grades: np.ndarray, x: ImageArray
) -> Iterator[RecoveredTrigger]:
    kind, sizes = contest.search.split()[0], [solution.size for solution in found]
    for row, (target, solution) in enumerate(zip(contest.targets, found, strict=True)):
        verdict = target, solution.source, kind, bool(grades[row] == 2), bool(grades[row] == 1)
        usual_size, success = np.median(np.delete(sizes, row)), contest.measured[row, -1]
        figures = float(scores[row]), solution.size, float(usual_size), float(success)
        yield RecoveredTrigger(*verdict, *figures, solution.stamp, x.pixels)
