"""The flips of each attack before `mihakk harden`'s training and after it.

Each model and figure is kept in the cache, so a killed run carries on. Delete its *-hardened* and
*-hardening-* entries after a change to the method or the edits.
"""

import argparse
import json
import time
from tempfile import TemporaryDirectory

import numpy as np
from transformers import Trainer, TrainingArguments

import mihakk
from benchmarks.arabic.victims import SETTINGS, load, model_of
from benchmarks.common import CACHE, save_result
from mihakk.attack.defaults import DEFAULT_SEED
from mihakk.hardening import cure
from mihakk.hardening.judges import UNSEEN
from mihakk.hardening.measuring import slips_undone
from mihakk.hardening.training import Schedule, fine_tune
from mihakk.victims.pretrained import load_classifier
from mihakk.victims.transformer import window_of

# The later test rows were used to develop the method.
ACCURACY_ROWS = 1600
ATTACK_ROWS = {
    "ar-natural": 400,
    "ar-max": 100,
    "deepwordbug": 150,
    "unseen-typos": 60,
    "pruthi": 40,
}
TIMED_ROWS = 320


def train(model, tokenizer, texts, labels):
    schedule = Schedule(1, cure.usual_learning_rate(model), seed=DEFAULT_SEED)
    cure.train_on_slips(model, tokenizer, texts, labels, schedule)


def hardened(name):
    folder = CACHE / f"{name}-hardened"
    if not (folder / "config.json").exists():
        model, tokenizer = load_classifier(model_of(name))
        rows = load(SETTINGS[name].data, "train")
        _, tokenizer = cure.apply_fold(model, tokenizer, *rows, "auto")
        train(model, tokenizer, *rows)
        tokenizer.save_pretrained(folder)
        model.save_pretrained(folder)
    return folder


def kept(key, measure):
    record = CACHE / f"{key}.json"
    if not record.exists():
        record.write_text(json.dumps(measure()))
    return json.loads(record.read_text())


def with_trainer(model, tokenizer, texts, labels):
    """The same epoch as a plain one, by transformers' own loop."""
    model.get_input_embeddings().requires_grad_(False)
    cut = {"truncation": True, "max_length": window_of(model, tokenizer)}
    rows = [
        {**tokenizer(text, **cut), "label": int(y)} for text, y in zip(texts, labels, strict=True)
    ]
    with TemporaryDirectory() as folder:
        settings = {"per_device_train_batch_size": 32, "num_train_epochs": 1, "report_to": []}
        arguments = TrainingArguments(folder, group_by_length=True, save_strategy="no", **settings)
        Trainer(model, arguments, train_dataset=rows, processing_class=tokenizer).train()


WAYS = {"plain": lambda *given: fine_tune(*given, Schedule()), "Trainer": with_trainer}


def seconds(name):
    """Plain training and hardening, on the same few rows."""
    rows, found = [column[:TIMED_ROWS] for column in load(SETTINGS[name].data, "train")], {}
    for kind, run in (WAYS | {"hardening": train}).items():
        model, started = load_classifier(model_of(name)), time.process_time()
        run(*model, *rows)
        found[kind] = round(time.process_time() - started, 1)
    return {"rows": TIMED_ROWS, **found}


def figure(name, folder, what):
    def measure():
        model = load_classifier(str(folder))
        texts, labels = (column[:ACCURACY_ROWS] for column in load(SETTINGS[name].data, "test"))
        if what == "clean":
            wrong = np.flatnonzero(cure.predictions(*model, texts) != labels)
            return {"wrong": " ".join(map(str, wrong)), "undone": slips_undone(model[1], texts)}
        rows, edits = ATTACK_ROWS[what], None if what == "ar-natural" else 2
        recipes = [UNSEEN if what == UNSEEN.name else what]
        done = mihakk.audit(model, texts[:rows], labels[:rows], recipes, max_edits=edits)
        recipe = done.summary["recipes"][what]
        return {key: recipe[key] for key in ("flipped", "held", "flip_rate", "mean_queries")}

    return kept(f"{folder.name}-hardening-{what}", measure)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="minilm-labr", choices=SETTINGS)
    name = parser.parse_args().model
    model_of(name)
    stages = {
        when: {what: figure(name, folder, what) for what in ("clean", *ATTACK_ROWS)}
        for when, folder in (("before", CACHE / name), ("after", hardened(name)))
    }
    timed = kept(f"{name}-hardening-seconds", lambda: seconds(name))
    save_result(f"arabic_hardening_{name}", {"rows": ACCURACY_ROWS, "seconds": timed, **stages})
