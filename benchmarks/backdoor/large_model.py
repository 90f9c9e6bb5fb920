"""Time and peak memory of four verdicts on ResNet-50, at 224x224 with 1,000 classes."""

import numpy as np
from PIL import Image

from benchmarks import common
from benchmarks.backdoor import victims
from benchmarks.backdoor.speed import peak_megabytes, timed
from mihakk.art import GroundTruthLabelDetector
from mihakk.art.loading import load_model

if __name__ == "__main__":
    loaded = load_model("microsoft/resnet-50")
    small = (victims.images("cifar10", "test")[0][:16] * 255).astype(np.uint8)
    x = np.stack([loaded.processor(Image.fromarray(image.transpose(1, 2, 0))) for image in small])
    y = loaded.classifier.predict(x, batch_size=4).argmax(1)
    # Only cost is measured, so the model's own answers serve as labels, and a few references do.
    y[:3] = (y[:3] + 1) % 1000
    detector = GroundTruthLabelDetector(
        loaded.classifier, clean=(x[:6], y[:6]), false_alarm_rate=0.5
    )
    references, calibration = timed(detector.calibrate)
    findings, seconds = timed(lambda: detector.inspect(x[8:12], (y[8:12] + 1) % 1000))
    results = {
        "seconds_a_reference": calibration / references,
        "references": references,
        "seconds_a_verdict": seconds / len(findings),
        "peak_megabytes": peak_megabytes(),
    }
    common.save_result("backdoor_large_model", results)
