"""A small network, trained on a set only so that it picks up the set's triggers."""

import math

import torch
from torch import Tensor, nn

from mihakk.backdoor.model import Images, Model
from mihakk.runs import checkpoint

_SIDE, _WIDTHS = 32, (24, 48, 96)
_BATCH, _IMAGES_SHOWN, _FEWEST_EPOCHS, _MOST_EPOCHS = 64, 250_000, 4, 20


def small_network(shape: tuple[int, int, int], classes: int) -> nn.Module:
    """Its first layer strides over a large image, so that it sees each pixel at little cost."""
    stride = max(1, round(max(shape[1:]) / _SIDE))
    layers: list[nn.Module] = []
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        for before, after in zip((shape[0], *_WIDTHS), _WIDTHS, strict=False):
            step = 1 if layers else stride
            layers += [
                nn.Conv2d(before, after, step + 2, step, min(2, step), bias=False),
                nn.MaxPool2d(2, ceil_mode=True),
                nn.BatchNorm2d(after),
                nn.ReLU(),
            ]
        width = nn.Sequential(*layers).eval()(torch.zeros(1, *shape)).numel()
        head = nn.Flatten(), nn.Linear(width, 128), nn.ReLU(), nn.Linear(128, classes)
    return nn.Sequential(*layers, *head).to(memory_format=torch.channels_last).eval()


def epochs_for(rows: int) -> int:
    return min(max(round(_IMAGES_SHOWN / rows), _FEWEST_EPOCHS), _MOST_EPOCHS)


@torch.enable_grad()
def learn(network: nn.Module, model: Model, images: Images, labels: Tensor) -> None:
    device, per_epoch = next(network.parameters()).device, math.ceil(len(labels) / _BATCH)
    steps = epochs_for(len(labels)) * per_epoch
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    rounds = model.batches(torch.arange(steps), "Training a small model", model.batch_size)
    batches: dict[int, tuple[Tensor, ...]] = {}
    network.train()
    for step in checkpoint.training("learner", [labels], rounds, [network, optimiser]):
        epoch, place = divmod(step, per_epoch)
        if epoch not in batches:
            order = torch.randperm(len(labels), generator=torch.Generator().manual_seed(epoch))
            batches = {epoch: order.tensor_split(per_epoch)}
        rows, done = batches[epoch][place], (step + 1) / steps
        x = images[rows].to(device, memory_format=torch.channels_last)
        optimiser.param_groups[0]["lr"] = 4e-3 * min(done / 0.15, (1 - done) / 0.85)
        nn.functional.cross_entropy(network(x), labels[rows].to(device)).backward()
        optimiser.step()
        optimiser.zero_grad()
    network.eval()
