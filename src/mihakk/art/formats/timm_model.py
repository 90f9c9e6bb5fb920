"""A timm model, by name or folder."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from mihakk.art.formats.loaded import Loaded, opening, shape_and_range, wrapped
from mihakk.art.formats.weights import save_weights


def load(name: str, config: dict[str, Any], size: tuple[int, int] | None) -> Loaded:
    with opening(f"the timm model {name}", "timm"):
        import timm

        source = "local-dir" if Path(name).is_dir() else "hf-hub"
        network = timm.create_model(f"{source}:{name}", pretrained=True)
        settings = timm.data.resolve_model_data_config(network)
        channels, *sides = settings["input_size"]
        settings["input_size"] = channels, *(size or sides)
        transform = timm.data.create_transform(**settings)

    def process(picture: Image.Image) -> np.ndarray:
        return np.asarray(transform(picture.convert("L" if channels == 1 else "RGB")))

    def write(copy: Any, folder: Path) -> None:
        (folder / "config.json").write_text(json.dumps(config, indent=2), encoding="utf-8")
        save_weights(copy.model.state_dict(), folder / "model.safetensors")

    classifier = wrapped(network, *shape_and_range(process, settings["input_size"][1:]))
    loaded = Loaded(classifier, write, processor=process, processor_settings=str(settings))
    names = config.get("label_names") or ()
    pairs = names.items() if isinstance(names, dict) else enumerate(names)
    loaded.name_labels({int(number): str(label) for number, label in pairs})
    return loaded
