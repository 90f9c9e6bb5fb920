"""Fine-tuning of a Hugging Face text classifier."""

import math
import random
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from tqdm.auto import tqdm

from mihakk.arabic.words import Span
from mihakk.errors import InputError
from mihakk.runs.files import replacing
from mihakk.runs.progress import bar_settings
from mihakk.victims.transformer import may_pad, padded, window_of

# A batch goes through the model in parts of this many tokens, so long texts need no more memory.
_PART_TOKENS = {"cpu": 2048}
_ACCELERATOR_PART_TOKENS = 8192
# In bf16, oneDNN keeps a kernel for every shape that it has seen, which would add up to gigabytes.
_WIDTH_STEP = 8
_CHECKPOINT_SECONDS = 120
_AGREEMENT_WEIGHT = 2.0

# From a text, its tokens' places and the gradient at their embeddings, to a changed copy.
Vary = Callable[[str, Sequence[Span], Tensor, random.Random], str]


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
    vary: Vary | None = None,
) -> None:
    """Train `model` in place. A killed run carries on from `checkpoint`, to the same weights.

    With `vary`, the model also gets a changed copy of each text, and learns to answer both alike.
    That copy is all the noise that it needs, so dropout is off.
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
    room = _PART_TOKENS.get(model.device.type, _ACCELERATOR_PART_TOKENS) // (2 if vary else 1)
    room = room if may_pad(model.eval(), tokenizer) else 0
    model.train(vary is None)
    steps = range(done, len(batches))
    for step in tqdm(steps, "training", len(batches), initial=done, **bar_settings(progress)):
        rows, rng = batches[step], random.Random(f"{schedule.seed}:{step}")
        torch.manual_seed(rng.getrandbits(63))
        for part in _parts(model, tokenizer, [texts[row] for row in rows], room):
            some = [texts[rows[index]] for index in part]
            truth = torch.tensor([labels[rows[index]] for index in part], device=model.device)
            views = _views(model, tokenizer, some, truth, in_bf16, vary, rng)
            (_loss(views, truth) / len(rows)).backward()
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


def _parts(model: Any, tokenizer: Any, texts: list[str], room: int) -> list[range]:
    """Runs of the batch, each of one text or within `room` tokens."""
    encoded = tokenizer(texts, truncation=True, max_length=window_of(model, tokenizer))
    longest = max(map(len, encoded.input_ids))
    size = 1
    while 2 * size * longest <= room:
        size *= 2
    return [range(len(texts))[start : start + size] for start in range(0, len(texts), size)]


def _logits(model: Any, tokenizer: Any, texts: list[str], in_bf16: bool) -> tuple[Tensor, Any]:
    window = window_of(model, tokenizer)
    encoded = tokenizer(texts, truncation=True, max_length=window)
    width = max(map(len, encoded.input_ids))
    if len(texts) > 1 and in_bf16:
        width = min(math.ceil(width / _WIDTH_STEP) * _WIDTH_STEP, window)
    with torch.autocast(model.device.type, torch.bfloat16, enabled=in_bf16):
        logits = model(**padded(model, tokenizer, encoded, range(len(texts)), width)).logits.float()
    if logits.shape[-1] == 1:
        logits = torch.cat([torch.zeros_like(logits), logits], dim=-1)
    return logits, encoded


def _views(
    model: Any,
    tokenizer: Any,
    texts: list[str],
    truth: Tensor,
    in_bf16: bool,
    vary: Vary | None,
    rng: random.Random,
) -> Tensor:
    """The logits by view, row and class: of the texts, and of their changed copies, if any."""
    if vary is None:
        return _logits(model, tokenizer, texts, in_bf16)[0][None]
    table, embedded = model.get_input_embeddings(), []
    with table.register_forward_hook(lambda _, __, out: embedded.append(out.requires_grad_())):
        logits, encoded = _logits(model, tokenizer, texts, in_bf16)
    is_true = torch.nn.functional.one_hot(truth, logits.shape[1]).bool()
    harm = logits.masked_fill(is_true, -math.inf).amax(dim=1) - logits[is_true]
    # An encoder-decoder may read its text through a table other than the one that it names.
    gradients = table.weight.new_zeros(len(texts), 1, table.weight.shape[1])
    if embedded:
        (gradients,) = torch.autograd.grad(harm.sum(), embedded[0], retain_graph=True)
    spans = [each.offsets for each in encoded.encodings or ()] or [[]] * len(texts)
    copies = [vary(*row, rng) for row in zip(texts, spans, gradients.float(), strict=True)]
    return torch.stack([logits, _logits(model, tokenizer, copies, in_bf16)[0]])


def _loss(logits: Tensor, truth: Tensor) -> Tensor:
    """Two views of a text pay for any disagreement."""
    logs = logits.log_softmax(dim=-1)
    disagreement = ((logs[0].exp() - logs[-1].exp()) * (logs[0] - logs[-1])).sum()
    return _AGREEMENT_WEIGHT * disagreement - logs.mean(dim=0)[range(len(truth)), truth].sum()


def _learning_rate(schedule: Schedule, step: int, steps: int) -> float:
    share = min((step + 1) / (0.06 * steps), 1.0, (steps - step) / (0.94 * steps))
    return schedule.learning_rate * (share if schedule.decay_rate else 1.0)


def has_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
