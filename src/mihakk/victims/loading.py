"""From whatever names or holds a model to a victim."""

from pathlib import Path
from typing import Any

from mihakk.errors import InputError
from mihakk.user_code import load_python_object, names_python_object
from mihakk.victims.function import FunctionVictim
from mihakk.victims.victim import Victim

PRECISIONS = ("full", "bf16")


def load_victim(model: Any, precision: str = "full", batch_size: int | None = None) -> Victim:
    if precision not in PRECISIONS:
        raise InputError(f"precision must be 'full' or 'bf16', not {precision!r}.")
    if isinstance(model, str | Path) and names_python_object(str(model)):
        model = load_python_object(str(model))
    if isinstance(model, Victim):
        return model
    if type(model).__name__ in ("TextClassificationPipeline", "HuggingFaceModelWrapper"):
        model = model.model, model.tokenizer
    if not isinstance(model, str | Path | tuple):
        return FunctionVictim(model, batch_size)

    # Imported late, as torch would cost a scikit-learn model seconds and hundreds of megabytes.
    from mihakk.victims.huggingface import TransformerVictim, load_classifier

    classifier, tokenizer = model if isinstance(model, tuple) else load_classifier(str(model))
    return TransformerVictim(classifier, tokenizer, precision == "bf16", batch_size)
