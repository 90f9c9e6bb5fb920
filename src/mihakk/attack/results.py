"""What an attack on one text came to: a line of results.jsonl."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, NamedTuple, Self, get_args

from mihakk.arabic.edit import Edit, apply_edits
from mihakk.arabic.orthography import other_words
from mihakk.victims.decisions import Label

Status = Literal["flipped", "held", "skipped", "untested", "error", "no_class"]
# Those that every summary counts.
STATUSES: tuple[Status, ...] = get_args(Status)[:-1]
_ONLY_IF_ANY = "draws", "other_words", "pair", "adversarial_pair"


class Example(NamedTuple):
    """With no `label`, the model's own answer is attacked. A `fault` makes the row an error."""

    row: int
    text: str
    label: Label | None = None
    fault: str | None = None


@dataclass(frozen=True)
class Result:
    row: int
    recipe: str
    text: str
    label: Label | None
    status: Status
    prediction: Label | None = None
    adversarial: str | None = None
    adversarial_prediction: Label | None = None
    edits: list[Edit] = field(default_factory=list)
    queries: int = 0
    reason: str | None = None
    transfer_prediction: Label | None = None
    transfer_adversarial_prediction: Label | None = None
    draws: list[Label] = field(default_factory=list)
    other_words: list[str] = field(default_factory=list)
    pair: list[str] = field(default_factory=list)
    adversarial_pair: list[str] = field(default_factory=list)

    @property
    def was_right(self) -> bool:
        return self.label is not None and self.prediction == self.label

    @property
    def tries(self) -> int:
        return len(self.draws) or 1

    @property
    def standing(self) -> int:
        """In how many of its tries the answer is right."""
        return (
            sum(a == self.label for a in self.draws) if self.draws else int(self.status == "held")
        )

    def after(self, edits: Sequence[Edit], prediction: Label, doubt: str | None = None) -> Self:
        """A flip stands whatever the doubt. Without one, a doubt leaves the text untested."""
        is_flipped = prediction != self.label
        return replace(
            self,
            status="flipped" if is_flipped else "untested" if doubt else "held",
            reason=None if is_flipped else doubt,
            adversarial=apply_edits(self.text, edits),
            adversarial_prediction=prediction,
            edits=sorted(edits),
            other_words=other_words(self.text, edits) if is_flipped else [],
        )

    def to_json(self) -> dict[str, Any]:
        line = {k: _listed(v) for k, v in vars(self).items() if v or k not in _ONLY_IF_ANY}
        line |= {"draws": list(map(_listed, self.draws))} if self.draws else {}
        return line | {"edits": [edit._asdict() for edit in self.edits]}

    @classmethod
    def from_json(cls, line: dict[str, Any]) -> Self:
        known = {item.name: line[item.name] for item in fields(cls) if item.name in line}
        known |= {k: _tupled(v) for k, v in known.items() if k.endswith(("label", "prediction"))}
        known["draws"] = list(map(_tupled, line.get("draws", ())))
        return cls(**{**known, "edits": [Edit(**edit) for edit in line["edits"]]})


def _listed(value: Any) -> Any:
    return list(value) if isinstance(value, tuple) else value


def _tupled(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value
