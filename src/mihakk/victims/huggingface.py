"""Loading a Hugging Face classifier without running any code of its own."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForSequenceClassification, AutoTokenizer

from mihakk.arabic.words import Span
from mihakk.errors import InputError
from mihakk.victims.scores import Matrix, ScoreReader
from mihakk.victims.transformer import Transformer, visible_span
from mihakk.victims.victim import Victim

_SIGNS_OF_CODE = ("trust_remote_code", "weights_only", "pytorch checkpoint file")


def load_classifier(name: str) -> tuple[Any, Any]:
    """The model, on a GPU if there is one, and its tokenizer."""
    if Path(name).is_file():
        raise InputError(
            f"{name} is a file, and loading a saved model object would run its code. Name a "
            "Hugging Face folder, or load it in a script of your own and give file.py:name."
        )
    try:
        config = AutoConfig.from_pretrained(name, trust_remote_code=False)
        config._attn_implementation = None  # a config may name a kernel to download and run
        model, report = AutoModelForSequenceClassification.from_pretrained(
            name,
            config=config,
            trust_remote_code=False,
            weights_only=True,
            dtype=torch.float32,
            output_loading_info=True,
        )
        # Unless told otherwise, transformers warns of a Mistral bug in any large saved tokenizer.
        quiet = {} if "stral" in config.model_type else {"fix_mistral_regex": False}
        tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False, **quiet)
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        if any(sign in str(error) for sign in _SIGNS_OF_CODE):
            cause = "it needs code of its own, or is damaged. If you trust it, use file.py:name."
        raise InputError(f"Cannot load {name} as a Hugging Face name or folder: {cause}") from error
    if report["missing_keys"]:
        raise InputError(
            f"{name} is not a trained classifier: it has no weights for "
            f"{', '.join(report['missing_keys'][:3])}, so its answers would be random."
        )
    return model.to(torch.accelerator.current_accelerator(True) or "cpu"), tokenizer


class TransformerVictim(Victim):
    def __init__(
        self, model: Any, tokenizer: Any, bf16: bool = False, batch_size: int | None = None
    ) -> None:
        config = model.config
        if config.problem_type in ("regression", "multi_label_classification"):
            raise InputError(
                f"This is a {config.problem_type} model, and an audit needs one label a text. "
                "Wrap it in a function that returns one score a class."
            )
        names = [str(config.id2label[index]) for index in range(config.num_labels)]
        super().__init__(
            class_names=names if len(names) > 1 else None,
            round_size=768 if model.device.type == "cpu" else 8192,
            is_approximate=bf16,
        )
        self.transformer = Transformer(model.eval(), tokenizer, bf16, batch_size)
        self._read = ScoreReader(gives_logits=True)

    def probabilities(self, texts: Sequence[str], exact: bool) -> Matrix:
        return self._read(self.transformer.logits(texts, exact), len(texts))

    def visible(self, text: str) -> Span:
        return visible_span(self.transformer.model, self.transformer.tokenizer, text)
