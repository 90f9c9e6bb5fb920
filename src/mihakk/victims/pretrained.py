"""Opens a Hugging Face name or folder as `pipeline` would, without running any code of its own."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
import transformers
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForSeq2SeqLM,
    AutoModelForSequenceClassification,
    AutoTokenizer,
)
from transformers.models.auto.tokenization_auto import get_tokenizer_config
from transformers.utils import find_adapter_config_file

from mihakk.errors import InputError, one_line
from mihakk.victims.onnx_model import OnnxModel

MOVE_TO_5 = 'pip install --upgrade "transformers>=5"'
IS_BEFORE_5 = transformers.__version__.startswith("4.")
# 5 saves these as 4 does. Of others, 4 may pass over settings, as it does `rope_parameters`.
READ_ALIKE = (
    *("albert", "bert", "camembert", "deberta", "deberta-v2", "distilbert", "electra", "gpt2"),
    *("mpnet", "roberta", "xlm-roberta"),
)
_SIGNS_OF_CODE = ("trust_remote_code", "weights_only", "pytorch checkpoint file")
_OWN_FUNCTION = "Score texts with it in a function of your own, and give file.py:name."


def load_classifier(name: str, onnx: bool = False) -> tuple[Any, Any]:
    """The model, on a GPU if there is one, and its tokenizer. `onnx` allows for an export."""
    if onnx and (export := _export_in(Path(name))):
        with opening(name):
            folder = next(str(f) for f in export.parents[:2] if (f / "config.json").exists())
            config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
            return OnnxModel(export, config), load_tokenizer(folder, config)
    _check_format(name)
    with opening(name):
        load = _load_lora if find_adapter_config_file(name) else _load_whole
        model, tokenizer, missing = load(name, generates=False)
    if missing:
        raise InputError(
            f"{name} is not a trained classifier: it has no weights for "
            f"{', '.join(sorted(missing)[:3])}, so its answers would be random. A language model "
            "needs --prompt and --classes."
        )
    return _on_device(model), tokenizer


def load_language_model(name: str) -> tuple[Any, Any]:
    _check_format(name)
    with opening(name):
        load = _load_lora if find_adapter_config_file(name) else _load_whole
        model, tokenizer, missing = load(name, generates=True)
    if missing:
        raise InputError(f"{name} is no language model: it has no weights for {min(missing)}.")
    return _on_device(model), tokenizer


@contextmanager
def opening(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        cause = one_line(" ".join(str(error).split("\n\n")[0].split())[:300])
        if any(sign in str(error) for sign in _SIGNS_OF_CODE):
            cause = "it needs code of its own, or is damaged. If you trust it, use file.py:name."
        raise InputError(f"Cannot load {name} as a Hugging Face name or folder: {cause}") from error


def _on_device(model: Any) -> Any:
    return model.to(torch.accelerator.current_accelerator(True) or "cpu")


def _export_in(path: Path) -> Path | None:
    """An ONNX file, or the one of a folder that has no other weights."""
    found = [path] if path.suffix.lower() == ".onnx" and path.is_file() else []
    if not [*path.glob("*.safetensors"), *path.glob("pytorch_model*")]:
        found += [*path.glob("*.onnx"), *path.glob("onnx/*.onnx")]
    if len(found) > 1:
        names = one_line(", ".join(file.name for file in found))
        raise InputError(f"{path} holds the ONNX files {names}. Name the one that is deployed.")
    export = found[0].absolute() if found else None
    if export and not any((folder / "config.json").exists() for folder in export.parents[:2]):
        raise InputError(f"The ONNX file {export} needs its config.json and tokenizer beside it.")
    return export


def check_is_readable(kind: str | None, saved_by: str | None) -> None:
    if IS_BEFORE_5 and not re.match(r"[0-4]\.", saved_by or "4.") and kind not in READ_ALIKE:
        cause = one_line(f"This {kind} model was saved by transformers {saved_by}")
        raise InputError(
            f"{cause}, and {transformers.__version__} may misread it. Run: {MOVE_TO_5}"
        )


def has_tokenizer_of_5(name: str) -> bool:
    """If so, 4 may lack its class or mean another by it, but tokenizer.json is the whole of it."""
    return IS_BEFORE_5 and get_tokenizer_config(name).get("backend") == "tokenizers"


@contextmanager
def quietly() -> Iterator[None]:
    """For calls where transformers warns of faults that are not there."""
    level = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    try:
        yield
    finally:
        transformers.logging.set_verbosity(level)


@contextmanager
def eager_scripts() -> Iterator[None]:
    """transformers 4 imports DeBERTa with `torch.jit.script`, which torch 2.16 no longer has."""
    script = getattr(torch.jit, "script", lambda function: function)
    with patch.object(torch.jit, "script", script, create=True):
        yield


@quietly()
def load_tokenizer(name: str, config: Any) -> Any:
    if not has_tokenizer_of_5(name):
        return AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    segments = ["token_type_ids"] * (getattr(config, "type_vocab_size", 0) > 1)
    inputs = ["input_ids", *segments, "attention_mask"]
    inputs = get_tokenizer_config(name).get("model_input_names", inputs)
    return transformers.PreTrainedTokenizerFast.from_pretrained(
        name, extra_special_tokens={}, model_input_names=inputs
    )


def _check_format(name: str) -> None:
    folder = Path(name)
    if "://" in name:
        raise InputError(f"{name} is a URL, not a Hugging Face name or folder. {_OWN_FUNCTION}")
    if folder.is_file():
        raise InputError(
            f"{name} is a file, and loading a saved model object would run its code. Name a "
            "Hugging Face folder, or load it in a script of your own and give file.py:name."
        )
    files = " ".join(file.name for pattern in ("*", "onnx/*") for file in folder.glob(pattern))
    if "model_head.pkl" in files:
        raise InputError(f"{name} is a SetFit model, whose head is a pickle. {_OWN_FUNCTION}")
    if ".onnx" in files and not re.search(r"\.safetensors|pytorch_model", files):
        raise InputError(f"{name} holds ONNX weights only, which can be audited and no more.")
    if "config.json" in files and not re.search(r"token|vocab|\.model|adapter", files):
        raise InputError(f"{name} has no tokenizer. Save it there too, with save_pretrained.")


def _load_whole(name: str, generates: bool) -> tuple[Any, Any, list[str]]:
    model, missing = _load_model(name, name, generates)
    return model, load_tokenizer(name, model.config), missing


@eager_scripts()
def _load_model(name: str, config_from: str, generates: bool) -> tuple[Any, list[str]]:
    """With the names of the weights that it lacks."""
    saved = transformers.PretrainedConfig.get_config_dict(config_from)[0]
    check_is_readable(saved.get("model_type"), saved.get("transformers_version"))
    # These heads have a classifier's weights by name, so they would load as one.
    if task := re.search("TokenClassification|MultipleChoice", str(saved.get("architectures"))):
        kind = "tagging words, as in NER" if "Token" in task[0] else "multiple choice"
        raise InputError(f"{name} is a model for {kind}, and an audit needs one class a text.")
    config = AutoConfig.from_pretrained(config_from, trust_remote_code=False)
    # A config may name kernels to download and run.
    config._attn_implementation = config._experts_implementation = None
    auto: Any = AutoModelForSequenceClassification
    if generates:
        auto = AutoModelForSeq2SeqLM if config.is_encoder_decoder else AutoModelForCausalLM
    model, report = auto.from_pretrained(
        name,
        config=config,
        trust_remote_code=False,
        weights_only=True,
        dtype=torch.float32,
        output_loading_info=True,
    )
    return model, list(report["missing_keys"])


def _load_lora(name: str, generates: bool) -> tuple[Any, Any, list[str]]:
    """Merged into its base. A config or a tokenizer beside the adapter comes before the base's."""
    if not find_spec("peft"):
        raise InputError(
            f'{name} is a LoRA adapter, which needs mihakk[lora]: pip install "peft<1"'
        )
    import peft

    adapter = peft.PeftConfig.from_pretrained(name)
    base = str(adapter.base_model_name_or_path)
    # `megatron_config` has peft import a module of the adapter's choosing.
    is_plain = adapter.peft_type == "LORA" and not vars(adapter)["megatron_config"]
    if not is_plain or find_adapter_config_file(base):
        raise InputError(f"{name} is no plain LoRA adapter on a whole model. {_OWN_FUNCTION}")
    model, missing = _load_model(
        base, name if Path(name, "config.json").exists() else base, generates
    )
    brought = {key.removeprefix("base_model.model.") for key in peft.load_peft_weights(name, "cpu")}
    model = peft.PeftModel.from_pretrained(model, name, config=adapter).merge_and_unload()
    tokenizer = load_tokenizer(name if get_tokenizer_config(name) else base, model.config)
    return model.requires_grad_(), tokenizer, [key for key in missing if key not in brought]
