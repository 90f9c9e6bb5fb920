"""Run as a script under one version of transformers, it saves models for the other to open."""

import json
import sys
from pathlib import Path

import torch
import transformers
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors, trainers

from mihakk.attack.sample import sample_reviews
from mihakk.hardening.cure import apply_fold
from mihakk.victims.loading import load_victim
from mihakk.victims.pretrained import READ_ALIKE, eager_scripts, load_classifier
from tests.text_models import small_classifier

TRAIN, LABELS = sample_reviews("train")
TEXTS = [*sample_reviews("test")[0][:6], "القصة ممتعة جدا", "القصه ممطعه جضا"]
ROTARY = ("llama", "modernbert", "qwen2")
HARDENED = ("bert", "gpt2", "qwen2", "xlm-roberta")


def tokenizer_for(kind):
    """Of the class that such a model really has, or the plain one, which 5 renames."""
    special = {"special_tokens": ["<s>", "<pad>", "</s>", "<unk>"], "show_progress": False}
    roles = {"pad_token": "<pad>", "unk_token": "<unk>", "bos_token": "<s>", "eos_token": "</s>"}
    if kind in ("bert", "distilbert", "electra"):
        backend, name = Tokenizer(models.WordPiece(unk_token="<unk>")), "BertTokenizerFast"
        backend.normalizer = normalizers.BertNormalizer()
        backend.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
        trainer = trainers.WordPieceTrainer(vocab_size=600, **special)
        roles |= {"cls_token": "<s>", "sep_token": "</s>"}
    elif kind in ("gpt2", "qwen2"):
        backend = Tokenizer(models.BPE())
        name = "GPT2TokenizerFast" if kind == "gpt2" else "Qwen2TokenizerFast"
        backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        trainer = trainers.BpeTrainer(vocab_size=600, **special)
        roles["additional_special_tokens"] = ["<turn>"]
    else:
        backend, name = Tokenizer(models.Unigram()), "PreTrainedTokenizerFast"
        backend.pre_tokenizer = pre_tokenizers.Metaspace()
        trainer = trainers.UnigramTrainer(vocab_size=600, unk_token="<unk>", **special)
        roles["model_input_names"] = ["input_ids", "attention_mask"]
    backend.train_from_iterator([*TRAIN, *TEXTS], trainer)
    if kind not in ("gpt2", "qwen2"):
        backend.post_processor = processors.BertProcessing(("</s>", 2), ("<s>", 0))
    if kind == "distilbert":
        name = "DistilBertTokenizerFast"
    return getattr(transformers, name)(tokenizer_object=backend, model_max_length=64, **roles)


def save(folder, model, tokenizer):
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    scores = load_victim(folder).probabilities(TEXTS, True)
    folder.with_suffix(".json").write_text(json.dumps(scores.tolist()))


if __name__ == "__main__":
    out = Path(sys.argv[1])
    torch.set_grad_enabled(False)
    for kind in (*READ_ALIKE, *ROTARY):
        turns = {"rope_theta": 50.0} if kind in ("llama", "qwen2") else {}
        with eager_scripts():
            model = small_classifier(kind, pad_token_id=1, **turns)
        save(out / kind, model, tokenizer_for(kind))
    for kind in HARDENED:
        model, tokenizer = load_classifier(str(out / kind))
        fold = "auto" if kind == "qwen2" else "sound"
        fold, tokenizer = apply_fold(model, tokenizer, TRAIN, LABELS, fold)
        (out / f"{kind}.fold").write_text(fold)
        save(out / f"hardened-{kind}", model, tokenizer)
