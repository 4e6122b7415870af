"""SegNet as an autoencoder: VGG-16's 13 convolutions, and their mirror image.

The decoder puts each value back where the encoder's pooling found it, which suits sparse input.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from bnn.models.locator import half_precision
from bnn.runtime.grid import Grid

BLOCKS = ((1, 2), (2, 2), (4, 3), (8, 3), (8, 3))  # channels in widths, and convolutions
BIAS_SIGMA = 0.3  # tells stations apart from the first step


class Pooled(NamedTuple):
    """What it takes to undo one pooling."""

    indices: Tensor
    size: list[int]


class Encoder(nn.Module):
    """[row, beam, tap] -> [row, latent].

    One path looks alike at every site, so a model that stations share must know which is asking.
    Each station adds a learned bias of its own to every block's channels.
    """

    def __init__(self, grid: Grid, width: int, latent: int, stations: int) -> None:
        super().__init__()
        channels = _channels(width)
        self.blocks = nn.ModuleList(
            _convolutions(before, *[after] * depth)
            for (before, after), (_, depth) in zip(pairwise(channels), BLOCKS, strict=True)
        )
        self.biases = nn.ParameterList(
            BIAS_SIGMA * torch.randn(stations, size, 1, 1) for size in channels[1:]
        )
        self.latent = nn.Linear(math.prod(_bottom(grid, width)), latent)
        # Thousands of features add up to each of these. Unchecked, they outgrow the next layers.
        self.norm = nn.BatchNorm1d(latent)

    def forward(self, image: Tensor, station: Tensor) -> Tensor:
        return self.encode(image, station)[0]

    def encode(self, image: Tensor, station: Tensor) -> tuple[Tensor, list[Pooled]]:
        """The latent features, and what the decoder needs besides."""
        planes, pooled = image[:, None], []
        with half_precision(self, image):
            for block, bias in zip(self.blocks, self.biases, strict=True):
                planes = block(planes)
                size = list(planes.shape[2:])
                planes, indices = functional.max_pool2d(
                    planes, 2, ceil_mode=True, return_indices=True
                )
                planes = planes + bias[station].to(planes.dtype)
                pooled.append(Pooled(indices, size))
        return self.norm(self.latent(planes.flatten(1).float())), pooled


class Decoder(nn.Module):
    """[row, latent] -> [row, beam, tap]. Only training needs it."""

    def __init__(self, grid: Grid, width: int, latent: int) -> None:
        super().__init__()
        self.bottom = _bottom(grid, width)
        self.latent = nn.Linear(latent, math.prod(self.bottom))
        steps = list(zip(pairwise(_channels(width)), BLOCKS, strict=True))
        self.blocks = nn.ModuleList(
            _convolutions(*[after] * depth, before) for (before, after), (_, depth) in steps[:0:-1]
        )
        last = nn.Conv2d(width, 1, 3, padding=1)
        nn.init.zeros_(last.weight)  # else the first errors, summed over all bins, drown the rest
        self.blocks.append(_convolutions(width, width).append(last))

    def forward(self, latent: Tensor, pooled: list[Pooled]) -> Tensor:
        with half_precision(self, latent):
            planes: Tensor = self.latent(latent).unflatten(1, self.bottom)
            for block, (indices, size) in zip(self.blocks, reversed(pooled), strict=True):
                planes = block(functional.max_unpool2d(planes, indices, (2, 2), output_size=size))
        return planes[:, 0].float()


def _channels(width: int) -> list[int]:
    return [1, *(width * factor for factor, _ in BLOCKS)]


def _bottom(grid: Grid, width: int) -> tuple[int, int, int]:
    shrink = 2 ** len(BLOCKS)
    return _channels(width)[-1], math.ceil(grid.beams / shrink), math.ceil(grid.taps / shrink)


def _convolutions(*channels: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for before, after in pairwise(channels):
        convolution = nn.Conv2d(before, after, 3, padding=1, bias=False)
        # Both CPUs and GPUs are faster with the channels innermost.
        convolution.weight.data = convolution.weight.data.to(memory_format=torch.channels_last)
        layers += [convolution, nn.BatchNorm2d(after), nn.ReLU(inplace=True)]
    return nn.Sequential(*layers)
