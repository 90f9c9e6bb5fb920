"""Fine-tuning of a Hugging Face text classifier."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from tqdm.auto import tqdm


@dataclass(frozen=True)
class Schedule:
    """Freezing the word embeddings, most of a multilingual model's weights, saves much time."""

    epochs: int = 1
    learning_rate: float = 5e-5
    batch_size: int = 32
    weight_decay: float = 0.01
    decay_rate: bool = True
    freeze_embeddings: bool = True
    bf16: bool = True
    seed: int = 0


def batches_by_length(lengths: Sequence[int], size: int, rng: random.Random) -> list[list[int]]:
    """Row numbers in shuffled batches of like length, so that little is spent on padding."""
    order = sorted(range(len(lengths)), key=lambda row: lengths[row] * rng.uniform(0.9, 1.1))
    batches = [order[start : start + size] for start in range(0, len(order), size)]
    rng.shuffle(batches)
    return batches


def logits_of(model: Any, tokenizer: Any, texts: Sequence[str], window: int) -> torch.Tensor:
    inputs = tokenizer(
        list(texts), padding=True, truncation=True, max_length=window, return_tensors="pt"
    )
    logits: torch.Tensor = model(**inputs.to(model.device)).logits
    return logits.float()


def fine_tune(
    model: Any,
    tokenizer: Any,
    texts: Sequence[str],
    labels: Sequence[int],
    schedule: Schedule,
    window: int = 512,
) -> None:
    """Train `model` in place."""
    lengths = [len(text) for text in texts]
    targets = torch.tensor(labels, device=model.device)
    rng = random.Random(schedule.seed)
    torch.manual_seed(schedule.seed)
    model.get_input_embeddings().requires_grad_(not schedule.freeze_embeddings)
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    optimiser = torch.optim.AdamW(
        weights, lr=schedule.learning_rate, weight_decay=schedule.weight_decay, fused=True
    )
    steps = schedule.epochs * math.ceil(len(lengths) / schedule.batch_size)

    def warm_up_then_decay(step: int) -> float:
        return min((step + 1) / (0.06 * steps), 1.0, (steps - step) / (0.94 * steps))

    pace = torch.optim.lr_scheduler.LambdaLR(
        optimiser, warm_up_then_decay if schedule.decay_rate else lambda step: 1.0
    )
    model.train()
    with tqdm(total=steps, desc="training", unit="batch", disable=None) as progress:
        for _ in range(schedule.epochs):
            for rows in batches_by_length(lengths, schedule.batch_size, rng):
                with torch.autocast(model.device.type, torch.bfloat16, enabled=schedule.bf16):
                    logits = logits_of(model, tokenizer, [texts[row] for row in rows], window)
                    loss = torch.nn.functional.cross_entropy(logits, targets[rows])
                loss.backward()
                torch.nn.utils.clip_grad_norm_(weights, 1.0)
                optimiser.step()
                pace.step()
                optimiser.zero_grad()
                progress.update()
    model.eval()
