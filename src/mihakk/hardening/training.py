"""Fine-tuning of a Hugging Face text classifier."""

import math
import random
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from tqdm.auto import tqdm

from mihakk.errors import InputError
from mihakk.runs.files import replacing
from mihakk.runs.progress import bar_settings
from mihakk.victims.transformer import may_pad, padded, window_of

# A batch goes through the model in parts of this many tokens, so long texts need no more memory.
_PART_TOKENS = {"cpu": 2048}
_ACCELERATOR_PART_TOKENS = 8192
# oneDNN keeps a kernel for every shape that it has seen, which would add up to gigabytes.
_WIDTH_STEP = 8
_CHECKPOINT_SECONDS = 120
_AGREEMENT_WEIGHT = 2.0


@dataclass(frozen=True)
class Schedule:
    """Freezing the word embeddings, most of a multilingual model's weights, saves much time.

    `bf16` applies only on hardware that has it, as emulating it is many times slower.
    """

    epochs: int = 1
    learning_rate: float = 5e-5
    batch_size: int = 32
    weight_decay: float = 0.01
    decay_rate: bool = True
    freeze_embeddings: bool = True
    bf16: bool = True
    seed: int = 0


def fine_tune(
    model: Any,
    tokenizer: Any,
    texts: Sequence[str],
    labels: Sequence[int],
    schedule: Schedule,
    checkpoint: Path | None = None,
    progress: bool = False,
    vary: Callable[[str, random.Random], str] | None = None,
) -> None:
    """Train `model` in place. A killed run carries on from `checkpoint`, to the same weights.

    With `vary`, the model also gets a changed copy of each text, and learns to answer both alike.
    """
    rng = random.Random(schedule.seed)
    batches = [
        rows for _ in range(schedule.epochs) for rows in _batches(texts, schedule.batch_size, rng)
    ]
    model.get_input_embeddings().requires_grad_(not schedule.freeze_embeddings)
    weights = torch.nn.ParameterList(w for w in model.parameters() if w.requires_grad)
    optimiser = torch.optim.AdamW(weights, weight_decay=schedule.weight_decay, fused=True)
    done = 0
    if checkpoint and checkpoint.exists():
        saved = torch.load(checkpoint, map_location="cpu", weights_only=True)
        weights.load_state_dict(saved["weights"])
        optimiser.load_state_dict(saved["optimiser"])
        done = saved["steps"]

    in_bf16 = schedule.bf16 and has_bf16(model.device)
    saved_at = time.monotonic()
    model.train()
    steps = range(done, len(batches))
    for step in tqdm(steps, "training", len(batches), initial=done, **bar_settings(progress)):
        rows, rng = batches[step], random.Random(f"{schedule.seed}:{step}")
        torch.manual_seed(rng.getrandbits(63))
        views = [[texts[row] for row in rows]]
        if vary:
            views.append([vary(text, rng) for text in views[0]])
        for part, inputs in _parts(model, tokenizer, views):
            with torch.autocast(model.device.type, torch.bfloat16, enabled=in_bf16):
                logits = torch.stack([model(**view).logits.float() for view in inputs])
            (_loss(logits, [labels[rows[index]] for index in part]) / len(rows)).backward()
        if not torch.nn.utils.clip_grad_norm_(weights, 1.0).isfinite():
            raise InputError(f"Training diverged at step {step + 1}. Lower the learning rate.")
        optimiser.param_groups[0]["lr"] = _learning_rate(schedule, step, len(batches))
        optimiser.step()
        optimiser.zero_grad()
        if checkpoint and time.monotonic() - saved_at > _CHECKPOINT_SECONDS:
            state = {"weights": weights.state_dict(), "optimiser": optimiser.state_dict()}
            _save({**state, "steps": step + 1}, checkpoint)
            saved_at = time.monotonic()
    model.eval()


def _save(state: dict[str, Any], checkpoint: Path) -> None:
    try:
        with replacing(checkpoint, "wb") as file:
            torch.save(state, file)
    except RuntimeError as error:  # torch hides a full disk behind an error of its own
        raise InputError(f"Cannot write {checkpoint}: {error.__context__ or error}") from error


def _batches(texts: Sequence[str], size: int, rng: random.Random) -> list[list[int]]:
    """Row numbers in shuffled batches of like length, so that little is spent on padding."""
    order = sorted(range(len(texts)), key=lambda row: len(texts[row]) * rng.uniform(0.9, 1.1))
    batches = [order[start : start + size] for start in range(0, len(order), size)]
    rng.shuffle(batches)
    return batches


def _parts(model: Any, tokenizer: Any, views: list[list[str]]) -> Iterator[tuple[range, list[Any]]]:
    """Runs of the batch, each with the model's inputs for every view."""
    window, count = window_of(model, tokenizer), len(views[0])
    encodings = [tokenizer(view, truncation=True, max_length=window) for view in views]
    lengths = [max(len(encoded.input_ids[row]) for encoded in encodings) for row in range(count)]
    room = _PART_TOKENS.get(model.device.type, _ACCELERATOR_PART_TOKENS) // len(views)
    size = 1
    while may_pad(model, tokenizer) and 2 * size * max(lengths) <= room:
        size *= 2

    def inputs(encoded: Any, part: range) -> Any:
        width = max(len(encoded.input_ids[row]) for row in part)
        if size > 1:
            width = min(math.ceil(width / _WIDTH_STEP) * _WIDTH_STEP, window)
        return padded(model, tokenizer, encoded, part, width)

    for start in range(0, count, size):
        part = range(count)[start : start + size]
        yield part, [inputs(encoded, part) for encoded in encodings]


def _loss(logits: torch.Tensor, labels: list[int]) -> torch.Tensor:
    """`logits` go by view, row and class. Two views of a text pay for any disagreement."""
    if logits.shape[-1] == 1:
        logits = torch.cat([torch.zeros_like(logits), logits], dim=-1)
    logs = logits.log_softmax(dim=-1)
    disagreement = ((logs[0].exp() - logs[-1].exp()) * (logs[0] - logs[-1])).sum()
    return _AGREEMENT_WEIGHT * disagreement - logs.mean(dim=0)[range(len(labels)), labels].sum()


def _learning_rate(schedule: Schedule, step: int, steps: int) -> float:
    share = min((step + 1) / (0.06 * steps), 1.0, (steps - step) / (0.94 * steps))
    return schedule.learning_rate * (share if schedule.decay_rate else 1.0)


def has_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
