"""A digest of all that decides a Hugging Face model's answers."""

import json
from collections.abc import Iterator
from typing import Any

import torch

from mihakk.runs.provenance import digest_of
from mihakk.victims.transformer import window_of

# Settings that say where a model came from, or how it generates, and decide no answer.
_IDLE_SETTINGS = {"architectures", "dtype", "transformers_version", "use_cache"}


def digest_of_model(model: Any, tokenizer: Any) -> str:
    return digest_of(_deciding_parts(model, tokenizer))


def _deciding_parts(model: Any, tokenizer: Any) -> Iterator[Any]:
    settings = json.loads(model.config.to_json_string())
    yield json.dumps({k: v for k, v in settings.items() if k not in _IDLE_SETTINGS}, sort_keys=True)
    yield f"{window_of(model, tokenizer)} {tokenizer.truncation_side}"
    if tokenizer.is_fast:
        # The first parts hold the last call's padding and truncation.
        yield tokenizer.backend_tokenizer.to_str().partition('"added_tokens"')[2]
    else:
        yield repr((sorted(tokenizer.get_vocab().items()), tokenizer.tokenize("Éa أَ ـة")))
    for name, weight in sorted(model.state_dict().items()):
        yield name
        yield weight.detach().cpu().contiguous().view(-1).view(torch.uint8).numpy()
