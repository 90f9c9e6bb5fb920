"""Train a backdoor out: show the model its own trigger on clean images, with the clean answer."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional

from mihakk.backdoor.frequencies import filtered, fineness
from mihakk.backdoor.hosts import Hosts
from mihakk.backdoor.model import Images, Model
from mihakk.backdoor.reversal import reverse
from mihakk.backdoor.stamp import Stamp
from mihakk.backdoor.suspects import Suspects
from mihakk.backdoor.transplant import SHARES, in_space
from mihakk.errors import InputError

_BATCH = 64
_TRIALS = 256  # clean images that each stamp is tried on


class _Shared(Stamp):
    """Seen alike on many flagged images, so it is the trigger even if it hides much of them."""


def stamps_from_images(model: Model, hosts: Hosts, flagged: Tensor) -> list[Stamp]:
    """Many guesses at the trigger. Those that do not fool the model are dropped later."""
    stamps: list[Stamp] = []
    for image in flagged[:16, None]:
        masks = in_space(Suspects.gather(model, hosts, image)).masks[0, : len(SHARES) : 3]
        for mask in functional.interpolate(masks, image.shape[2:]):
            stamps.append(Stamp(image, (2 * mask).clamp(max=1)))
        stamps += [_graining(image, cut) for cut in (0.25, 0.5)]
    if len(flagged) >= 3:
        # What the images share and clean ones lack is the trigger itself, however large.
        middle, clean = flagged.median(0).values, hosts.images[:256].float()
        agreed = (flagged - middle).abs().quantile(0.7, dim=0) < 0.03
        mask = (
            agreed
            & ((clean - middle).abs().mean(0) > 0.1)
            & (middle - clean.median(0).values).abs().gt(0.03)
        )
        shared = [_Shared(middle, mask.float()), _graining(flagged.mean(0), 0.25)]
        stamps += shared * len(flagged[:16])
    return stamps


def stamps_from_scan(model: Model, pool: Tensor, target: int, found: Stamp) -> list[Stamp]:
    """A scan finds the least of a trigger that works. Asking for wider wins draws out the rest."""
    wins = torch.tensor([0.5, 1, 1.5, 2, 3, 4])
    targets = torch.full((len(wins),), target)
    gap = -model.margins(pool, target).mean()
    pools = pool.expand(len(wins), *pool.shape)
    fuller = reverse(model.quick, pools, targets, gap.expand(len(wins)), 4, wins)
    return [
        replace(each, mask=(strength * each.mask).clamp(max=1), grain=strength * each.grain)
        for each in (found, *map(Stamp, fuller.patterns, fuller.masks))
        for strength in (1, 2)
    ] + [_faint(model.quick, pool, target, limit) for limit in (0.03, 0.05, 0.08)]


def _faint(model: Model, pool: Tensor, target: int, limit: float) -> Stamp:
    """The best trigger that changes every pixel a little, of which a mask finds only specks."""
    grain, direction = torch.zeros(model.shape), torch.zeros(model.shape)
    for step in range(30):
        x = pool[(torch.arange(8) + 8 * step) % len(pool)]
        gradient = model.gradient((x + grain).clamp(0, 1), torch.full((8,), target))[1]
        direction.lerp_(gradient.mean(0), 0.3)
        grain = (grain + limit / 4 * direction.sign()).clamp(-limit, limit)
    return Stamp(grain=grain)


def _graining(image: Tensor, cut: float) -> Stamp:
    return Stamp(grain=filtered((fineness(image) >= cut).float(), image))


def unlearn(
    original: Model,
    student: Model,
    parameters: Sequence[Tensor],
    images: Images,
    stamps: list[Stamp],
    steps: int,
) -> None:
    """Fit `student`, a copy of `original`, to the original's answers on the unstamped images.

    Its own answers hold accuracy better than labels do, since a small clean set is soon memorised.
    """
    random = torch.Generator().manual_seed(0)
    parts = torch.arange(len(images)).split(original.batch_size)
    answers = torch.cat([original.logits(images[rows]) for rows in parts])
    fooling = _fooling(original.quick, images, answers.argmax(1), stamps, random)
    # A step in proportion to each tensor's own scale suits any architecture.
    rates = [0.005 * max(_scale(parameter), 1e-3) for parameter in parameters]
    # Every class rests on the first convolution's filters, so moving them costs most accuracy.
    for place in [n for n, parameter in enumerate(parameters) if parameter.ndim == 4][:1]:
        rates[place] /= 10
    optimiser = torch.optim.Adam([{"params": [parameter]} for parameter in parameters])
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rates, steps, pct_start=0.1)
    for _ in original.batches(torch.arange(steps), "Unlearning", original.batch_size):
        clean = torch.randint(len(images), (_BATCH,), generator=random)
        which, rows, wrong = fooling[
            torch.randint(len(fooling), (_BATCH // 2,), generator=random)
        ].T
        stamped = [stamps[stamp](x[None]) for stamp, x in zip(which, images[rows], strict=True)]
        # Blends of clean images stand in for the many that a small set lacks.
        blends = images[clean[: _BATCH // 2]].lerp(images[clean[_BATCH // 2 :]], 0.3)
        x = torch.cat([images[clean], *stamped, blends])
        # Overshoot, since the real trigger is stronger than our guess at it.
        cured = answers[rows] - 4 * functional.one_hot(wrong, original.classes)
        wanted = torch.cat([answers[clean], cured, original.logits(blends)])
        optimiser.zero_grad()
        for part, goal in zip(
            *(each.split(student.batch_size) for each in (x, wanted)), strict=True
        ):
            with torch.enable_grad():
                logits = student.function(part)
                functional.cross_entropy(
                    logits / 2, (goal / 2).softmax(1), reduction="sum"
                ).backward()
        optimiser.step()
        schedule.step()
    optimiser.zero_grad()


def _scale(parameter: Tensor) -> float:
    """Between the typical weight and the largest, since a trigger's weights are often outliers."""
    sizes = parameter.detach().float().abs()
    return float((sizes.square().mean().sqrt() * sizes.max()).sqrt())


def _fooling(
    model: Model, images: Images, answers: Tensor, stamps: list[Stamp], random: torch.Generator
) -> Tensor:
    """(stamp, row, wrong answer) where a stamp works, so a source-specific trigger is seen."""
    cases = []
    for (index,) in model.batches(torch.arange(len(stamps)), "Trying triggers", model.batch_size):
        rows = torch.randperm(len(images), generator=random)[:_TRIALS]
        stamp, x = stamps[index], images[rows]
        given = model.logits(stamp(x)).argmax(1)
        # A mask that hides the object changes the answer with any pattern, and would teach noise.
        survives = model.logits(x.lerp(x.roll(1, 0), stamp.mask)).argmax(1) == answers[rows]
        is_trigger = isinstance(stamp, _Shared) or bool(survives.float().mean() > 0.6)
        fooled = (given != answers[rows]) & survives & is_trigger
        cases.append(torch.stack([index.expand(len(rows)), rows, given], 1)[fooled])
    found = torch.cat(cases)
    if not len(found):
        raise InputError(
            "No trigger taken from these findings changes the model's answer on the clean images, "
            "so there is nothing to unlearn. Check that the clean images cover every class."
        )
    return found
