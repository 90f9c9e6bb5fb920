"""From whatever names or holds a model to a victim."""

from pathlib import Path
from typing import Any

from mihakk.errors import InputError, blamed_on_model
from mihakk.user_code import load_python_object, names_python_object
from mihakk.victims.estimator import SCORING_METHODS, EstimatorVictim
from mihakk.victims.function import FunctionVictim
from mihakk.victims.victim import Victim

PRECISIONS = ("full", "bf16")


@blamed_on_model("as it was loaded")
def load_victim(model: Any, precision: str = "full", batch_size: int | None = None) -> Victim:
    if precision not in PRECISIONS:
        raise InputError(f"precision must be 'full' or 'bf16', not {precision!r}.")
    if isinstance(model, str | Path) and names_python_object(str(model)):
        model = load_python_object(str(model))
    if isinstance(model, Victim):
        return model
    if type(model).__name__ == "HuggingFaceModelWrapper":
        model = model.model, model.tokenizer
    if not (isinstance(model, str | Path | tuple) or _is_from_transformers(model)):
        return _python_victim(model, batch_size)

    # Imported late, as torch would cost a scikit-learn model seconds and hundreds of megabytes.
    from mihakk.victims.huggingface import transformer_victim

    return transformer_victim(model, precision == "bf16", batch_size)


def _is_from_transformers(model: Any) -> bool:
    return type(model).__module__.startswith("transformers.")


def _python_victim(model: Any, batch_size: int | None) -> Victim:
    """A scoring method stands for its estimator, whose `predict` is what gets deployed."""
    owner = getattr(model, "__self__", model)
    for method in SCORING_METHODS:
        scores = getattr(owner, method, None)
        if scores and (owner is model or scores == model):
            if hasattr(owner, "predict"):
                return EstimatorVictim(owner, method, batch_size)
            return FunctionVictim(scores, batch_size)
    if not callable(model):
        raise InputError(
            f"Cannot use {model!r:.40} as a model. Give a function from a list of texts to "
            "scores, a scikit-learn pipeline, or a Hugging Face name, folder or (model, tokenizer)."
        )
    return FunctionVictim(model, batch_size)
