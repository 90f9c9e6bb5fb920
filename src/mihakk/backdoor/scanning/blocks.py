"""A rectangle of one colour, up to a third of the image. Its size is its area, in pixels.

A free mask as large would fool any model, but a plain block has too few ways to. So blocks are
compared by how much more they do for a label than its own images do in their place.
"""

import itertools
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from mihakk.backdoor.model import Model, margin
from mihakk.backdoor.scanning.clean import Clean, Solution
from mihakk.backdoor.stamp import Stamp
from mihakk.runs import checkpoint

# A block is a row of numbers: top, bottom, left, right, and then its colour.
_SIDES = (0.2, 2 / 7, 0.4, 0.55)  # of the squares to start from, as shares of the image's side
_LARGEST = 0.36
_MOST_SOURCES, _PROBES = 48, 30  # of the images that every square is tried on
_STARTS, _CLIMBERS, _MOST_MOVES = 3, 4, 9  # climbs a target, and each one's images and moves


def search_blocks(clean: Clean, targets: list[int]) -> list[Solution]:
    """Squares are tried on a few images of each source, and each target's best are refined."""
    model = clean.model.quick
    common = clean.sources(_most_sources(model)).tolist()
    sources: list[int | None] = common if len(common) > 1 else [None]
    each = max(1, (_PROBES // 3 if model.is_large else _PROBES) // len(sources))
    probes = torch.stack([clean.images[clean.victims(-1, s)[0][:each]] for s in sources])
    logits = model.logits(probes.flatten(0, 1))
    leads, squares = checkpoint.resumed("grid", (probes, logits), partial(_screen, model, probes))
    # On a model that blocks hardly move, a small gain is many times the others' and means nothing.
    floor = max(float(margin(logits, logits.argmax(1)).median()) / 4, 1e-6)
    found = []
    for (label,) in model.batches(torch.tensor(targets), "Fitting blocks", model.batch_size):
        target = int(label)
        ranked = leads[:, target].argsort(descending=True).tolist()
        starts = [(sources[n], squares[n, target]) for n in ranked if sources[n] != target]
        refined = [_refined(clean, target, *start, floor) for start in starts[:_STARTS]]
        best = min(refined, key=lambda solution: solution.cost)
        obeyed = model.margins(best.stamp(clean.held_out(target, None)), target) > 0
        found.append(replace(best, source=None) if obeyed.float().mean() > 0.8 else best)
    return found


def screening_passes(model: Model) -> int:
    sources = min(model.classes, _most_sources(model))
    return len(_squares(*model.shape)) * max(sources, _PROBES // (3 if model.is_large else 1))


def _most_sources(model: Model) -> int:
    """Where most sources must go untried anyway, a large model's passes are spent on few."""
    return _PROBES // 3 if model.is_large and model.classes > _MOST_SOURCES else _MOST_SOURCES


def _refined(
    clean: Clean, target: int, source: int | None, square: Tensor, floor: float
) -> Solution:
    model, held = clean.model.quick, clean.held_out(target, source)
    x = clean.images[clean.victims(target, source)[0][: _CLIMBERS // (1 + model.is_large)]]
    case = x, square, model.margins(x, target)
    (block,) = checkpoint.resumed("block", case, partial(_climb, model, x, square, target))
    mask = _masks(block[None], *model.shape[1:])[0].float()
    stamp = Stamp(block[4:, None, None].expand(model.shape), mask)
    own = clean.own(target)
    natural = held.lerp(own[torch.arange(len(held)) % len(own)], mask) if len(own) else held
    gain = (model.margins(stamp(held), target) - model.margins(natural, target)).mean()
    worth = max(float(gain), 0) / float(mask.mean()) ** 0.25  # area alone buys a little
    return Solution(stamp, source, float(mask.sum()), 1 / (worth + floor))


def _screen(model: Model, probes: Tensor) -> list[Tensor]:
    """For each source and label, the best lead that a square gives, and that square."""
    squares = _squares(*model.shape)
    leads = torch.full((len(probes), model.classes), -torch.inf)
    best = torch.zeros_like(leads, dtype=torch.long)
    x = probes.flatten(0, 1)
    for rows in model.batches(torch.arange(len(squares)), "Trying blocks", len(x)):
        logits = model.logits(_painted(x, squares[rows]))
        first, second = logits.topk(2).values.T[..., None]
        margins = logits - second.where(logits == first, first)
        lead, which = margins.view(len(rows), *probes.shape[:2], -1).mean(2).max(0)
        leads, best = leads.maximum(lead), rows[which].where(lead > leads, best)
    return [leads, squares[best]]


def _squares(channels: int, height: int, width: int) -> Tensor:
    def spans(side: int, share: float) -> list[tuple[float, float]]:
        length = max(1, round(share * side))
        count = int(np.ceil((side - length) / (0.6 * length))) + 1
        return [(start, start + length) for start in np.linspace(0, side - length, count).round()]

    colours = list(itertools.product((0, 1), repeat=3 if channels == 3 else 1))
    return torch.tensor(
        [
            (*down, *across, *colour)
            for share in _SIDES
            for down, across in itertools.product(spans(height, share), spans(width, share))
            for colour in colours
        ]
    ).float()


def _climb(model: Model, x: Tensor, block: Tensor, target: int) -> list[Tensor]:
    """Move one edge, the whole block or one channel of its colour, whichever helps most."""
    height, width = model.shape[1:]
    single = torch.eye(len(block))
    moves = torch.cat([single, single[0:4:2] + single[1:4:2]])
    moves = torch.cat([torch.zeros(1, len(block)), moves, -moves])
    ends = torch.tensor([height, height, width, width, *[1] * (len(block) - 4)])
    step = torch.cat([(ends[:4] / 32).round().clamp(min=1), ends[4:] / 4])
    stride = 2
    for _ in range(_MOST_MOVES):
        tried = (block + stride * step * moves).clamp(min=0).minimum(ends).unique(dim=0)
        sides = (tried[:, 1:4:2] - tried[:, 0:4:2]) / ends[1:4:2]
        allowed = (sides.amin(1) >= 1 / 8) & (sides.prod(1) <= _LARGEST)
        tried = tried[allowed | (tried == block).all(1)]
        leads = model.margins(_painted(x, tried), target).view(-1, len(x)).mean(1)
        best = tried[leads.argmax()]
        stride -= best.equal(block)  # finer steps when none helps, and then done
        if not stride:
            break
        block = best
    return [block]


def _masks(blocks: Tensor, height: int, width: int) -> Tensor:
    top, bottom, left, right = blocks.T[:4, :, None, None, None]
    down, across = torch.arange(height)[:, None], torch.arange(width)
    return (top <= down) & (down < bottom) & (left <= across) & (across < right)


def _painted(x: Tensor, blocks: Tensor) -> Tensor:
    """All the images under the first block, then under the second, and so on."""
    masks = _masks(blocks, *x.shape[2:])[:, None]
    return blocks[:, None, 4:, None, None].where(masks, x).flatten(0, 1)
