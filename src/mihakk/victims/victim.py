"""What an audit may ask of a text model."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from mihakk.arabic.words import Span
from mihakk.data.pairs import TextInput, halves
from mihakk.victims.decisions import Label, Matrix, labels_given


@dataclass
class Victim:
    """`round_size` is how many texts are worth gathering before it is asked.

    One that `may_give_no_class` has a last column for that, after its classes'.
    """

    class_names: list[str] | None = None
    round_size: int = 512
    is_approximate: bool = False
    is_multi_label: bool = False
    takes_pairs: bool = False
    has_scores: bool = True
    may_give_no_class: bool = False
    is_remote: bool = False

    def probabilities(self, texts: Sequence[str], exact: bool) -> Matrix:
        """Each row is highest at the deployed model's class, or over a half at its labels."""
        raise NotImplementedError

    def answers(self, rows: Matrix) -> list[Label]:
        if self.is_multi_label:
            return list(map(labels_given, rows))
        return list(rows.argmax(1).tolist())

    def is_no_class(self, answer: Label | None) -> bool:
        return self.may_give_no_class and answer == len(self.class_names or ())

    def inputs(self, texts: Sequence[str]) -> list[TextInput]:
        return list(map(halves, texts) if self.takes_pairs else texts)

    def settled(self, first: list[str], spread: Callable[[], list[str]]) -> Victim:
        """As its first answers show it to be. Texts `spread` over the data show rarer ones."""
        return self

    def own_answers(self, texts: Sequence[str]) -> list[Label] | None:
        """The answers as the model's users get them, if that is another way than ours."""
        return None

    def digest(self) -> str | None:
        """Of all that decides its answers, if that can be read. The same in every process."""
        return None

    @contextmanager
    def keeping_answers(self, folder: Path | None) -> Iterator[None]:
        """For a model whose answers are paid for."""
        yield

    @contextmanager
    def asked_again(self, once_a_run: bool = False) -> Iterator[None]:
        """Answers come from the model, and not from memory.

        Those asked `once_a_run` need not be asked again when a finished run is opened.
        """
        yield

    def visible(self, text: str) -> Span:
        return 0, len(text)
