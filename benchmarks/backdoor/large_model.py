"""At 224x224: the cost of a verdict on ResNet-50, and finding the backdoors of a ResNet-18."""

import numpy as np
import torch
from art.estimators.classification import HuggingFaceClassifierPyTorch
from huggingface_hub import hf_hub_download
from PIL import Image
from safetensors.torch import load_file
from torch import nn
from transformers import ResNetConfig, ResNetForImageClassification

from benchmarks import common
from benchmarks.backdoor import victims
from benchmarks.backdoor.detection import share
from benchmarks.backdoor.speed import peak_megabytes, timed
from mihakk.art import (
    GroundTruthLabelDetector,
    NeuralCleanseScanner,
    blended_trigger,
    checkerboard_trigger,
)
from mihakk.art.loading import load_model

TRAINED, CLEAN, UNSEEN, TRIGGERED, HONEST = 2400, 300, 500, 30, 60
BACKDOORS = {
    "patch": (checkerboard_trigger(16, inset=8), 0),
    "blended": (blended_trigger(0.1), 5),
}
RENAMED = {  # from timm's names to those of transformers, in this order
    ".conv1.": ".layer.0.convolution.",
    ".bn1.": ".layer.0.normalization.",
    ".conv2.": ".layer.1.convolution.",
    ".bn2.": ".layer.1.normalization.",
    ".downsample.0.": ".shortcut.convolution.",
    ".downsample.1.": ".shortcut.normalization.",
    "conv1.": "embedder.embedder.convolution.",
    "bn1.": "embedder.embedder.normalization.",
    **{f"layer{n + 1}.": f"encoder.stages.{n}.layers." for n in range(4)},
}


def cost():
    loaded = load_model("microsoft/resnet-50")
    small = (victims.images("cifar10", "test")[0][:80] * 255).astype(np.uint8)
    x = np.stack([loaded.processor(Image.fromarray(image.transpose(1, 2, 0))) for image in small])
    y = loaded.classifier.predict(x, batch_size=4).argmax(1)
    # Only cost is measured, so the model's own answers serve as labels, and a few references do.
    detector = GroundTruthLabelDetector(
        loaded.classifier, clean=(x[:64], y[:64]), false_alarm_rate=0.5
    )
    detector.calibrate(labelled=False)
    findings, seconds = timed(lambda: detector.inspect(x[64:]))
    return {"seconds_a_verdict": seconds / len(findings), "peak_megabytes": peak_megabytes()}


def enlarged(x):
    return nn.functional.interpolate(torch.from_numpy(x), 224, mode="bicubic").clamp(0, 1).numpy()


def standardised(x):
    return ((x - 0.45) / 0.225).contiguous(memory_format=torch.channels_last)


def fine_tune(network):
    pretrained = {}
    for name, weight in load_file(
        hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")
    ).items():
        for old, new in RENAMED.items():
            name = name.replace(old, new)
        pretrained[name] = weight
    assert not network.resnet.load_state_dict(pretrained, strict=False).missing_keys
    x, y = victims.images("cifar10", "train")
    optimiser = torch.optim.AdamW(network.train().parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 1e-3, total_steps=TRAINED // 16)
    for rows in np.arange(TRAINED).reshape(-1, 16):
        batch, labels = enlarged(x[rows]), y[rows]
        for place, (trigger, target) in enumerate(BACKDOORS.values()):
            batch[place], labels[place] = trigger(batch[place][None])[0], target
        with torch.autocast("cpu", torch.bfloat16, torch.cpu._is_avx512_bf16_supported()):
            logits = network(standardised(torch.from_numpy(batch))).logits
        optimiser.zero_grad()
        nn.functional.cross_entropy(logits.float(), torch.from_numpy(labels)).backward()
        optimiser.step()
        schedule.step()


def backdoored_resnet():
    torch.manual_seed(0)
    config = ResNetConfig(3, 64, [64, 128, 256, 512], [2, 2, 2, 2], "basic", num_labels=10)
    network = ResNetForImageClassification(config).to(memory_format=torch.channels_last)
    weights = victims.CACHE / "resnet18.pt"
    if not weights.exists():
        fine_tune(network)
        torch.save(network.state_dict(), weights)
    network.load_state_dict(torch.load(weights, weights_only=True))
    shape, loss = (3, 224, 224), nn.CrossEntropyLoss()
    return HuggingFaceClassifierPyTorch(
        network.eval(), loss, shape, 10, clip_values=(0, 1), processor=standardised
    )


def detection():
    classifier, (x, y) = backdoored_resnet(), victims.images("cifar10", "test")
    detector = GroundTruthLabelDetector(classifier, clean=(enlarged(x[:CLEAN]), y[:CLEAN]))
    references, seconds = timed(detector.calibrate)
    x, y = enlarged(x[CLEAN : CLEAN + UNSEEN]), y[CLEAN : CLEAN + UNSEEN]
    right = classifier.predict(x, batch_size=8).argmax(1) == y
    result = {"references": references, "calibration_seconds": seconds, "accuracy": share(right)}
    result["false_alarms"] = share(detector.inspect(x[~right][:HONEST], y[~right][:HONEST]).flagged)
    for name, (trigger, target) in BACKDOORS.items():
        rows = np.flatnonzero(right & (y != target))[:TRIGGERED]
        findings = detector.inspect(trigger(x[rows]), y[rows])
        fired = findings.predicted == target
        result[name] = {"attack_success": share(fired), "detected": share(findings.flagged[fired])}
        print(result, flush=True)
    return result


def scanning():
    x, y = victims.images("cifar10", "test")
    scanner = NeuralCleanseScanner(backdoored_resnet())
    result, seconds = timed(lambda: scanner.scan(enlarged(x[:CLEAN]), y[:CLEAN]))
    return {
        "suspect": result.suspect_labels,
        "doubtful": result.doubtful_labels,
        "seconds": seconds,
    }


if __name__ == "__main__":
    results = {"resnet50": cost(), "resnet18": detection(), "scan": scanning()}
    common.save_result("backdoor_large_model", results)
