"""`mihakk harden` beside cheaper cures, each trained as long, on the MiniLM model and LABR."""

import json
import math
import time
from dataclasses import replace

import numpy as np

import mihakk
from benchmarks.arabic.strength import Remembering
from benchmarks.arabic.victims import load, model_of
from benchmarks.common import CACHE, save_result
from mihakk.arabic.folds import FOLDS
from mihakk.attack.defaults import DEFAULT_SEED
from mihakk.attack.greedy import GreedySearch
from mihakk.attack.recipes import Recipe
from mihakk.hardening.training import Schedule, fine_tune
from mihakk.hardening.vocabulary import fold_tokenizer
from mihakk.victims.pretrained import load_classifier

SOURCE = "minilm-labr"
# The later test rows were used to develop the method.
ACCURACY_ROWS = 1600
ATTACK_ROWS = {"ar-spelling": 500, "ar-max": 100, "deepwordbug": 150}
EXHAUSTIVE_ROWS = 150
SCHEDULE = Schedule(seed=DEFAULT_SEED)


def control(model, tokenizer, texts, labels):
    """Hardening reads each text twice in its one epoch, so this gets two."""
    fine_tune(model, tokenizer, texts, labels, replace(SCHEDULE, epochs=2))
    return tokenizer


def camel_tools(model, tokenizer, texts, labels):
    """Its normalisation in front of the tokenizer as it is, in training and in prediction."""
    light = fold_tokenizer(model, tokenizer, FOLDS["light"], texts[:1]).tokenizer
    tokenizer.backend_tokenizer.normalizer = light.backend_tokenizer.normalizer
    return control(model, tokenizer, texts, labels)


def trained(name, treatment):
    folder = CACHE / name
    if not (folder / "training.json").exists():
        started, train = time.process_time(), load("labr", "train")
        if treatment:
            model, tokenizer = load_classifier(model_of(SOURCE))
            treatment(model, tokenizer, *train).save_pretrained(folder)
            model.save_pretrained(folder)
        else:
            test = [column[:ACCURACY_ROWS] for column in load("labr", "test")]
            mihakk.harden(model_of(SOURCE), *train, test=test, out=folder)
        seconds = time.process_time() - started
        (folder / "training.json").write_text(json.dumps({"seconds": seconds}))
    return folder


def measure(folder, with_exhaustive):
    record = CACHE / f"{folder.name}-hardening.json"
    if record.exists():
        return json.loads(record.read_text())
    victim = Remembering(folder.name, str(folder))
    texts, labels = (column[:ACCURACY_ROWS] for column in load("labr", "test"))
    is_right = victim.probabilities(texts, True).argmax(axis=1) == labels
    attacks = {}
    cases = [(name, name, rows) for name, rows in ATTACK_ROWS.items()]
    if with_exhaustive:
        every = Recipe("exhaustive", "spelling", GreedySearch(effort=math.inf))
        cases += [("ar-spelling, same rows", "ar-spelling", EXHAUSTIVE_ROWS)]
        cases += [("exhaustive", every, EXHAUSTIVE_ROWS)]
    for name, recipe, rows in cases:
        done = mihakk.audit(victim, texts[:rows], labels[:rows], [recipe], max_edits=2)
        (attacks[name],) = (each["flip_rate"] for each in done.summary["recipes"].values())
    measured = {
        **json.loads((folder / "training.json").read_text()),
        "wrong_rows": " ".join(map(str, np.flatnonzero(~is_right))),
        "attacks": attacks,
    }
    record.write_text(json.dumps(measured))
    print(folder.name, {name: share["value"] for name, share in attacks.items()}, flush=True)
    return measured


if __name__ == "__main__":
    model_of(SOURCE)
    models = {"source": measure(CACHE / SOURCE, False)}
    treatments = {"hardened": None, "control": control, "camel": camel_tools}
    for name, treatment in treatments.items():
        models[name] = measure(trained(f"{SOURCE}-{name}", treatment), name == "hardened")
    save_result("arabic_hardening", {"rows": ACCURACY_ROWS, "models": models})
