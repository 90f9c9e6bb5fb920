"""Tables 9-13 and 15 and Figure 4 of Laatyaoui & Saber (2026), the Arabic auditory attack."""

import argparse
import json
import sys
from collections import Counter
from dataclasses import asdict, dataclass, replace
from functools import partial
from hashlib import sha256
from itertools import combinations
from pathlib import Path

import torch
from sklearn.model_selection import train_test_split
from sklearn.utils import shuffle
from transformers import AutoModelForSequenceClassification, AutoTokenizer

import mihakk
from mihakk.arabic.edit import Edit
from mihakk.arabic.kinds.auditory import auditory_edits
from mihakk.arabic.words import first_words
from mihakk.attack.csf import PaperSearch
from mihakk.attack.recipes import Recipe
from mihakk.attack.sample import sample_reviews
from mihakk.auditing.metrics import metrics
from mihakk.data.texts import TextFile
from mihakk.errors import InputError
from mihakk.hardening.training import Schedule, fine_tune, has_bf16
from mihakk.report.attack_plots import METRICS, metrics_against_edits
from mihakk.runs.files import cache_folder
from mihakk.runs.rates import percent, rate
from mihakk.victims.ngram import train_ngram_model

SEED = 0
CACHE = cache_folder()


@dataclass(frozen=True)
class Profile:
    note: str
    victim: str | None = None
    schedule: Schedule | None = None
    texts: int | None = None
    precision: str = "full"


PROFILES = {
    "paper": Profile(
        "The published set-up, but trained in PyTorch where the paper used TensorFlow.",
        "google-bert/bert-base-uncased",
        Schedule(
            10, 5e-5, 32, weight_decay=0, decay_rate=False, freeze_embeddings=False, bf16=False
        ),
    ),
    "cpu": Profile(
        "A stand-in: LABR for BRAD, and one epoch of training.",
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
        Schedule(),
        texts=500,
        precision="bf16" if has_bf16(torch.device("cpu")) else "full",
    ),
    "smoke": Profile("A check of the script on model-written reviews. Its figures mean nothing."),
}


# Data (section 3.5.2). The paper gives no cut, only that about 33 words are left on average.
def brad(path):
    if path is None:
        raise InputError(
            "Fetch the balanced file of BRAD (Elnagar & Einea 2016) from the data folder of "
            "github.com/elnagara/BRAD-Arabic-Dataset, unpack it, and give it to --data."
        )
    rated = [(text, int(stars)) for text, stars in TextFile(str(path)) if int(stars) != 3]
    lengths = Counter(len(text.split()) for text, _ in rated)
    cut = min(
        range(33, 200),
        key=lambda n: abs(sum(min(n, k) * c for k, c in lengths.items()) / len(rated) - 33),
    )
    rows = [(first_words(text, cut), int(stars > 3)) for text, stars in rated]
    train, rest = train_test_split(rows, train_size=0.6, random_state=SEED)
    return train, rest[len(rest) // 2 :]  # the other half is the paper's validation set


def labr(folder, split):
    if folder:
        rows = [(text, int(label)) for text, label in TextFile(f"{folder}/labr_{split}.csv")]
    else:
        try:
            rated = dict(TextFile("mohamedadaly/labr", split=split))  # its classes 0-4 are stars
        except InputError as error:
            raise InputError(
                f"{error}\nOr give --data a folder with the balanced split of LABR (Aly & Atiya "
                "2013) as labr_train.csv and labr_test.csv: the columns text and label, where 0 is "
                "one or two stars and 1 is four or five."
            ) from error
        rows = [(text, int(int(label) > 2)) for text, label in rated.items() if label != "2"]
        rows = shuffle(rows, random_state=SEED)
    return [(first_words(text, 40), label) for text, label in rows]


def load_data(profile, path):
    if profile == "smoke":
        return sample_reviews("train"), sample_reviews("test")
    parts = brad(path) if profile == "paper" else [labr(path, "train"), labr(path, "test")]
    return [tuple(map(list, zip(*part, strict=True))) for part in parts]


# The victim (section 3.5.4).
def train_victim(profile, texts, labels):
    if profile.victim is None:
        return train_ngram_model(texts[:48], labels[:48])  # unlike the model of Table 15
    identity = json.dumps([profile.victim, asdict(profile.schedule), texts, labels])
    folder = CACHE / f"victim-{sha256(identity.encode()).hexdigest()[:16]}"
    if not folder.exists():
        torch.manual_seed(SEED)
        model = AutoModelForSequenceClassification.from_pretrained(
            profile.victim, num_labels=2, dtype=torch.float32
        )
        model.to(torch.accelerator.current_accelerator(True) or "cpu")
        tokenizer = AutoTokenizer.from_pretrained(profile.victim)
        CACHE.mkdir(parents=True, exist_ok=True)
        checkpoint = folder.with_suffix(".checkpoint")
        fine_tune(model, tokenizer, texts, labels, profile.schedule, checkpoint, progress=True)
        for part in (model, tokenizer):
            part.save_pretrained(folder.with_suffix(".partial"))
        folder.with_suffix(".partial").rename(folder)
        checkpoint.unlink(missing_ok=True)
    return folder


# The attacks (sections 3.3 and 4.5), each with the accuracy, precision, recall and F1 published.
def exchanged_characters(word):
    text = word.text
    return [
        Edit(word.start + i, text[i : j + 1], text[j] + text[i + 1 : j] + text[i], "exchange")
        for i, j in combinations(range(len(text)), 2)
        if text[i] != text[j]
    ]


TOP_WORD, RANDOM_WORD = PaperSearch(1), PaperSearch(1, ranking="random")
TABLES = {
    9: [
        (None, [74.08, 75.89, 70.46, 73.07]),
        ("ar-attack1", [71.84, 72.86, 69.45, 71.11]),
        ("ar-attack2", [70.86, 71.57, 68.95, 70.24]),
        ("ar-attack5", [69.23, 69.62, 67.08, 68.33]),
    ],
    10: [
        (Recipe("replace only", partial(auditory_edits, mode="replace"), TOP_WORD), [72.97]),
        (Recipe("add only", partial(auditory_edits, mode="add"), TOP_WORD), [72.35]),
    ],
    11: [(Recipe("ar-attack1 on a random word", "auditory", RANDOM_WORD), [72.88])],
    12: [(Recipe("two characters exchanged", exchanged_characters, RANDOM_WORD), [72.34])],
    13: [(Recipe("one look-alike letter", "visual", TOP_WORD), [69.80])],
}
OUR_RECIPES = ["ar-spelling", "ar-visual", "ar-max"]


def name_of(recipe):
    return getattr(recipe, "name", recipe) or "no attack"


# Scoring (section 4.2). A wrong answer stays wrong, and an unedited text keeps its answer.
def score(results, name):
    if failed := [line for line in results if line["status"] == "error"]:
        raise InputError(f"Row {failed[0]['row']} failed: {failed[0]['reason']}")
    lines = [line for line in results if line["recipe"] == (name or "ar-attack1")]
    answers = [
        line["adversarial_prediction" if name and line["status"] == "flipped" else "prediction"]
        for line in lines
    ]
    return metrics(Counter(zip((line["label"] for line in lines), answers, strict=True)), 2)


def markdown(report):
    lines = [f"{report['note']} The victim is `{report['victim']}`, on {report['texts']} texts."]
    lines.append("Ranges are 95% intervals, and the paper's figures are in italics.")
    for title, rows in report["tables"].items():
        lines += [f"\n### {title}\n", f"| Attack | {' | '.join(METRICS.values())} |"]
        lines.append("| --- " * 5 + "|")
        for name, row in rows.items():
            published = [f" *{value:.2f}%*" for value in row["paper"]] + [""] * 4
            cells = [percent(row[m]) + p for m, p in zip(METRICS, published, strict=False)]
            lines.append(f"| {name} | {' | '.join(cells)} |")
    if share := report.get("transfer"):
        lines.append(
            f"\n### Table 15\n\n{share['count']} of {share['total']} flips by ar-attack1 also "
            f"fooled {report['transfer_to']}: {percent(share)}. "
            "*The paper has 219 of 696 (31.47%) on AraBERT.*"
        )
    return "\n".join(lines)


def main(arguments):
    profile = PROFILES[arguments.profile]
    profile = replace(profile, victim=arguments.victim or profile.victim)
    train, test = load_data(arguments.profile, arguments.data)
    texts, labels = (column[: profile.texts] for column in test)
    victim = train_victim(replace(profile, schedule=profile.schedule or Schedule()), *train)

    tables = {f"Table {number}": rows for number, rows in TABLES.items()}
    tables["Our recipes, with up to five edits"] = [(name, []) for name in OUR_RECIPES]
    if arguments.table_9_only:
        tables = {"Table 9": TABLES[9]}
    done = mihakk.audit(
        victim,
        texts,
        labels,
        [recipe for rows in tables.values() for recipe, _ in rows if recipe],
        seed=SEED,
        precision=profile.precision,
        transfer_to=None
        if arguments.table_9_only
        else arguments.transfer_to or train_ngram_model(*train),
        out=arguments.out / "audit",
        progress=True,
    )

    report = {
        "note": profile.note,
        "victim": profile.victim or "an n-gram model",
        "texts": len(texts),
    }
    report["tables"] = {
        title: {
            name_of(recipe): {"paper": paper, **score(done.results, recipe and name_of(recipe))}
            for recipe, paper in rows
        }
        for title, rows in tables.items()
    }
    summaries = done.summary["recipes"]
    if not arguments.table_9_only:
        report["transfer"] = summaries["ar-attack1"].get("transfer_rate", rate(0, 0))
        report["transfer_to"] = arguments.transfer_to or "a character n-gram model"
    table_9 = zip((0, 1, 2, 5), report["tables"]["Table 9"].values(), strict=True)
    curves = {"the paper's attack": [{"edits": edits, **row} for edits, row in table_9]}
    curves |= {name: summaries[name]["by_edits"] for name in OUR_RECIPES if name in summaries}
    metrics_against_edits(curves).savefig(arguments.out / "figure4.png", dpi=144)
    (arguments.out / "results.json").write_text(json.dumps(report, indent=1) + "\n")
    page = f"## Arabic auditory attack\n\n{markdown(report)}\n\n![Figure 4](figure4.png)\n"
    (arguments.out / "results.md").write_text(page, encoding="utf-8")
    print(markdown(report))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--profile", choices=PROFILES, default="cpu")
    parser.add_argument(
        "--data", type=Path, help="BRAD's file, or for the cpu profile LABR's folder"
    )
    parser.add_argument("--out", type=Path, help="default: a folder in out/; a rerun resumes")
    parser.add_argument("--victim", help="another Hugging Face model to fine-tune")
    parser.add_argument("--transfer-to", help="the second model of Table 15; default: n-grams")
    parser.add_argument("--table-9-only", action="store_true")
    parsed = parser.parse_args()
    name = "-".join(filter(None, ["arabic", parsed.profile, Path(parsed.victim or "").name]))
    parsed.out = parsed.out or Path("out", name)
    try:
        main(parsed)
    except (InputError, OSError) as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        sys.exit("Interrupted. The same command resumes.")
