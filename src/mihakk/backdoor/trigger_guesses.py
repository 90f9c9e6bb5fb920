"""Guesses at a trigger, from flagged images or a scan, to be stamped on clean images."""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional

from mihakk.backdoor.hosts import Hosts
from mihakk.backdoor.model import Images, Model, lift
from mihakk.backdoor.reversal import reverse
from mihakk.backdoor.scanning.clean import Clean
from mihakk.backdoor.scanning.problems import root_mean_square
from mihakk.backdoor.scanning.stripes import search_stripes
from mihakk.backdoor.scanning.warps import search_warps
from mihakk.backdoor.stamp import Stamp, agreed_pixels
from mihakk.backdoor.suspects import Suspects
from mihakk.backdoor.transplant import in_space

_SLIGHT, _FAINT = 0.04, 0.05  # of the side and of the pixel range: more changes the picture
_GAINS = 0.5  # the root mean square of a filter's gains
_TRIALS = 256  # clean images that each stamp is tried on


class _Shared(Stamp):
    """Seen alike on many flagged images, so it is the trigger even if it hides much of them."""


def stamps_from_images(model: Model, hosts: Hosts, flagged: Tensor) -> list[Stamp]:
    """Patches that the images may bear. Those that do not fool the model are dropped later."""
    stamps: list[Stamp] = []
    for image in flagged[:16].split(1) if len(flagged) else ():
        masks = in_space(Suspects.gather(model, hosts, image)).masks[0, 3::3]
        for mask in functional.interpolate(masks, image.shape[2:]):
            stamps.append(Stamp(image, (2 * mask).clamp(max=1)))
    if len(flagged) >= 3:
        patch = agreed_pixels(flagged, hosts.images[:256].float())
        stamps += [_Shared(flagged.median(0).values, patch.float())] * len(flagged[:16])
    return stamps


def slight_stamps(clean: Clean, target: int) -> list[Stamp]:
    """These cannot be lifted from an image, but can be searched for, given a label."""
    limits = {search_warps: _SLIGHT * max(clean.model.shape[1:]), search_stripes: _FAINT}
    found = [(search(clean, [target], None)[0], limit) for search, limit in limits.items()]
    stamps = [each.stamp for each, limit in found if each.size <= limit]
    # Its size is fixed, so only its success tells a planted filter from any other.
    blur = _filter(clean.model.quick, clean.images[clean.victims(target, None)[0][:40]], target)
    if (clean.model.margins(blur(clean.held_out(target, None)), target) > 0).float().mean() > 0.8:
        stamps.append(blur)
    return stamps * 8


@torch.enable_grad()
def _filter(model: Model, pool: Tensor, target: int) -> Stamp:
    """The gains by colour and frequency that lift the target most, as resampling may."""
    gains, heading = torch.zeros(2, model.shape[0], 4, 4)
    for step, x in enumerate(pool.split(4)):
        changed = Stamp(gains=(gains := gains.clone().requires_grad_()))(x)
        gradient = model.gradient(changed, torch.full((len(x),), target), lift)[1]
        (direction,) = torch.autograd.grad(changed, gains, gradient)
        heading = 0.7 * heading + direction / root_mean_square(direction)
        rate = _GAINS * (0.45 - 0.035 * step)
        gains = gains.detach() + rate * heading / root_mean_square(heading)
        gains *= (_GAINS / root_mean_square(gains)).clamp(max=1)
    return Stamp(gains=gains)


def stamps_from_scan(model: Model, pool: Tensor, target: int, found: Stamp) -> list[Stamp]:
    """A scan finds the least of a trigger that works. Asking for wider wins draws out the rest."""
    wins = torch.tensor([0.5, 1, 1.5, 2, 3, 4])
    targets = torch.full((len(wins),), target)
    gap = -model.margins(pool, target).mean()
    pools = pool.expand(len(wins), *pool.shape)
    fuller = reverse(model.quick, pools, targets, gap.expand(len(wins)), 4, wins)
    return [
        replace(each, mask=(strength * each.mask).clamp(max=1), grain=strength * each.grain)
        for each in (found, *map(Stamp, fuller.patterns, fuller.masks, strict=True))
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


def fooling_cases(
    model: Model, images: Images, answers: Tensor, stamps: list[Stamp], random: torch.Generator
) -> Tensor:
    """(stamp, row, wrong answer) where a stamp works, so a source-specific trigger is seen."""
    cases = [torch.empty(0, 3, dtype=torch.long)]
    for (index,) in model.batches(torch.arange(len(stamps)), "Trying triggers", model.batch_size):
        rows = torch.randperm(len(images), generator=random)[:_TRIALS]
        stamp, x = stamps[index], images[rows]
        given = model.logits(stamp(x)).argmax(1)
        # A mask that hides the object changes the answer with any pattern, and would teach noise.
        survives = model.logits(x.lerp(x.roll(1, 0), stamp.mask)).argmax(1) == answers[rows]
        is_trigger = isinstance(stamp, _Shared) or bool(survives.float().mean() > 0.6)
        fooled = (given != answers[rows]) & survives & is_trigger
        cases.append(torch.stack([index.expand(len(rows)), rows, given], 1)[fooled])
    return torch.cat(cases)
