"""Opens a Hugging Face name or folder as `pipeline` would, without running any code of its own."""

import re
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers import AutoConfig, AutoModelForSequenceClassification, AutoTokenizer
from transformers.models.auto.tokenization_auto import get_tokenizer_config
from transformers.utils import find_adapter_config_file

from mihakk.errors import InputError, one_line

MOVE_TO_5 = 'pip install --upgrade "transformers>=5"'
IS_BEFORE_5 = transformers.__version__.startswith("4.")
# 5 saves these as 4 does. Of others, 4 may pass over settings, as it does `rope_parameters`.
READ_ALIKE = (
    *("albert", "bert", "camembert", "deberta", "deberta-v2", "distilbert", "electra", "gpt2"),
    *("mpnet", "roberta", "xlm-roberta"),
)
_SIGNS_OF_CODE = ("trust_remote_code", "weights_only", "pytorch checkpoint file")
_OWN_FUNCTION = "Score texts with it in a function of your own, and give file.py:name."


def load_classifier(name: str) -> tuple[Any, Any]:
    """The model, on a GPU if there is one, and its tokenizer."""
    _check_format(name)
    try:
        if find_adapter_config_file(name):
            model, tokenizer, missing = _load_lora(name)
        else:
            config = _load_config(name)
            model, missing = _load_model(name, config)
            tokenizer = load_tokenizer(name, config)
    except InputError:
        raise
    except Exception as error:
        cause = " ".join(str(error).split("\n\n")[0].split())[:300]
        if any(sign in str(error) for sign in _SIGNS_OF_CODE):
            cause = "it needs code of its own, or is damaged. If you trust it, use file.py:name."
        raise InputError(
            one_line(f"Cannot load {name} as a Hugging Face name or folder: {cause}")
        ) from error
    if missing:
        raise InputError(
            f"{name} is not a trained classifier: it has no weights for "
            f"{', '.join(sorted(missing)[:3])}, so its answers would be random."
        )
    if len(tokenizer) <= 2 * len(tokenizer.all_special_tokens):  # 5 makes up an empty one
        raise InputError(f"{name} has no tokenizer. Save it there too, with save_pretrained.")
    return model.to(torch.accelerator.current_accelerator(True) or "cpu"), tokenizer


def check_is_readable(config: Any) -> None:
    _check_version(config.model_type, config.transformers_version)


def load_tokenizer(name: str, config: Any) -> Any:
    # Unless told otherwise, transformers warns of a Mistral bug in any large saved tokenizer.
    options: dict[str, Any] = {} if "stral" in config.model_type else {"fix_mistral_regex": False}
    saved = get_tokenizer_config(name)
    if not (IS_BEFORE_5 and saved.get("backend") == "tokenizers"):
        return AutoTokenizer.from_pretrained(name, trust_remote_code=False, **options)
    # 5 saved it. Its class may be missing from 4, or differ, but tokenizer.json is the whole of it.
    has_segments = getattr(config, "type_vocab_size", 0) > 1 and "Bert" in saved["tokenizer_class"]
    inputs = ["input_ids", *["token_type_ids"] * has_segments, "attention_mask"]
    return transformers.PreTrainedTokenizerFast.from_pretrained(
        name, **options, extra_special_tokens={}, model_input_names=inputs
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
    if (folder / "model_head.pkl").exists():
        raise InputError(f"{name} is a SetFit model, whose head is a pickle. {_OWN_FUNCTION}")
    suffixes = {file.suffix for pattern in ("*", "onnx/*") for file in folder.glob(pattern)}
    if ".onnx" in suffixes and not suffixes & {".safetensors", ".bin"}:
        raise InputError(f"{name} holds ONNX weights only, which are not read. {_OWN_FUNCTION}")


def _check_version(model_type: str, saved_by: str | None) -> None:
    if IS_BEFORE_5 and not re.match(r"[0-4]\.", saved_by or "4.") and model_type not in READ_ALIKE:
        raise InputError(
            one_line(
                f"This {model_type} model was saved by transformers {saved_by}, and "
                f"{transformers.__version__} may misread it. Run: {MOVE_TO_5}"
            )
        )


def _load_config(name: str) -> Any:
    saved = transformers.PretrainedConfig.get_config_dict(name)[0]
    _check_version(saved.get("model_type"), saved.get("transformers_version"))
    # These heads have a classifier's weights by name, so they would load as one.
    if task := re.search(
        "For(TokenClassification|MultipleChoice)", f"{saved.get('architectures')}"
    ):
        kind = "tags words, as for NER" if "Token" in task[1] else "is for multiple choice"
        raise InputError(f"{name} {kind} ({task[1]}), and an audit needs one class a text.")
    config = AutoConfig.from_pretrained(name, trust_remote_code=False)
    # A config may name kernels to download and run.
    config._attn_implementation = config._experts_implementation = None
    return config


def _load_model(name: str, config: Any) -> tuple[Any, list[str]]:
    """With the names of the weights that it lacks."""
    model, report = AutoModelForSequenceClassification.from_pretrained(
        name,
        config=config,
        trust_remote_code=False,
        weights_only=True,
        dtype=torch.float32,
        output_loading_info=True,
    )
    return model, list(report["missing_keys"])


def _load_lora(name: str) -> tuple[Any, Any, list[str]]:
    """Merged into its base. A config or a tokenizer beside the adapter comes before the base's."""
    if not find_spec("peft"):
        raise InputError(f'{name} is a LoRA adapter. Run: pip install "mihakk[lora]"')
    import peft

    adapter = peft.PeftConfig.from_pretrained(name)
    base = str(adapter.base_model_name_or_path)
    # `megatron_config` has peft import a module of the adapter's choosing.
    if (
        adapter.peft_type != "LORA"
        or vars(adapter)["megatron_config"]
        or find_adapter_config_file(base)
    ):
        raise InputError(f"{name} is no plain LoRA adapter on a whole model. {_OWN_FUNCTION}")
    config = _load_config(name if Path(name, "config.json").exists() else base)
    model, missing = _load_model(base, config)
    brought = {key.removeprefix("base_model.model.") for key in peft.load_peft_weights(name, "cpu")}
    model = peft.PeftModel.from_pretrained(model, name, config=adapter).merge_and_unload()
    tokenizer = load_tokenizer(name if get_tokenizer_config(name) else base, config)
    return model.requires_grad_(), tokenizer, [key for key in missing if key not in brought]
