"""A few model-written, model-labelled Arabic reviews, and a model trained on them."""

import csv
from functools import cache
from importlib.resources import files

from sklearn.pipeline import Pipeline

from mihakk.victims.ngram import train_ngram_model

LABEL_NAMES = ["negative", "positive"]


def sample_reviews(split: str) -> tuple[list[str], list[int]]:
    """The texts and labels of `train` or `test`."""
    lines = files(__package__).joinpath("sample.tsv").read_text(encoding="utf-8").splitlines()
    rows = [row for row in csv.DictReader(lines, delimiter="\t") if row["split"] == split]
    return [row["text"] for row in rows], [LABEL_NAMES.index(row["label"]) for row in rows]


@cache
def sample_model() -> Pipeline:
    return train_ngram_model(*sample_reviews("train"))
