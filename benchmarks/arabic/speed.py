"""Speed beside TextAttack, on the MiniLM model and one thread, in processor time."""

import contextlib
import io
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
import textattack
import torch
from textattack.commands.textattack_cli import main as stock_command
from textattack.models.wrappers import HuggingFaceModelWrapper

import mihakk
from benchmarks.arabic.victims import load, model_of
from benchmarks.common import save_result
from mihakk.textattack import ArAttack5, ArSpelling
from mihakk.victims.loading import load_victim
from mihakk.victims.pretrained import load_classifier

# Our recipes call a subclass as it is, so this is TextAttack's own padding to 512 tokens.
PADDED_MODEL = """
from textattack.models.wrappers import HuggingFaceModelWrapper
from mihakk.victims.pretrained import load_classifier

class Padded(HuggingFaceModelWrapper):
    pass

model = Padded(*load_classifier({folder!r}))
"""


class DynamicPadding(HuggingFaceModelWrapper):
    """What a TextAttack user would write to avoid that padding."""

    def __call__(self, texts):
        with torch.no_grad():
            inputs = self.tokenizer(texts, padding=True, truncation=True, return_tensors="pt")
            return self.model(**inputs).logits


def timed(work, *arguments, **options):
    started = time.process_time()
    outcome = work(*arguments, **options)
    return outcome, time.process_time() - started


def through_stock_command(folder, texts, labels):
    """Each side's time includes loading the model and the data, but not importing TextAttack."""
    logs, seconds = {}, {}
    with tempfile.TemporaryDirectory() as scratch:
        data, padded = Path(scratch, "data"), Path(scratch, "padded.py")
        data.mkdir()
        pd.DataFrame({"text": texts, "label": labels}).to_csv(data / "test.csv", index=False)
        padded.write_text(PADDED_MODEL.format(folder=folder))
        sides = {
            "ours": ["--model-from-huggingface", folder],
            "padded": ["--model-from-file", str(padded)],
        }
        for side, model in sides.items():
            log = f"{scratch}/{side}.csv"
            sys.argv = ["textattack", "attack", "--recipe", "ar-attack5", *model, "-n", "-1"]
            sys.argv += ["--dataset-from-huggingface", str(data), "--dataset-split", "test"]
            sys.argv += ["--log-to-csv", log]
            with contextlib.redirect_stdout(io.StringIO()):
                _, seconds[side] = timed(stock_command)
            logs[side] = pd.read_csv(log)[["perturbed_text", "result_type", "num_queries"]]
    sys.argv[1:] = []
    same = int((logs["ours"] == logs["padded"]).all(axis=1).sum())
    return {"texts": len(texts), "same_results": same, "seconds": seconds}


def engine_beside_textattack(classifier, name, recipe, texts, labels):
    attack = recipe.build(DynamicPadding(*classifier), seed=765)
    results, seconds = timed(lambda: list(map(attack.attack, texts, labels, strict=True)))
    flips = sum(isinstance(r, textattack.attack_results.SuccessfulAttackResult) for r in results)
    measured = {"texts": len(texts), "dynamic": {"seconds": seconds, "flipped": flips}}
    for precision in ("full", "bf16"):
        victim = load_victim(classifier, precision)
        done, seconds = timed(mihakk.audit, victim, texts, labels, name)
        pairs = zip(done.results, results, strict=True)
        measured[precision] = {
            "seconds": seconds,
            "flipped": done.summary["recipes"][name]["flipped"],
            "same_results": sum(
                (line["adversarial"] or line["text"]) == result.perturbed_text()
                for line, result in pairs
            ),
            "tokens_a_second": victim.transformer.tokens_scored / seconds,
        }
    return measured


def bare_tokens_a_second(model):
    """The best over batch shapes of the plain model, with no padding and no tokenizer."""
    rates = {}
    for rows, length in [(8, 32), (32, 16), (32, 32), (64, 16), (64, 32), (16, 64), (128, 32)]:
        tokens, repeats = torch.randint(5, 1000, (rows, length)), 4096 // (rows * length)
        with torch.inference_mode():
            model(tokens[:4])
            _, seconds = timed(lambda t=tokens, n=repeats: [model(t) for _ in range(n)])
        rates[f"{rows}x{length}"] = rows * length * repeats / seconds
    return max(rates.values())


def main():
    torch.set_num_threads(1)
    folder = model_of("minilm-labr")
    classifier = load_classifier(folder)
    texts, labels = load("labr", "test")
    whole_texts, _ = load("labr", "test", words=None)
    result = {"bare_tokens_a_second": bare_tokens_a_second(classifier[0])}
    for name, recipe, count in [("ar-attack5", ArAttack5, 100), ("ar-spelling", ArSpelling, 30)]:
        result[name] = engine_beside_textattack(
            classifier, name, recipe, texts[:count], labels[:count]
        )
    result["stock_cut"] = through_stock_command(folder, texts[:20], labels[:20])
    _, result["stock_cut"]["seconds"]["engine_bf16"] = timed(
        mihakk.audit, folder, texts[:20], labels[:20], "ar-attack5", precision="bf16"
    )
    result["stock_uncut"] = through_stock_command(folder, whole_texts[:6], labels[:6])

    longest = max(load("labr", "train", words=None)[0] + whole_texts, key=len)
    done, seconds = timed(mihakk.audit, classifier, [longest], None, "ar-attack5", precision="bf16")
    words, queries = len(longest.split()), done.results[0]["queries"]
    result["longest"] = {"words": words, "queries": queries, "seconds": seconds}
    save_result("arabic_speed", result)


if __name__ == "__main__":
    main()
