"""The verdict of every job. A job says what its evidence shows, and `decide` what that earns."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal, Self

from mihakk.errors import one_line
from mihakk.runs.provenance import Provenance

Outcome = Literal["passed", "failed", "inconclusive"]


@dataclass(frozen=True)
class Gap:
    """Things that were not judged.

    They were `missed`, which bars a pass; left out as the user had `chosen`; or `out of scope`,
    as a header is, for they hold nothing to judge. `reason` follows "12 of 300 rows:".
    """

    count: int
    reason: str
    kind: Literal["missed", "chosen", "out of scope"] = "missed"
    remedy: str = ""


@dataclass(frozen=True)
class Coverage:
    total: int
    judged: int
    not_judged: Sequence[Gap] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "not_judged", [gap for gap in self.not_judged if gap.count])
        if self.judged + sum(gap.count for gap in self.not_judged) != self.total:
            raise RuntimeError(f"Some of the input is unaccounted for: {self}")


@dataclass(frozen=True)
class Check:
    """A test of the test. `holds` is None where it does not apply, and `detail` is a sentence."""

    name: str
    holds: bool | None
    detail: str
    remedy: str = ""


@dataclass(frozen=True)
class Verdict:
    """`coverage` goes by what is counted, such as "rows"."""

    outcome: Outcome
    sentence: str
    next_steps: list[str]
    coverage: dict[str, Coverage]
    checks: list[Check]
    provenance: Provenance

    @property
    def not_covered(self) -> list[str]:
        return [
            _worded(unit, self.coverage[unit], gap) + "."
            for unit in self.coverage
            for gap in self.coverage[unit].not_judged
        ]

    def to_json(self) -> dict[str, Any]:
        """Its part of summary.json."""
        parts = asdict(self)
        return {"outcome": parts.pop("outcome"), "verdict": parts.pop("sentence"), **parts}

    @classmethod
    def from_json(cls, summary: Mapping[str, Any]) -> Self:
        coverage = {
            unit: Coverage(part["total"], part["judged"], [Gap(**g) for g in part["not_judged"]])
            for unit, part in summary["coverage"].items()
        }
        checks = [Check(**check) for check in summary["checks"]]
        words = summary["outcome"], summary["verdict"], summary["next_steps"]
        return cls(*words, coverage, checks, summary["provenance"])


@dataclass(frozen=True, repr=False)
class Finished:
    """What a job's Python call returns: summary.json, and the lines of results.jsonl."""

    summary: dict[str, Any]
    results: list[dict[str, Any]]

    @property
    def verdict(self) -> Verdict:
        return Verdict.from_json(self.summary)

    @property
    def outcome(self) -> Outcome:
        return self.verdict.outcome

    def __repr__(self) -> str:
        return f"<{self.verdict.sentence}>"


def decide(
    evidence: Outcome,
    statement: str,
    advice: Sequence[str],
    coverage: Mapping[str, Coverage],
    checks: Sequence[Check],
    provenance: Provenance,
) -> Verdict:
    """`evidence` is the outcome on what was judged, and `statement` and `advice` go with it.

    A broken check voids any evidence. A finding stands whatever was missed, but a pass does not.
    """
    checks = [replace(check, detail=one_line(check.detail)) for check in checks]
    gaps = [(_worded(unit, c, gap), gap) for unit, c in coverage.items() for gap in c.not_judged]
    missed = [(words, gap) for words, gap in gaps if gap.kind == "missed"]
    chosen = [words for words, gap in gaps if gap.kind == "chosen"]
    outcome, said = evidence, [statement]
    if broken := [check for check in checks if check.holds is not None and not check.holds]:
        outcome, said = "inconclusive", [check.detail for check in broken]
        advice = [check.remedy for check in broken]
    elif evidence == "passed" and (missed or not any(c.judged for c in coverage.values())):
        outcome = "inconclusive"
        said.insert(0, f"Not all was judged ({missed[0][0]})." if missed else "Nothing was judged.")
    if chosen:
        said.append(f"Left out by your options: {'; '.join(chosen)}.")
    sentence = one_line(f"{outcome.capitalize()}: {' '.join(said)}")
    remedies = [gap.remedy for _, gap in missed]
    steps = [*remedies, *advice] if evidence == "passed" else [*advice, *remedies]
    steps = list(dict.fromkeys(one_line(step) for step in steps if step))
    return Verdict(outcome, sentence, steps, dict(coverage), checks, provenance)


def _worded(unit: str, coverage: Coverage, gap: Gap) -> str:
    return one_line(f"{gap.count:,} of {coverage.total:,} {unit}: {gap.reason.rstrip('.')}")
