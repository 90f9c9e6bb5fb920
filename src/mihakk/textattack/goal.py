"""The goal function of our recipes."""

from typing import Any

import torch
from textattack.goal_functions import UntargetedClassification
from textattack.models.wrappers import HuggingFaceModelWrapper
from textattack.shared import AttackedText
from transformers import PreTrainedModel

from mihakk.victims.huggingface import require_one_class
from mihakk.victims.pretrained import check_is_readable
from mihakk.victims.scores import ScoreReader
from mihakk.victims.transformer import Transformer


def truncates_like_stock(wrapper: Any) -> bool:
    return (
        type(wrapper).__call__ is HuggingFaceModelWrapper.__call__
        and isinstance(wrapper.model, PreTrainedModel)
        and not wrapper.model.can_generate()
    )


def is_stock_classifier(wrapper: Any) -> bool:
    """A subclass may prepare its texts in its own way, so it is always called as it is."""
    return type(wrapper) is HuggingFaceModelWrapper and truncates_like_stock(wrapper)


class AnyOtherLabel(UntargetedClassification):
    """`UntargetedClassification` with dynamic padding, and no softmax of rounded probabilities."""

    def __init__(self, model_wrapper: Any) -> None:
        # TextAttack warns about any goal function that is not in its own table.
        self.__dict__.update(vars(UntargetedClassification(model_wrapper)))
        self._transformer: Transformer | None = None
        if isinstance(getattr(model_wrapper, "model", None), PreTrainedModel):
            config = model_wrapper.model.config
            check_is_readable(config.model_type, config.transformers_version)
        if is_stock_classifier(model_wrapper):
            require_one_class(config)
            self._transformer = Transformer(model_wrapper.model, model_wrapper.tokenizer)
        scores = self._transformer.logits if self._transformer else model_wrapper
        self._read = ScoreReader(scores, gives_logits=bool(self._transformer))

    def _call_model_uncached(self, attacked_text_list: list[AttackedText]) -> Any:
        if not attacked_text_list or not self._transformer:
            return super()._call_model_uncached(attacked_text_list)
        self._transformer.forget()  # `train` changes the model between attacks
        self._transformer.batch_size = self.batch_size
        logits = self._transformer.logits([text.tokenizer_input for text in attacked_text_list])
        return self._process_model_outputs(attacked_text_list, logits)

    def _process_model_outputs(self, inputs: list[AttackedText], scores: Any) -> torch.Tensor:
        return torch.from_numpy(self._read(scores, [text.text for text in inputs]))
