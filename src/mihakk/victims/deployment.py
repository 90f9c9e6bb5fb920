"""How a model is used, where its files or its scores do not say."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Self

from mihakk.data.labels import parse_label_map, plain_label, real_names
from mihakk.errors import InputError, one_line
from mihakk.victims.prompt import Prompt

type Threshold = float | dict[str, float]


@dataclass(frozen=True)
class Deployment:
    threshold: Threshold | None = None
    multi_label: bool = False
    classes: list[str] | None = None
    prompt: Prompt | None = None
    endpoint_model: str | None = None
    pairs: bool = False

    @classmethod
    def of(
        cls,
        threshold: Any = None,
        multi_label: bool = False,
        classes: str | Sequence[object] | None = None,
        prompt: Any = None,
        endpoint_model: str | None = None,
    ) -> Self:
        """From the options as users give them."""
        names = None if classes is None else _class_names(classes)
        if prompt is not None and (multi_label or not names):
            raise InputError("--prompt needs --classes, and gives one of them to each text.")
        text = None if prompt is None else Prompt.read(prompt)
        return cls(_threshold(threshold), bool(multi_label), names, text, endpoint_model)

    def names_for(self, own: list[str] | None) -> list[str] | None:
        """--classes may name a model's classes, but not rename or reorder those that have names."""
        if not (self.classes and real_names(own)):
            return self.classes or own
        if set(map(plain_label, self.classes)) != set(map(plain_label, own or ())):
            listed = one_line(", ".join(own or ()))
            raise InputError(f"The model's classes are {listed}. Leave out --classes.")
        return own

    @property
    def for_another_model(self) -> Self:
        """What still holds of a classifier that flips are transferred to."""
        return replace(self, classes=None, prompt=None, endpoint_model=None)

    @property
    def settings(self) -> dict[str, Any]:
        """Those that were given."""
        given = {**vars(self), "prompt": self.prompt and self.prompt.digest}
        return {k: v for k, v in given.items() if v is not None and v is not False}


def _class_names(given: str | Sequence[object]) -> list[str]:
    parts = given.replace("،", ",").split(",") if isinstance(given, str) else given
    names = [str(name).strip() for name in parts]
    if len(names) < 2 or len(set(map(plain_label, names)) - {""}) < len(names):
        raise InputError(f"--classes takes two different names or more, not {given!r:.100}.")
    return names


def _threshold(given: Any) -> Threshold | None:
    if isinstance(given, str) and "=" in given:
        given = parse_label_map(given)
    if isinstance(given, Mapping) and given:
        return {str(name).strip(): _number(value) for name, value in given.items()}
    return None if given is None else _number(given)


def _number(given: Any) -> float:
    try:
        if isinstance(given, str | Real) and math.isfinite(value := float(given)):
            return value
    except ValueError:
        pass
    raise InputError(f"--threshold reads like 0.3 or toxic=0.3,spam=0.7, not {given!r:.100}.")
