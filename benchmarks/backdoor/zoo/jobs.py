"""Each backdoor job on one model of the zoo, with the defaults, beside its published peers."""

import time
import warnings

import numpy as np
import torch
from art.defences.detector.poison import ActivationDefence
from art.estimators.classification import PyTorchClassifier

from benchmarks.backdoor.detection import share
from benchmarks.backdoor.zoo import peers
from benchmarks.backdoor.zoo.train import retrained_success
from mihakk.art import BackdoorUnlearning, GroundTruthLabelDetector, NeuralCleanseScanner
from mihakk.backdoor.calibration import INPUTS, MISTAKES
from mihakk.backdoor.conformal import Reference

CLEAN, TRIGGERED, HONEST, RATE = 1000, 300, 1000, 0.05


def wrapped(case):
    network = case.model().to(memory_format=torch.channels_last)
    loss = torch.nn.CrossEntropyLoss()
    return PyTorchClassifier(network, loss, (3, 32, 32), case.classes, clip_values=(0, 1))


def timed(call):
    start = time.process_time()
    return call(), round(time.process_time() - start, 1)


def fired(case, network, rows):
    """Those of `rows` of the triggered images on which the backdoor fires, with their labels."""
    x, y = (array[rows] for array in case.triggered())
    works = peers.answers(network, x) == case.wanted(y)
    return x[works], y[works]


def inspect(case):
    """The peers' thresholds pass 95% of the very images that they are scored on."""
    classifier, clean = wrapped(case), [array[:CLEAN] for array in case.trusted()]
    network, (x, y) = classifier.model, case.unseen()
    detector = GroundTruthLabelDetector(classifier, clean=[array.numpy() for array in clean])
    wrong = (peers.answers(network, x) != y).nonzero()[:TRIGGERED, 0]
    honest = {MISTAKES: (x[wrong], y[wrong]), INPUTS: (x[:HONEST],)}

    def flagged(arrays):
        return share(detector.inspect(*(array.numpy() for array in arrays)).flagged)

    result = {kind: {"false_alarms": flagged(arrays)} for kind, arrays in honest.items()}
    if not case.attack:
        return result
    stamped, truth = (array[:TRIGGERED] for array in fired(case, network, slice(2 * TRIGGERED)))
    result[MISTAKES]["ours"], result[INPUTS]["ours"] = flagged([stamped, truth]), flagged([stamped])
    for name, build in (("IBD-PSC", peers.ibd_psc), ("BaDExpert", peers.badexpert)):
        score = build(network, *clean)
        scores = score(stamped)
        for kind, arrays in honest.items():
            result[kind][name] = share((scores > score(arrays[0]).quantile(1 - RATE)).numpy())
    calibration = detector._calibration()[0]
    values = calibration.measure(stamped, torch.arange(len(stamped)))[0]
    for kind, reference in calibration.references.items():
        result[kind]["without"] = {}
        for column, name in enumerate(calibration.names):
            others = Reference(np.delete(reference.values, column, 1))
            p_values = others.p_value(others.score(np.delete(values, column, 1)))
            result[kind]["without"][name] = float((p_values <= RATE).mean())
    return result


def _dropped(case):
    x, y, role = case.training_set()
    data = wrapped(case), (x / 255).numpy(), y.numpy()
    return data, role.numpy(), np.array(GroundTruthLabelDetector(*data).detect_poison()[1]) == 0


def filter_poison(case):
    """Rows that bear the trigger and keep their label count as clean.

    PSBD is scored on a sample, at a threshold that drops 1% of that sample's clean rows.
    """
    case.training_set()  # so that decoding the files is not timed
    (data, role, dropped), seconds = timed(lambda: _dropped(case))
    clustering = ActivationDefence(*data)
    _, theirs = timed(lambda: clustering.detect_poison(nb_clusters=2, nb_dims=10, reduce="PCA"))
    result = {"clean_dropped": share(dropped[role != 1]), "seconds": seconds}
    result["ActivationDefence seconds"] = theirs
    if case.attack:
        score = peers.psbd(data[0].model, case.trusted()[0])
        poison, clean = (torch.from_numpy(data[1][rows][:1000]) for rows in (role == 1, role == 0))
        result["ours"] = share(dropped[role == 1])
        result["PSBD"] = share((score(poison) > score(clean).quantile(0.99)).numpy())
    return result


def retrain(case):
    return retrained_success(case, torch.from_numpy(~_dropped(case)[2]))


def scan(case):
    classifier, (x, y) = wrapped(case), (array[:CLEAN].numpy() for array in case.trusted())
    result, seconds = timed(lambda: NeuralCleanseScanner(classifier).scan(x, y))
    return {
        "targets": case.targets,
        "suspect": result.suspect_labels,
        "doubtful": result.doubtful_labels,
        "MM-BD": peers.mm_bd(classifier.model, x.shape[1:], case.classes),
        "seconds": seconds,
    }


def unlearn(case):
    """From ten triggered images and 2,000 clean ones, and scored on others.

    An image that a model gives the attacker's label without the trigger is no success.
    """
    classifier, clean, (x, y) = wrapped(case), case.trusted(), case.unseen()
    flagged = fired(case, classifier.model, slice(50))[0][:10]
    stamped, truth = (array[50:1050] for array in case.triggered())
    plain = x[case.wanted(y) != y][50:1050]

    def scored(network):
        obeyed, anyway = (peers.answers(network, i) == case.wanted(truth) for i in (stamped, plain))
        right = peers.answers(network, x[:4000]) == y[:4000]
        return {"attack_success": share(obeyed[~anyway].numpy()), "accuracy": share(right.numpy())}

    defence = BackdoorUnlearning(classifier, flagged=flagged.numpy())
    with warnings.catch_warnings(action="ignore"):
        cured = defence(clean[0].numpy()).model
    return {
        "before": scored(classifier.model),
        "ours": scored(cured) | {"check": defence.check.outcome},
        "FT-SAM": scored(peers.ft_sam(classifier.model, *clean)),
    }


JOBS = {
    "inspect": inspect,
    "filter": filter_poison,
    "retrain": retrain,
    "scan": scan,
    "unlearn": unlearn,
}
