"""A transformers model, by name or folder."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from art.estimators.classification import HuggingFaceClassifierPyTorch
from PIL import Image

from mihakk.art.formats.loaded import Loaded, Processor, opening, shape_and_range
from mihakk.errors import InputError, blamed_on_model


def load(name: str, picture_size: tuple[int, int]) -> Loaded:
    from transformers import AutoModelForImageClassification

    with opening(f"{name} as a Hugging Face image classifier with its image processor"):
        model, loading = AutoModelForImageClassification.from_pretrained(
            name,
            trust_remote_code=False,
            weights_only=True,
            dtype=torch.float32,
            attn_implementation="eager",  # a config may otherwise name a kernel to download
            output_loading_info=True,
        )
        processor, process = processor_of(name, getattr(model.config, "num_channels", 3))
    # Tables of positions are not learned, and transformers 5 no longer saves them.
    learned = {key for key, value in model.state_dict().items() if value.is_floating_point()}
    if missing := learned & set(loading["missing_keys"]):
        raise InputError(
            f"{name} is not a trained classifier: it lacks {', '.join(sorted(missing)[:3])}."
        )
    shape, span = shape_and_range(process, picture_size)
    with blamed_on_model("on a blank image from its own processor"):
        classes, loss = max(2, model.config.num_labels), torch.nn.CrossEntropyLoss()
        classifier = HuggingFaceClassifierPyTorch(model, loss, shape, classes, clip_values=span)

    def write(copy: Any, folder: Path) -> None:
        copy.model.save_pretrained(folder)
        processor.save_pretrained(folder)

    settings = processor.to_json_string()
    loaded = Loaded(classifier, write, processor=process, processor_settings=settings)
    loaded.name_labels(real_names(model.config.id2label))
    return loaded


def real_names(id2label: dict[Any, str]) -> dict[int, str]:
    return {int(n): name for n, name in id2label.items() if name != f"LABEL_{n}"}


def processor_of(name: str, channels: int) -> tuple[Any, Processor]:
    from transformers import AutoImageProcessor, __version__

    pillow = {"use_fast": False} if __version__.startswith("4.") else {"backend": "pil"}
    processor = AutoImageProcessor.from_pretrained(name, trust_remote_code=False, **pillow)

    def process(picture: Image.Image) -> np.ndarray:
        pixels = np.atleast_3d(np.asarray(picture.convert("L" if channels == 1 else "RGB")))
        batch = processor(pixels, input_data_format="channels_last", return_tensors="np")
        return batch["pixel_values"][0].astype(np.float32)

    return processor, process
