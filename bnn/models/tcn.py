"""The paper's learned baseline: a temporal convolutional network along the impulse response.

The delay is its time axis, and each beam is a channel, so it sees all that the ADCPM holds. It is
fitted by maximum likelihood, and its predicted covariance lets the common tracker weigh it.
"""

import math
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from bnn.inference.predictor import Budget, Predictor, perceptron
from bnn.inference.ways import Likelihood, fit_around
from bnn.models.autoencoder_settings import TcnSettings
from bnn.models.examples import Examples, gather, training_device
from bnn.models.locator import Locator, half_precision, seeded, student_files, to_image
from bnn.runtime.grid import Grid
from bnn.survey import Survey

CLOCKS = 8  # channels that tell the time, of which a convolution has no sense


class Block(nn.Module):
    """Two causal convolutions and a shortcut. Time runs from the last tap to the first.

    Only the network's final output is read, so the next block, of twice the dilation, needs every
    other output alone. Striding by two computes just those, and makes every dilation one.
    """

    def __init__(self, inputs: int, outputs: int, stations: int) -> None:
        super().__init__()
        self.first = _causal(inputs, outputs, stride=1)
        self.second = _causal(outputs, outputs, stride=2)
        self.shortcut = nn.Conv1d(inputs, outputs, 1)
        self.bias = nn.Embedding(stations, outputs)  # tells a shared model which station asks
        nn.init.normal_(self.bias.weight, std=0.1)

    def forward(self, lines: Tensor, station: Tensor) -> Tensor:
        hidden = self.first(lines) + self.bias(station)[..., None]
        passed = functional.max_pool1d(lines, 2, ceil_mode=True)  # so that no lone peak is skipped
        result: Tensor = self.second(hidden.relu()).relu() + self.shortcut(passed)
        return result


class Encoder(nn.Module):
    """[row, beam, tap] -> [row, features], with as many blocks as it takes to see every tap."""

    clocks: Tensor

    def __init__(self, grid: Grid, width: int, stations: int) -> None:
        super().__init__()
        depth = math.ceil(math.log2((grid.taps + 3) / 4))  # n blocks see 4 (2^n - 1) + 1 taps
        channels = [
            grid.beams + CLOCKS,
            *(width * 2 ** min(level // 2, 3) for level in range(depth)),
        ]
        self.blocks = nn.ModuleList(Block(*pair, stations) for pair in pairwise(channels))
        self.features = channels[-1]
        self.norm = nn.BatchNorm1d(self.features)
        turns = torch.arange(1, CLOCKS + 1)[:, None] * torch.linspace(0, math.pi, grid.taps)
        self.register_buffer("clocks", turns.cos())

    def forward(self, image: Tensor, station: Tensor) -> Tensor:
        image = torch.cat([image, image.amax(1, keepdim=True) * self.clocks], dim=1)
        with half_precision(self, image):
            for block in self.blocks:
                image = block(image, station)
        features: Tensor = self.norm(image[..., 0].float())
        return features


def train_shared(surveys: Sequence[Survey], settings: TcnSettings) -> list[bytes | None]:
    """One model for all the stations, as an ONNX file for each."""
    grid = surveys[0].grid
    limit = min(settings.max_snapshots, max(100, settings.steps * settings.batch))
    examples = gather(surveys, limit, training_device())
    if examples is None:
        return [None] * len(surveys)
    locator = fit(grid, settings, examples, examples.centres_m(len(surveys)), surveys[0].seed)
    return student_files(locator, grid, examples, label(settings))


def label(settings: TcnSettings) -> str:
    """The size and the budget."""
    return f"shared, width {settings.width}, {settings.steps:,} steps of {settings.batch}"


def fit(
    grid: Grid, settings: TcnSettings, examples: Examples, centres_m: Tensor, seed: int
) -> Locator:
    """The network that maximises the likelihood of the positions."""
    offsets_m = examples.position_m - centres_m[examples.station]
    with seeded(seed):
        encoder = Encoder(grid, settings.width, len(centres_m))
        size = encoder.features
        head = Predictor(perceptron(size, size, size), size, offsets_m)
    locator = Locator(encoder, head, centres_m).to(offsets_m.device)

    def loss(rows: Tensor, likelihood: Likelihood) -> Tensor:
        features = encoder(to_image(examples.levels[rows]), examples.station[rows])
        return -likelihood(features, offsets_m[rows]).mean()

    budget = Budget(
        settings.steps, batch=settings.batch, learning_rate=settings.learning_rate, seed=seed
    )
    fit_around(locator, head, loss, len(examples), budget)
    return locator


def _causal(inputs: int, outputs: int, stride: int) -> nn.Sequential:
    convolution = nn.Conv1d(inputs, outputs, 3, stride, bias=False)
    return nn.Sequential(nn.ConstantPad1d((0, 2), 0.0), convolution, nn.BatchNorm1d(outputs))
