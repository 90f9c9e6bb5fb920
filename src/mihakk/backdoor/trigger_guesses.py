"""Guesses at a trigger, from flagged images or a scan, to be stamped on clean images."""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional

from mihakk.backdoor.hosts import Hosts
from mihakk.backdoor.model import Images, Model
from mihakk.backdoor.reversal import reverse
from mihakk.backdoor.scanning.clean import Clean
from mihakk.backdoor.scanning.stripes import STRIPES
from mihakk.backdoor.scanning.warps import WARPS
from mihakk.backdoor.stamp import Stamp, agreed_pixels
from mihakk.backdoor.suspects import Suspects
from mihakk.backdoor.transplant import in_space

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
    """A warp or stripes cannot be lifted from an image, but the scan finds them given a label."""
    found = [kind.search(clean, [target], None)[0] for kind in (WARPS, STRIPES)]
    return [each.stamp for each in found if each.slight] * 8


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
