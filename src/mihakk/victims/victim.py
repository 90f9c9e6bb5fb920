"""What an audit may ask of a text model."""

from collections.abc import Sequence
from dataclasses import dataclass

from mihakk.arabic.words import Span
from mihakk.victims.scores import Matrix


@dataclass
class Victim:
    """`round_size` is how many texts are worth gathering before it is asked."""

    class_names: list[str] | None = None
    round_size: int = 512
    is_approximate: bool = False

    def probabilities(self, texts: Sequence[str], exact: bool) -> Matrix:
        """Each row is highest at the class that the deployed model would answer."""
        raise NotImplementedError

    def own_answers(self, texts: Sequence[str]) -> list[int] | None:
        """The classes as the model's users get them, if that is another way than ours."""
        return None

    def digest(self) -> str | None:
        """Of all that decides its answers, if that can be read. The same in every process."""
        return None

    def forget(self) -> None:
        """Drop remembered answers, so that the next ones come from the model."""

    def visible(self, text: str) -> Span:
        return 0, len(text)
