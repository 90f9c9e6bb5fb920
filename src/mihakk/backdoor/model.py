"""What every algorithm sees of a classifier and of a set of images."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import torch
from torch import Tensor
from torch.nn import functional
from tqdm import tqdm

from mihakk.errors import InputError, blamed_on_model
from mihakk.runs.progress import bar_settings

_PIXELS_PER_BATCH = 8 * 224 * 224  # for which ResNet-50 keeps about 1 GB
_MOST_LAYERS, _WIDEST_LAYER = 8, 2048

# For public calls: a server may make them in inference mode, where no gradient can be taken.
with_autograd = torch.inference_mode(False)


class Images(Protocol):
    """Rows come out as (n, channels, height, width) in 0-1. A tensor will do."""

    def __len__(self) -> int: ...

    def __getitem__(self, rows: Any, /) -> Tensor: ...


def margin(logits: Tensor, labels: Tensor) -> Tensor:
    """How far each label's logit is above the best of the others."""
    index = labels[:, None]
    return logits.gather(1, index)[:, 0] - logits.scatter(1, index, -torch.inf).amax(1)


def lift(logits: Tensor, labels: Tensor) -> Tensor:
    """How far each label's logit is above the mean of all."""
    return logits.gather(1, labels[:, None])[:, 0] - logits.mean(1)


@dataclass(frozen=True)
class Model:
    """A differentiable function from images to logits, always called in bounded batches."""

    function: Callable[[Tensor], Tensor]
    shape: tuple[int, int, int]
    classes: int
    verbose: bool = False
    shortcut: Callable[[Tensor], Tensor] | None = None
    # The logits, after each convolution's or dense layer's input has been shown, channels last.
    watched: Callable[[Tensor, Callable[[Tensor], None]], Tensor] | None = None
    copy: Callable[[], Trainable | None] = lambda: None
    has_gradients: bool = True

    @property
    def quick(self) -> Model:
        """Faster, and perhaps rounded. It serves to search and compare, never to give an answer."""
        return replace(self, function=self.shortcut or self.function)

    @property
    def batch_size(self) -> int:
        return max(1, min(128, _PIXELS_PER_BATCH // (self.shape[1] * self.shape[2])))

    @property
    def is_large(self) -> bool:
        """Every pass is then costly, so a verdict uses fewer hosts and references."""
        return self.shape[1] * self.shape[2] > 100 * 100

    def batches(self, rows: Tensor, task: str, copies: int = 1) -> Iterator[Tensor]:
        """`rows` in parts that fill a batch when each row makes `copies` images."""
        with tqdm(total=len(rows), desc=task, leave=False, **bar_settings(self.verbose)) as bar:
            for part in rows.split(max(1, self.batch_size // copies)) if len(rows) else ():
                yield part
                bar.update(len(part))

    @torch.no_grad()
    def logits(self, x: Tensor) -> Tensor:
        return _finite(torch.cat([self.function(part) for part in x.split(self.batch_size)]))

    def layers(self, x: Tensor) -> tuple[Tensor, list[Tensor]]:
        """The logits and, at several depths, each channel's mean and peak: one row an image."""
        passes = [self._pass(part) for part in x.split(self.batch_size)]
        kept = [torch.cat([each[n] for each in passes]) for n in (*self._depths, -1)]
        return _finite(kept[-1]), kept[:-1] or kept

    @torch.no_grad()
    def _pass(self, x: Tensor) -> list[Tensor]:
        seen: list[Tensor] = []
        if self.watched is None:
            return [self.function(x)]
        logits = self.watched(x, lambda values: seen.append(_pooled(values)))
        return [*seen, logits]

    @cached_property
    def _depths(self) -> list[int]:
        """Past the first layer, which sees only pixels, and where rows are images."""
        two, three = (self._pass(torch.full((n, *self.shape), 0.5))[:-1] for n in (2, 3))
        pairs = zip(two, three, strict=True) if len(two) == len(three) else ()
        found = [n for n, pair in enumerate(pairs) if n and tuple(map(len, pair)) == (2, 3)]
        places = torch.linspace(0, len(found) - 1, min(len(found), _MOST_LAYERS))
        return [found[round(place)] for place in places.tolist()]

    def margins(self, x: Tensor, label: int) -> Tensor:
        return margin(self.logits(x), torch.full((len(x),), label))

    def predict(self, images: Images) -> Tensor:
        labels = torch.empty(len(images), dtype=torch.long)
        for rows in self.batches(torch.arange(len(images)), "Predicting"):
            labels[rows] = self.logits(images[rows]).argmax(1)
        return labels

    @torch.enable_grad()
    def gradient(
        self, x: Tensor, labels: Tensor, lead: Callable[[Tensor, Tensor], Tensor] = margin
    ) -> tuple[Tensor, Tensor]:
        """The logits, and each image's gradient of its label's `lead`."""
        logits, gradients = [], []
        size = self.batch_size
        for part, wanted in zip(x.detach().split(size), labels.split(size), strict=True):
            output = self.function(part.requires_grad_())
            total, gradient = lead(output, wanted).sum(), None
            if total.requires_grad:
                with blamed_on_model("when asked for a gradient"):
                    (gradient,) = torch.autograd.grad(total, part, allow_unused=True)
            if gradient is None:
                raise InputError("The model gives no gradients: its output is cut from its input.")
            gradients.append(gradient)
            logits.append(output.detach())
        return _finite(torch.cat(logits)), _finite(torch.cat(gradients), "gradient")


@dataclass(frozen=True)
class Trainable:
    """A copy of a model, whose answers follow `parameters`. It stays in evaluation mode."""

    model: Model
    parameters: list[Tensor]

    @property
    def weights(self) -> list[Tensor]:
        return [each.detach().float().cpu() for each in self.parameters]

    @torch.no_grad()
    def load(self, weights: Sequence[Tensor]) -> None:
        for parameter, values in zip(self.parameters, weights, strict=True):
            parameter.copy_(values)


def _pooled(values: Tensor) -> Tensor:
    if values.ndim > 2:
        places = tuple(range(1, values.ndim - 1))
        values = torch.cat([values.mean(places), values.amax(places)], 1)
    values = torch.atleast_2d(values).to("cpu", torch.float32, copy=True)
    is_wide = values.shape[1] > _WIDEST_LAYER
    return functional.adaptive_avg_pool1d(values, _WIDEST_LAYER) if is_wide else values


def _finite(values: Tensor, name: str = "output") -> Tensor:
    if not values.sum().isfinite():
        raise InputError(f"The model's {name} holds NaN or infinity, so it cannot be judged.")
    return values
