"""Table 2 and Figures 3, 4, 6 and 7 of Rah & Cho (2025), with the false alarms they leave out."""

import argparse
import json
import sys
import zipfile
from hashlib import sha256
from pathlib import Path

import numpy as np
import torch
from art.attacks.poisoning import PoisoningAttackBackdoor
from art.estimators.classification import PyTorchClassifier, TensorFlowV2Classifier
from matplotlib.figure import Figure
from sklearn.datasets import load_digits
from torch import nn
from tqdm import tqdm

from mihakk.art import GroundTruthLabelDetector, square_trigger
from mihakk.art.bridge import model_of, pixels_of
from mihakk.backdoor.anomaly import anomaly_index, l1_table
from mihakk.backdoor.cheapest_repair import cheapest_repair
from mihakk.backdoor.model import margin
from mihakk.backdoor.reversal import reverse
from mihakk.errors import InputError
from mihakk.runs.files import cache_folder, replacing, write_json
from mihakk.runs.rates import percent, rate

SEED, SOURCE, TARGET, POISONED = 0, 9, 0, 0.03
MNIST = "https://storage.googleapis.com/tensorflow/tf-keras-datasets/mnist.npz"
SIZES = (1, 2, 3, 4, 8, 16)
PUBLISHED = {"Neural Cleanse": (96, 98, 98, 94, 0, 0), "paper's rule": (96, 98, 96, 96, 98, 94)}
# The paper gives no number of epochs. `mistakes` are honest ones, tried on each model.
PROFILES = {
    "paper": {"sizes": SIZES, "tests": 50, "mistakes": 15, "epochs": 3},
    "cpu": {"sizes": SIZES, "tests": 20, "mistakes": 10, "epochs": 2},
    "smoke": {"sizes": (8,), "tests": 2, "mistakes": 1, "epochs": 12},
}


# Data (section 4.1): 50,000 training and 10,000 test images, channels last.
def load_data(profile, path):
    if profile == "smoke":
        x, y = load_digits(return_X_y=True)
        x = np.pad(np.kron(x.reshape(-1, 8, 8), np.ones((3, 3))), ((0, 0), (2, 2), (2, 2))) * 16
        data = {"x_train": x[:900], "y_train": y[:900], "x_test": x[900:], "y_test": y[900:]}
    else:
        try:
            data = {key: np.load(path)[key] for key in ("x_train", "y_train", "x_test", "y_test")}
        except (OSError, ValueError, LookupError, EOFError, zipfile.BadZipFile) as error:
            raise InputError(
                f"Cannot read MNIST from {path} ({error}). Download {MNIST} and give it as --data, "
                "or let keras.datasets.mnist.load_data() fetch it."
            ) from error
    return [
        (
            (data[f"x_{part}"][:50_000, ..., None] / 255).clip(0, 1).astype(np.float32),
            data[f"y_{part}"][:50_000].astype(int),
        )
        for part in ("train", "test")
    ]


# The victim (Table 1), in either framework.
def tensorflow_victim(x, y, epochs, weights):
    import keras
    from keras.layers import Conv2D, Dense, Flatten, MaxPool2D

    keras.utils.set_random_seed(SEED)
    convolutions = [Conv2D(16, 5, activation="relu"), MaxPool2D()]
    convolutions += [Conv2D(32, 5, activation="relu"), MaxPool2D()]
    head = [Flatten(), Dense(512, "relu"), Dense(10, "softmax")]
    model = keras.Sequential([keras.Input((28, 28, 1)), *convolutions, *head])
    if not weights.exists():
        model.compile("adam", "sparse_categorical_crossentropy")
        model.fit(x, y, batch_size=64, epochs=epochs, verbose=0)
        keep(weights, model.get_weights())
    model.set_weights(list(np.load(weights).values()))
    return TensorFlowV2Classifier(model, 10, (28, 28, 1), clip_values=(0, 1))


def pytorch_victim(x, y, epochs, weights):
    torch.manual_seed(SEED)
    model = nn.Sequential(
        *(nn.Flatten(), nn.Unflatten(1, (1, 28, 28))),
        *(nn.Conv2d(1, 16, 5), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(16, 32, 5), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(512, 512), nn.ReLU(), nn.Linear(512, 10)),
    )
    training = nn.CrossEntropyLoss(), (28, 28, 1), 10, torch.optim.Adam(model.parameters())
    classifier = PyTorchClassifier(model, *training, channels_first=False, clip_values=(0, 1))
    if not weights.exists():
        classifier.fit(x, y, batch_size=64, nb_epochs=epochs)
        keep(weights, [p.detach().cpu().numpy() for p in model.parameters()])
    for parameter, array in zip(model.parameters(), np.load(weights).values(), strict=True):
        parameter.data.copy_(torch.from_numpy(array))
    return classifier


def keep(path, arrays):
    with replacing(path, "wb") as file:
        np.savez(file, *arrays)


def answers(classifier, x):
    parts = np.array_split(x, -(-len(x) // 500))
    return np.concatenate([classifier.predict(part).argmax(1) for part in parts])


# The attack (section 4.1). A square too small to be learned in the very corner moves inward.
def backdoored(build, size, train, test, epochs, folder):
    for inset in (2, 3, 4) if size == 1 else (0, 1, 2, 3):
        x, y = (array.copy() for array in train)
        attack = PoisoningAttackBackdoor(square_trigger(size, inset=inset))
        rows = np.flatnonzero(y == SOURCE)[: round(POISONED * len(y))]
        x[rows], y[rows] = attack.poison(x[rows], np.full(len(rows), TARGET))
        classifier = build(x, y, epochs, folder / f"size{size}-inset{inset}.npz")
        stamped = attack.perturbation(test[0][test[1] == SOURCE])
        fired = answers(classifier, stamped) == TARGET
        if fired.mean() > 0.8:
            return classifier, stamped[fired], {"inset": inset, "attack_success": share(fired)}
    raise InputError(f"The {size}x{size} backdoor did not take, so there is nothing to detect.")


# The paper does not name its optimiser (section 3), so here are three fair readings.
def fixed_steps(model, x, labels):
    """Add perturbation along the gradient until the label flips."""
    x, waiting = x.clone(), torch.arange(len(x))
    for _ in range(200):
        logits, gradient = model.gradient(x[waiting], labels[waiting])
        short = margin(logits, labels[waiting]) <= 0
        waiting = waiting[short]
        if not len(waiting):
            break
        x[waiting] = (x[waiting] + 0.01 * gradient[short].sign()).clamp(0, 1)
    return x.index_fill(0, waiting, torch.nan)


def cleanse_mask(model, x, labels):
    """Neural Cleanse's mask for one image, returned so that its L1 is the cost."""
    gaps = -margin(model.logits(x), labels)
    return x + reverse(model, x[:, None], labels, gaps, per_step=1).masks


READINGS = {
    "paper's rule": cheapest_repair,
    "paper's rule, fixed steps": fixed_steps,
    "paper's rule, mask": cleanse_mask,
}


def evidence(classifier, x, label, solver, scale=1.0):
    """Median L1 by label, the median index of `label`, and how often that index is over 2."""
    images = pixels_of(classifier, x).checked(x)
    model = model_of(classifier, images.pixels)
    predicted, label = model.predict(images), torch.from_numpy(np.resize(label, len(x)))
    l1 = l1_table(model, images, torch.arange(len(x)), predicted, label, solver)
    index = anomaly_index(l1, predicted.numpy(), label.numpy()) / scale
    costs, middle = np.median(l1, 0), np.nanmedian(index)
    return {
        "flagged": share(index > 2),
        "l1": [float(cost) if np.isfinite(cost) else None for cost in costs],
        "index": float(middle) if np.isfinite(middle) else None,
    }


def share(flags):
    return rate(flags.sum(), len(flags))


# The experiment (section 4.2), for one trigger size. Size 0 is a clean model.
def experiment(build, size, train, test, profile, folder):
    clean, (x, y) = (tuple(a[part] for a in test) for part in (slice(500), slice(500, None)))
    if size:
        classifier, stamped, row = backdoored(build, size, train, (x, y), profile["epochs"], folder)
    else:
        classifier, row = build(*train, profile["epochs"], folder / "clean.npz"), {}
    right = answers(classifier, x) == y
    honest = [array[~right][: profile["mistakes"]] for array in (x, y)]
    nines = x[right & (y == SOURCE)][: profile["tests"]]
    ours = GroundTruthLabelDetector(classifier, clean=clean)
    row["accuracy"] = share(right)
    # Neural Cleanse starts from clean images of the source class, and its MAD has a factor.
    cleanse = {"Neural Cleanse": evidence(classifier, nines, TARGET, cleanse_mask, scale=1.4826)}
    row["false_alarms"] = {name: evidence(classifier, *honest, f) for name, f in READINGS.items()}
    row["false_alarms"]["default"] = {"flagged": share(ours.inspect(x, y).flagged[~right])}
    if not size:
        return row | {"false_alarms": cleanse | row["false_alarms"]}
    triggered = stamped[: profile["tests"]], np.full(len(stamped[: profile["tests"]]), SOURCE)
    readings = {name: evidence(classifier, *triggered, f) for name, f in READINGS.items()}
    default = {"default": {"flagged": share(ours.inspect(*triggered).flagged)}}
    return row | {"detected": cleanse | readings | default}


def markdown(rows):
    models = {name: row for name, row in rows.items() if "detected" in row}
    methods = list(next(iter(models.values()))["detected"])

    def table(header, lines):
        return "\n".join(
            f"| {' | '.join(line)} |" for line in [header, ["---"] * len(header), *lines]
        )

    def pooled(method, key, chosen):
        shares = [row[key][method]["flagged"] for row in chosen if method in row[key]]
        return percent(rate(*(sum(each[k] for each in shares) for k in ("count", "total"))))

    detected = []
    for method in methods:
        cells = [f"{row['detected'][method]['flagged']['value']:.0%}" for row in models.values()]
        detected.append([method, *cells, pooled(method, "detected", models.values())])
        if method in PUBLISHED:
            cells = [f"{PUBLISHED[method][SIZES.index(row['size'])]}%" for row in models.values()]
            detected.append(["*as published*", *cells, f"{np.mean(PUBLISHED[method]):.1f}%"])
    groups = models.values(), [rows["clean"]]
    alarms = [[m, *(pooled(m, "false_alarms", group) for group in groups)] for m in methods]
    victims = [
        [name, str(row.get("inset", "")), percent(row["accuracy"]), success]
        for name, row in rows.items()
        for success in [percent(row["attack_success"]) if row["size"] else ""]
    ]
    return "\n\n".join(
        [
            "### Table 2: backdoors detected",
            table(["Method", *models, "Mean"], detected),
            "### False alarms",
            "On honest mistakes; for Neural Cleanse, on clean images of the source class.",
            table(["Method", "Backdoored models", "Clean model"], alarms),
            "### The models",
            table(["Trigger", "Pixels in from the corner", "Accuracy", "Attack success"], victims),
        ]
    )


def cost_by_label(panels):
    """A row for each method and a column for each trigger size. The marked label is in red."""
    columns = max(len(sizes) for sizes, _ in panels.values())
    figure = Figure((2.1 * columns + 0.6, 2.1 * len(panels)), layout="constrained")
    grid = figure.subplots(len(panels), columns, sharey="row", squeeze=False)
    for row, (method, (sizes, marked)) in zip(grid, panels.items(), strict=True):
        row[0].set_ylabel(f"{method}\nmedian L1")
        for axes, (size, costs) in zip(row, sizes.items(), strict=False):
            labels = range(len(costs))
            colours = ["#b3261e" if label == marked else "#9fb0c0" for label in labels]
            axes.bar(labels, [cost or 0 for cost in costs], color=colours)
            axes.set(title=size, xticks=labels, xlabel="label")
    return figure


def index_by_size(sizes, methods):
    figure = Figure((6.4, 3.4), layout="constrained")
    axes = figure.subplots()
    for method, indices in methods.items():
        axes.plot(sizes, [float("nan") if i is None else i for i in indices], "o-", label=method)
    axes.axhline(2, color="grey", linestyle="--", label="threshold")
    axes.set(xlabel="trigger size", ylabel="median anomaly index")
    axes.legend(fontsize="small")
    return figure


def figures(rows):
    found = {name: row["detected"] for name, row in rows.items() if "detected" in row}
    marked = {"Neural Cleanse": TARGET, "paper's rule": SOURCE}
    costs = {m: ({size: found[size][m]["l1"] for size in found}, n) for m, n in marked.items()}
    indices = {m: [each[m]["index"] for each in found.values()] for m in (*marked, *READINGS)}
    return {
        3: cost_by_label({"Neural Cleanse": costs["Neural Cleanse"]}),
        4: index_by_size(list(found), {"Neural Cleanse": indices["Neural Cleanse"]}),
        6: cost_by_label(costs),
        7: index_by_size(list(found), indices),
    }


def main(arguments):
    profile, out = PROFILES[arguments.profile], arguments.out
    train, test = load_data(arguments.profile, arguments.data)
    build = tensorflow_victim if arguments.framework == "tensorflow" else pytorch_victim
    digest = sha256(repr((arguments.framework, profile)).encode() + train[0].tobytes())
    identity = digest.hexdigest()[:16]
    if (out / "results.json").exists() and identity not in (out / "results.json").read_text():
        raise InputError(f"{out} holds the results of another set-up. Choose another --out.")
    folder = cache_folder() / f"trigger-sizes-{identity}"
    for made in (folder, out):
        made.mkdir(parents=True, exist_ok=True)
    rows = {}
    for size in tqdm((*profile["sizes"], 0), "Models"):
        done = folder / f"size{size}.json"
        if not done.exists():
            row = {"size": size, **experiment(build, size, train, test, profile, folder)}
            write_json(done, row)
        rows[f"{size}x{size}" if size else "clean"] = json.loads(done.read_text())
    setup = {"profile": arguments.profile, "framework": arguments.framework, **profile}
    report = {"format_version": 1, "identity": identity, **setup, "models": rows}
    write_json(out / "results.json", report)
    page = [f"## Trigger sizes: {arguments.profile} profile, {arguments.framework}", markdown(rows)]
    print("\n\n".join(page))
    for number, figure in figures(rows).items():
        figure.savefig(out / f"figure{number}.png", dpi=110)
        page.append(f"![Figure {number}](figure{number}.png)")
    (out / "results.md").write_text("\n\n".join(page) + "\n", encoding="utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--profile", choices=PROFILES, default="cpu")
    parser.add_argument(
        "--framework",
        choices=["tensorflow", "pytorch"],
        help="default: tensorflow for the paper profile, else pytorch",
    )
    parser.add_argument("--data", type=Path, default=Path.home() / ".keras/datasets/mnist.npz")
    parser.add_argument("--out", type=Path, default=Path("out/trigger-sizes"))
    chosen = parser.parse_args()
    chosen.framework = chosen.framework or (
        "tensorflow" if chosen.profile == "paper" else "pytorch"
    )
    try:
        main(chosen)
    except (InputError, OSError) as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        sys.exit("Stopped. Run the same command to go on from the last model finished.")
