"""The benchmarks' architectures, each small enough to train in a minute on one core."""

import torch
from torch import nn


def _convolution(inputs, outputs, size=3, stride=1, groups=1):
    convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2, groups=groups, bias=False)
    return convolution, nn.BatchNorm2d(outputs)


def _pooled(width, classes):
    return nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(width, classes)


class _Residual(nn.Module):
    def __init__(self, *layers):
        super().__init__()
        self.branch = nn.Sequential(*layers)

    def forward(self, x):
        return x + self.branch(x)


def cnn(shape, classes):
    if shape[0] == 1:  # the paper's
        return nn.Sequential(
            *(nn.Conv2d(1, 16, 5), nn.MaxPool2d(2), nn.ReLU()),
            *(nn.Conv2d(16, 32, 5), nn.MaxPool2d(2), nn.ReLU()),
            *(nn.Flatten(), nn.Linear(512, 512), nn.ReLU(), nn.Linear(512, classes)),
        )
    layers = []
    for inputs, outputs, stride in ((3, 32, 2), (32, 48, 2), (48, 48, 1), (48, 96, 2)):
        layers += [*_convolution(inputs, outputs, stride=stride), nn.ReLU()]
    head = nn.Flatten(), nn.Linear(1536, 128), nn.ReLU(), nn.Linear(128, classes)
    return nn.Sequential(*layers, *head)


def dense(shape, classes):
    hidden = nn.Linear(torch.Size(shape).numel(), 256), nn.ReLU(), nn.Linear(256, 128), nn.ReLU()
    return nn.Sequential(nn.Flatten(), *hidden, nn.Linear(128, classes))


def resnet(shape, classes):
    layers = [*_convolution(shape[0], 16, stride=2), nn.ReLU()]
    for inputs, width in ((16, 32), (32, 64)):
        block = _Residual(*_convolution(width, width), nn.ReLU(), *_convolution(width, width))
        layers += [*_convolution(inputs, width, stride=2), nn.ReLU(), block, nn.ReLU()]
    return nn.Sequential(*layers, *_pooled(64, classes))


def mobilenet(shape, classes):
    layers = [*_convolution(shape[0], 16, stride=2), nn.Hardswish()]
    for inputs, outputs, stride in ((16, 48, 2), (48, 64, 1), (64, 128, 2), (128, 128, 1)):
        layers += [*_convolution(inputs, inputs, stride=stride, groups=inputs), nn.ReLU6()]
        layers += [*_convolution(inputs, outputs, size=1), nn.ReLU6()]
    return nn.Sequential(*layers, *_pooled(128, classes))


class _VisionTransformer(nn.Module):
    def __init__(self, shape, classes, width=64):
        super().__init__()
        self.patches = nn.Conv2d(shape[0], width, shape[1] // 4, shape[1] // 4)
        self.places = nn.Parameter(0.1 * torch.randn(16, width))
        self.blocks = nn.Sequential(
            *(
                nn.TransformerEncoderLayer(
                    width, 2, 2 * width, 0, "gelu", batch_first=True, norm_first=True
                )
                for _ in range(2)
            ),
            nn.LayerNorm(width),
        )
        self.head = nn.Linear(width, classes)

    def forward(self, x):
        tokens = self.patches(2 * x - 1).flatten(2).transpose(1, 2) + self.places
        return self.head(self.blocks(tokens).mean(1))


NETWORKS = {
    "cnn": cnn,
    "dense": dense,
    "resnet": resnet,
    "mobilenet": mobilenet,
    "vit": _VisionTransformer,
}
