"""Small real models and text strategies, for the tests of the Arabic half."""

import zlib

import numpy as np
from hypothesis import strategies as st

from mihakk.attack.sample import LABEL_NAMES, sample_reviews

LETTERS = "ءآأؤإئابةتثجحخدذرزسشصضطظعغفقكلمنهوىي"

plain_words = st.text(LETTERS, min_size=1, max_size=7)
sentences = st.lists(plain_words, min_size=1, max_size=8).map(" ".join)
messy_texts = st.lists(
    st.one_of(
        plain_words,
        st.sampled_from(
            [" ", " ", "  ", "\n", "،", ".", "ً", "َ", "ّ", "\u0654", "ـ", "\u200c", "\u200f"]
        ),
        st.sampled_from(
            ["ﻛﺘﺎﺏ", "ﻻ", "کی", "abc", "15", "😍", "#", "_", " @name ", " https://a.b/سد "]
        ),
    ),
    max_size=12,
).map("".join)


def hashed_words(texts):
    """Logits in which every distinct word has its own fixed weight, so no two texts tie."""
    sums = [
        sum(zlib.crc32(word.encode(errors="replace")) % 2001 / 1000 - 1 for word in text.split())
        for text in texts
    ]
    return np.array([[-0.3, total] for total in sums])


def stubborn(texts):
    """Moves with the words, but always answers class 1."""
    return np.array([[-1.0, 3 + np.tanh(total / 5)] for _, total in hashed_words(texts)])


class Recording:
    def __init__(self, function):
        self.function, self.calls = function, []

    def __call__(self, texts):
        self.calls.append(list(texts))
        return self.function(texts)

    @property
    def seen(self):
        return [text for call in self.calls for text in call]


def save_tiny_bert(folder):
    import torch
    from transformers import BertConfig, BertForSequenceClassification, BertTokenizerFast

    from mihakk.hardening.training import Schedule, fine_tune

    texts, labels = sample_reviews("train")
    words = sorted({word for text in texts for word in text.split()})
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *LETTERS]
    vocabulary += [f"##{letter}" for letter in LETTERS] + [w for w in words if len(w) > 1]
    (folder / "vocab.txt").write_text("\n".join(vocabulary), encoding="utf-8")
    tokenizer = BertTokenizerFast.from_pretrained(folder, do_lower_case=False, model_max_length=64)
    torch.manual_seed(0)
    model = BertForSequenceClassification(
        BertConfig(
            vocab_size=len(vocabulary),
            hidden_size=32,
            num_hidden_layers=1,
            num_attention_heads=2,
            intermediate_size=64,
            max_position_embeddings=64,
            id2label=dict(enumerate(LABEL_NAMES)),
        )
    )
    schedule = Schedule(epochs=14, learning_rate=4e-3, freeze_embeddings=False, bf16=False)
    fine_tune(model, tokenizer, texts, labels, schedule)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def small_classifier(kind, **settings):
    """Untrained, with weights large enough for every token and position to tell."""
    import torch
    from transformers import AutoConfig, AutoModelForSequenceClassification

    known = AutoConfig.for_model(kind).to_dict()
    sizes = {
        **dict.fromkeys(("hidden_size", "dim", "n_embd", "embedding_size"), 16),
        **dict.fromkeys(("intermediate_size", "hidden_dim", "pooler_hidden_size"), 16),
        **dict.fromkeys(("num_hidden_layers", "n_layers", "n_layer"), 1),
        **dict.fromkeys(("num_attention_heads", "num_key_value_heads", "n_heads", "n_head"), 2),
        "vocab_size": 1000,
        "initializer_range": 0.4,
    }
    config = {name: size for name, size in sizes.items() if name in known} | settings
    torch.manual_seed(0)
    return AutoModelForSequenceClassification.from_config(
        AutoConfig.for_model(kind, **config)
    ).eval()
