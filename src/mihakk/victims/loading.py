"""From whatever names or holds a model to a victim."""

from pathlib import Path
from typing import Any

from mihakk.errors import InputError, blamed_on_model
from mihakk.user_code import load_python_object, names_python_object
from mihakk.victims.deployment import Deployment
from mihakk.victims.estimator import METHODS, EstimatorVictim
from mihakk.victims.function import FunctionVictim
from mihakk.victims.victim import Victim

PRECISIONS = ("full", "bf16")


@blamed_on_model("as it was loaded")
def load_victim(
    model: Any,
    precision: str = "full",
    batch_size: int | None = None,
    use: Deployment | None = None,
) -> Victim:
    """Kinds are imported late, as torch would cost a scikit-learn model seconds and memory."""
    use = use or Deployment()
    if precision not in PRECISIONS:
        raise InputError(f"precision must be 'full' or 'bf16', not {precision!r}.")
    if use.prompt:
        use.prompt.require_places(use.pairs)
    if isinstance(model, str) and "://" in model:
        from mihakk.victims.endpoint import EndpointVictim

        return EndpointVictim(model, use, batch_size)
    if use.endpoint_model:
        raise InputError("--endpoint-model is for a --model that is a URL.")
    if isinstance(model, str | Path) and names_python_object(str(model)):
        model = load_python_object(str(model))
    if isinstance(model, Victim):
        return model
    if type(model).__name__ == "HuggingFaceModelWrapper":
        model = model.model, model.tokenizer
    if use.prompt:
        from mihakk.victims.language_model import LanguageModelVictim

        return LanguageModelVictim(model, use, batch_size)
    if not (isinstance(model, str | Path | tuple) or _is_from_transformers(model)):
        return _python_victim(model, batch_size, use)
    from mihakk.victims.huggingface import transformer_victim

    return transformer_victim(model, precision == "bf16", batch_size, use)


def _is_from_transformers(model: Any) -> bool:
    return type(model).__module__.startswith("transformers.")


def _python_victim(model: Any, batch_size: int | None, use: Deployment) -> Victim:
    """A scoring method stands for its estimator, whose `predict` is what gets deployed."""
    owner = getattr(model, "__self__", model)
    for method in METHODS:
        scores = getattr(owner, method, None)
        is_plain = method == "predict" and (callable(owner) or not hasattr(owner, "classes_"))
        if scores and (owner is model or scores == model) and not (is_plain and callable(model)):
            if hasattr(owner, "predict") and not is_plain:
                return EstimatorVictim(owner, method, batch_size, use)
            return FunctionVictim(scores, batch_size, use)
    if not callable(model):
        raise InputError(
            f"Cannot use {model!r:.40} as a model. Give a function from a list of texts to "
            "scores, a scikit-learn pipeline, or a Hugging Face name, folder or (model, tokenizer)."
        )
    return FunctionVictim(model, batch_size, use)
