"""A Hugging Face classifier, whose deployed answer is that of its `pipeline`."""

import copy
import json
from collections.abc import Iterator, Sequence
from typing import Any

import torch
import transformers

from mihakk.arabic.words import Span
from mihakk.errors import InputError, blamed_on_model
from mihakk.runs.provenance import digest_of
from mihakk.victims.pretrained import IS_BEFORE_5, check_is_readable, load_classifier, quietly
from mihakk.victims.scores import MULTI_LABEL, Matrix, ScoreReader
from mihakk.victims.transformer import Transformer, visible_span, window_of
from mihakk.victims.victim import Victim

# Settings that say where a model came from, or how it generates, and decide no answer.
_IDLE_SETTINGS = {"architectures", "dtype", "transformers_version", "use_cache"}


def transformer_victim(model: Any, bf16: bool, batch_size: int | None) -> Victim:
    """From a name, a folder, `(model, tokenizer)` or a pipeline."""
    if isinstance(model, tuple) or not type(model).__module__.startswith("transformers."):
        classifier, tokenizer = model if isinstance(model, tuple) else load_classifier(str(model))
        return TransformerVictim(classifier, tokenizer, bf16, batch_size)
    if type(model).__name__ != "TextClassificationPipeline":
        raise InputError(
            f"A {type(model).__name__} is neither a text-classification pipeline nor a (model, "
            "tokenizer). Give one, or a function from a list of texts to a score for each class."
        )
    applied = model._postprocess_params.get("function_to_apply")
    if applied and applied.value == "sigmoid" and model.model.config.num_labels > 1:
        raise InputError(MULTI_LABEL)
    tokenizer = copy.copy(model.tokenizer)
    tokenizer.model_max_length = (
        model._preprocess_params.get("max_length") or tokenizer.model_max_length
    )
    return TransformerVictim(model.model, tokenizer, bf16, batch_size, model)


def check_can_be_judged(config: Any) -> None:
    check_is_readable(config.model_type, config.transformers_version)
    if config.problem_type == "multi_label_classification" and config.num_labels > 1:
        raise InputError(MULTI_LABEL)
    if config.problem_type == "regression":
        raise InputError(
            "This is a regression model, and an audit needs one class a text. "
            "Give a function that returns two scores a text, such as [threshold, output]."
        )


class TransformerVictim(Victim):
    def __init__(
        self,
        model: Any,
        tokenizer: Any,
        bf16: bool = False,
        batch_size: int | None = None,
        pipeline: Any = None,
    ) -> None:
        config = model.config
        check_can_be_judged(config)
        names = [str(config.id2label[index]) for index in range(config.num_labels)]
        super().__init__(
            class_names=names if len(names) > 1 else None,
            round_size=768 if model.device.type == "cpu" else 8192,
            is_approximate=bf16,
        )
        self.transformer = Transformer(model.eval(), tokenizer, bf16, batch_size)
        self._pipeline = pipeline
        self._read = ScoreReader(self.transformer.logits, gives_logits=True)

    @blamed_on_model()
    def probabilities(self, texts: Sequence[str], exact: bool) -> Matrix:
        return self._read(self.transformer.logits(texts, exact), texts)

    @quietly()
    def own_answers(self, texts: Sequence[str]) -> list[int]:
        model, tokenizer = self.transformer.model, self.transformer.tokenizer
        pipeline = self._pipeline or transformers.TextClassificationPipeline(
            model=model,
            tokenizer=tokenizer,
            device=model.device,
            **({"framework": "pt"} if IS_BEFORE_5 else {}),
        )
        options = {"truncation": True, "max_length": window_of(model, tokenizer), "batch_size": 1}
        rows = pipeline(list(texts), top_k=1, function_to_apply="none", **options)
        if self.class_names is None:
            return [int(row[0]["score"] > 0) for row in rows]
        return [self.class_names.index(str(row[0]["label"])) for row in rows]

    def digest(self) -> str:
        return digest_of(_deciding_parts(self.transformer.model, self.transformer.tokenizer))

    def forget(self) -> None:
        self.transformer.forget()

    def visible(self, text: str) -> Span:
        return visible_span(self.transformer.model, self.transformer.tokenizer, text)


def _deciding_parts(model: Any, tokenizer: Any) -> Iterator[Any]:
    settings = json.loads(model.config.to_json_string())
    yield json.dumps({k: v for k, v in settings.items() if k not in _IDLE_SETTINGS}, sort_keys=True)
    yield f"{window_of(model, tokenizer)} {tokenizer.truncation_side}"
    if tokenizer.is_fast:
        # The first parts hold the last call's padding and truncation.
        yield tokenizer.backend_tokenizer.to_str().partition('"added_tokens"')[2]
    else:
        yield repr((sorted(tokenizer.get_vocab().items()), tokenizer.tokenize("Éa أَ ـة")))
    for name, weight in sorted(model.state_dict().items()):
        yield name
        yield weight.detach().cpu().contiguous().view(-1).view(torch.uint8).numpy()
