"""The models that the benchmarks attack. Each is trained once, into the cache."""

import json
import time
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from benchmarks.common import CACHE, DATA
from mihakk.arabic.words import first_words
from mihakk.hardening.training import Schedule, fine_tune
from mihakk.victims.ngram import train_ngram_model

MINILM = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
CLASSES = {"labr": ["negative", "positive"], "arsarcasm": ["negative", "neutral", "positive"]}


@dataclass(frozen=True)
class Setting:
    title: str
    data: str
    texts: int
    base: str | None = None
    layers: int | None = None


SETTINGS = {
    "minilm-labr": Setting("MiniLM on LABR", "labr", 500, MINILM),
    "ngram-labr": Setting("Character n-grams on LABR", "labr", 500),
    "small-labr": Setting("MiniLM, first two layers, on LABR", "labr", 150, MINILM, layers=2),
    "distilbert-labr": Setting(
        "Multilingual DistilBERT, first two layers, on LABR",
        "labr",
        150,
        "distilbert/distilbert-base-multilingual-cased",
        layers=2,
    ),
    "distilbert-tweets": Setting(
        "Multilingual DistilBERT, first two layers, on ArSarcasm tweets, three classes",
        "arsarcasm",
        150,
        "distilbert/distilbert-base-multilingual-cased",
        layers=2,
    ),
    "minilm-tweets": Setting("MiniLM on ArSarcasm tweets, three classes", "arsarcasm", 150, MINILM),
}


def load(data, split, words=40):
    table = pd.read_csv(DATA / "arabic" / f"{data}_{split}.csv", keep_default_na=False)
    if data == "labr":
        texts, labels = table.text, list(table.label)
    else:
        texts, labels = table.tweet, [CLASSES[data].index(name) for name in table.sentiment]
    return [first_words(text, words) if words else text for text in texts], labels


@cache
def model_of(name):
    """A Hugging Face folder, or a scikit-learn pipeline."""
    setting, folder = SETTINGS[name], CACHE / name
    if setting.base is None:
        return train_ngram_model(*load(setting.data, "train"))
    if not (folder / "training.json").exists():
        torch.manual_seed(0)
        names = dict(enumerate(CLASSES[setting.data]))
        model = AutoModelForSequenceClassification.from_pretrained(
            setting.base,
            id2label=names,
            label2id={name: index for index, name in names.items()},
            **({"num_hidden_layers": setting.layers} if setting.layers else {}),
        )
        tokenizer = AutoTokenizer.from_pretrained(setting.base)
        started = time.perf_counter()
        fine_tune(model, tokenizer, *load(setting.data, "train"), Schedule())
        seconds = time.perf_counter() - started
        model.save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        (folder / "training.json").write_text(json.dumps({"seconds": seconds}))
    return str(folder)


def correctly_classified(victim, name, count):
    """The first `count` test texts that the model gets right, and its accuracy on those seen."""
    texts, labels = load(SETTINGS[name].data, "test")
    texts, labels = texts[: 2 * count], np.array(labels[: 2 * count])
    is_right = victim.probabilities(texts, True).argmax(axis=1) == labels
    rows = np.flatnonzero(is_right)[:count]
    return [texts[row] for row in rows], labels[rows].tolist(), float(is_right.mean())
