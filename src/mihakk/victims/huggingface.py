"""A Hugging Face classifier, whose deployed answer is that of its `pipeline`."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import transformers

from mihakk.arabic.words import Span
from mihakk.errors import InputError, blamed_on_model
from mihakk.runs.provenance import digest_of
from mihakk.victims.decisions import Label, Matrix
from mihakk.victims.deployment import Deployment
from mihakk.victims.fingerprint import digest_of_model
from mihakk.victims.onnx_model import OnnxModel
from mihakk.victims.pretrained import IS_BEFORE_5, check_is_readable, load_classifier, quietly
from mihakk.victims.scores import MULTI_LABEL
from mihakk.victims.thresholds import ThresholdReader
from mihakk.victims.transformer import Transformer, visible_span, window_of
from mihakk.victims.victim import Victim

_USUAL_HYPOTHESIS = "This example is {}."  # the zero-shot pipeline's


def transformer_victim(model: Any, bf16: bool, batch_size: int | None, use: Deployment) -> Victim:
    """From a name, a folder, `(model, tokenizer)` or a pipeline."""
    if isinstance(model, tuple) or not type(model).__module__.startswith("transformers."):
        parts = model if isinstance(model, tuple) else load_classifier(str(model), onnx=True)
        if use.classes and not use.pairs and _entailment(parts[0].config) is not None:
            return ZeroShotVictim(parts[0], parts[1], bf16, batch_size, use, _USUAL_HYPOTHESIS)
        return TransformerVictim(parts[0], parts[1], bf16, batch_size, use)
    before, after = (getattr(model, f"_{when}process_params", {}) for when in ("pre", "post"))
    if type(model).__name__ == "ZeroShotClassificationPipeline":
        use = replace(
            use,
            classes=use.classes or before.get("candidate_labels"),
            multi_label=use.multi_label or bool(after.get("multi_label")),
        )
        hypothesis = before.get("hypothesis_template", _USUAL_HYPOTHESIS)
        return ZeroShotVictim(model.model, model.tokenizer, bf16, batch_size, use, hypothesis)
    if type(model).__name__ != "TextClassificationPipeline":
        raise InputError(
            f"A {type(model).__name__} is neither a text-classification pipeline nor a (model, "
            "tokenizer). Give one, or a function from a list of texts to a score for each class."
        )
    applied = after.get("function_to_apply")
    if applied and applied.value == "sigmoid" and model.model.config.num_labels > 1:
        use = replace(use, multi_label=True)
    tokenizer = copy.copy(model.tokenizer)
    tokenizer.model_max_length = before.get("max_length") or tokenizer.model_max_length
    is_raw = bool(applied and applied.value == "none")
    return TransformerVictim(model.model, tokenizer, bf16, batch_size, use, model, is_raw)


def require_one_class(config: Any) -> None:
    """For TextAttack's own goal and for hardening, which know only the highest score."""
    if _is_multi_label(config):
        raise InputError(MULTI_LABEL)
    _require_threshold(config, None)


def _is_multi_label(config: Any) -> bool:
    return bool(config.problem_type == "multi_label_classification" and config.num_labels > 1)


def _require_threshold(config: Any, threshold: object) -> None:
    if config.problem_type == "regression" and threshold is None:
        raise InputError(
            "This is a regression model, so it is unclear where its answer changes. "
            "Audit it with mihakk attack --threshold."
        )


def _entailment(config: Any) -> int | None:
    named = (n for n, name in config.id2label.items() if str(name).lower().startswith("entail"))
    return next(named, None)


class TransformerVictim(Victim):
    def __init__(
        self,
        model: Any,
        tokenizer: Any,
        bf16: bool = False,
        batch_size: int | None = None,
        use: Deployment | None = None,
        pipeline: Any = None,
        is_raw: bool = False,
    ) -> None:
        config, use = model.config, use or Deployment()
        check_is_readable(config.model_type, config.transformers_version)
        _require_threshold(config, use.threshold)
        names = [str(config.id2label[index]) for index in range(config.num_labels)]
        is_regression = config.problem_type == "regression"
        bf16 = bf16 and not isinstance(model, OnnxModel)
        super().__init__(
            class_names=use.names_for(names if len(names) > 1 else None),
            round_size=768 if model.device.type == "cpu" else 8192,
            is_approximate=bf16,
            is_multi_label=use.multi_label
            or _is_multi_label(config)
            or (is_regression and len(names) > 1),
            takes_pairs=use.pairs,
        )
        self.transformer = Transformer(model.eval(), tokenizer, bf16, batch_size)
        self._pipeline = pipeline
        self._read = ThresholdReader(
            self, self._logits, use.threshold, True, is_raw or is_regression
        )

    @blamed_on_model()
    def probabilities(self, texts: Sequence[str], exact: bool) -> Matrix:
        inputs = self.inputs(texts)
        return self._read(self._logits(inputs, exact), inputs)

    @quietly()
    def own_answers(self, texts: Sequence[str]) -> list[Label]:
        inputs = self.inputs(texts)
        return self.answers(self._read(self._own_logits(inputs), inputs))

    def digest(self) -> str:
        return digest_of_model(self.transformer.model, self.transformer.tokenizer)

    @contextmanager
    def asked_again(self, once_a_run: bool = False) -> Iterator[None]:
        self.transformer.forget()
        yield

    def visible(self, text: str) -> Span:
        if self.takes_pairs:
            return super().visible(text)
        return visible_span(self.transformer.model, self.transformer.tokenizer, text)

    def _logits(self, inputs: Sequence[Any], exact: bool = True) -> Matrix:
        return self.transformer.logits(inputs, exact).numpy()

    def _own_logits(self, inputs: Sequence[Any]) -> Matrix:
        """One text at a time, and by the model's pipeline if it can have one."""
        model, tokenizer = self.transformer.model, self.transformer.tokenizer
        cut = {"truncation": True, "max_length": window_of(model, tokenizer)}
        if isinstance(model, OnnxModel):
            alone = (tokenizer([each], return_tensors="pt", **cut) for each in inputs)
            return np.vstack([model(**encoded).logits for encoded in alone])
        pipeline = self._pipeline or transformers.TextClassificationPipeline(
            model=model,
            tokenizer=tokenizer,
            device=model.device,
            **({"framework": "pt"} if IS_BEFORE_5 else {}),
        )
        given = [
            each if isinstance(each, str) else {"text": each[0], "text_pair": each[1]}
            for each in inputs
        ]
        rows = pipeline(given, top_k=None, function_to_apply="none", batch_size=1, **cut)
        names = [model.config.id2label[index] for index in range(model.config.num_labels)]
        by_name = ({entry["label"]: entry["score"] for entry in row} for row in rows)
        return np.array([[row[name] for name in names] for row in by_name])


class ZeroShotVictim(TransformerVictim):
    """An entailment model, asked whether each class's hypothesis follows from the text."""

    def __init__(
        self,
        model: Any,
        tokenizer: Any,
        bf16: bool,
        batch_size: int | None,
        use: Deployment,
        hypothesis: str,
    ) -> None:
        if not use.classes or use.pairs:
            raise InputError(
                "A ZeroShot pipeline needs single texts, and --classes to choose from."
            )
        super().__init__(model, tokenizer, bf16, batch_size, replace(use, classes=None))
        self.class_names = use.classes
        self._hypotheses = [hypothesis.format(name) for name in use.classes]
        self._entails = -1 if (found := _entailment(model.config)) is None else found

    def digest(self) -> str:
        return digest_of([super().digest(), repr(self._hypotheses)])

    def _logits(self, inputs: Sequence[Any], exact: bool = True) -> Matrix:
        return self._by_class(super()._logits(self._pairs(inputs), exact))

    def _own_logits(self, inputs: Sequence[Any]) -> Matrix:
        return self._by_class(super()._own_logits(self._pairs(inputs)))

    def _pairs(self, texts: Sequence[str]) -> list[tuple[str, str]]:
        return [(text, hypothesis) for text in texts for hypothesis in self._hypotheses]

    def _by_class(self, logits: Matrix) -> Matrix:
        against = logits[:, -1 if self._entails == 0 else 0] * self.is_multi_label
        return (logits[:, self._entails] - against).reshape(-1, len(self._hypotheses))
