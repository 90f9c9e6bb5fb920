"""What every kind of ART classifier is set up with."""

from typing import Any

import numpy as np

_NAMES = ("channels_first", "clip_values", "preprocessing")
_DEFENCES = ("preprocessing_defences", "postprocessing_defences")


def shared_settings(classifier: Any) -> dict[str, Any]:
    return {name: getattr(classifier, name) for name in _NAMES + _DEFENCES}


def preprocessing_steps(classifier: Any) -> list[Any]:
    """Trigger removal is left out: it calls a detector, and would hide what that looks for."""
    steps = classifier.preprocessing_operations
    return [
        step
        for step in steps
        if step.apply_predict and not hasattr(step, "removes_triggers") and not _is_idle(step)
    ]


def _is_idle(step: Any) -> bool:
    """ART standardises by 0 and 1 unless told otherwise, which takes time and changes nothing."""
    is_standardisation = type(step).__name__.startswith("StandardisationMeanStd")
    return is_standardisation and not np.any(step.mean) and bool(np.all(step.std == 1))


def twin(original: Any, plain_copy: Any = None) -> Any:
    """Keeps what a subclass adds, such as randomised smoothing, around the copy's network."""
    # copy.copy would go through ART's __getstate__, which writes the model to disk.
    made = object.__new__(type(original))
    vars(made).update(vars(original) | vars(plain_copy or original))
    return made
