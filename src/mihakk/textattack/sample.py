"""The built-in sample, as a file for `--model-from-file` and `--dataset-from-file`."""

from typing import Any

from textattack.datasets import Dataset
from textattack.models.wrappers import ModelWrapper

from mihakk.attack.sample import LABEL_NAMES, sample_model, sample_reviews


class SampleModel(ModelWrapper):
    def __init__(self) -> None:
        self.model = sample_model()

    def __call__(self, text_input_list: list[str]) -> Any:
        return self.model.predict_proba(text_input_list)


model = SampleModel()
dataset = Dataset(list(zip(*sample_reviews("test"), strict=True)), label_names=LABEL_NAMES)
