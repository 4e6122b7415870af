"""Any network, made to predict a Gaussian."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn

from bnn.inference.bbk import moments
from bnn.inference.gaussian import Moments, covariance, covariance_size, log_density

# Of the targets' widest sigma. Without a floor, a target that never varies, such as the height of
# a car's antenna, has an endless likelihood and takes over the fit.
SIGMA_FLOOR = 1e-4
# The epistemic output starts from nothing in a student, whose rate is low to spare the rest.
EPISTEMIC_GAIN = 10.0


@dataclass(frozen=True)
class Data:
    """What a teacher and a student learn from: the two data sets of Algorithm 1."""

    inputs: Tensor  # [row, ...]
    targets: Tensor  # [row, axis]
    unlabelled: Tensor  # [any rows, ...], wherever the student's uncertainty should hold


@dataclass(frozen=True)
class Budget:
    """How long and how hard to train."""

    steps: int = 1000  # of Adam, in the first fit
    student_steps: int = 500  # of Adam, in whatever follows it
    batch: int = 128
    learning_rate: float = 3e-3
    student_learning_rate: float = 3e-4
    samples: int = 40  # the paper's L
    thin: int = 5  # SGLD steps from one sample to the next
    prior_sigma: float = 1.0
    dropout: float = 0.02  # of MC dropout alone
    seed: int = 0


class Predictor(nn.Module):
    """`body`, which gives [row, features], under outputs for a mean and two covariances.

    `targets` [row, axis] only set the outputs' scale. The epistemic covariance is zero until a
    teacher has taught it, and is then predicted as a multiple of the aleatoric one.
    """

    offset: Tensor
    scale: Tensor
    floor: Tensor
    level: Tensor

    def __init__(self, body: nn.Module, features: int, targets: Tensor) -> None:
        super().__init__()
        self.axes = targets.shape[1]
        self.body = body
        self.mean = nn.Linear(features, self.axes)
        self.aleatoric = nn.Linear(features, covariance_size(self.axes))
        self.epistemic = nn.Linear(features, covariance_size(self.axes))
        for parameter in (*self.aleatoric.parameters(), *self.epistemic.parameters()):
            nn.init.zeros_(parameter)
        sigma = targets.std(0, correction=0).float().cpu()
        floor = (SIGMA_FLOOR * sigma.max()).clamp(min=1e-6)
        self.register_buffer("offset", targets.mean(0).float().cpu())
        self.register_buffer("scale", sigma.clamp(min=floor))
        self.register_buffer("floor", floor**2 * torch.eye(self.axes))
        self.register_buffer("level", torch.zeros(()))

    def forward(self, inputs: Tensor) -> Moments:
        features = self.body(inputs)
        raw = self.aleatoric(features) + EPISTEMIC_GAIN * self.epistemic(features)
        return Moments(*self._gaussian(features), self.level * self._covariance(raw))

    def log_likelihood(self, inputs: Tensor, targets: Tensor) -> Tensor:
        """[row]. Equation 7, with the predicted noise."""
        mean, noise = self._gaussian(self.body(inputs))
        return log_density(targets - mean, noise)

    def rough_likelihood(self, inputs: Tensor, targets: Tensor) -> Tensor:
        """[row]. Moves the mean by its plain distance from the target, and the noise behind it."""
        mean, noise = self._gaussian(self.body(inputs))
        distance: Tensor = (targets - mean).norm(dim=1) / self.scale.max()
        return log_density(targets - mean.detach(), noise) / 4 - 10 * distance

    def weights(self) -> list[Tensor]:
        """The parameters that the likelihood depends on."""
        return [p for part in (self.body, self.mean, self.aleatoric) for p in part.parameters()]

    def _gaussian(self, features: Tensor) -> tuple[Tensor, Tensor]:
        noise = self._covariance(self.aleatoric(features)) + self.floor
        return self.offset + self.scale * self.mean(features), noise

    def _covariance(self, raw: Tensor) -> Tensor:
        return self.scale[:, None] * self.scale * covariance(raw, self.axes)


class Ensemble(nn.Module):
    """L samples of a network's weights, which take L passes (equations 9 to 11)."""

    def __init__(self, members: Iterable[Predictor]) -> None:
        super().__init__()
        self.members = nn.ModuleList(members)

    def forward(self, inputs: Tensor) -> Moments:
        means, covariances, _ = zip(*(member(inputs) for member in self.members), strict=True)
        return moments(torch.stack(means), torch.stack(covariances))


def perceptron(*widths: int) -> nn.Sequential:
    """Linear layers from `widths[0]` inputs on, each with a GELU behind it."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths):
        linear = nn.Linear(inputs, outputs)
        nn.init.kaiming_normal_(linear.weight)  # under torch's default, a deep stack fades out
        layers += [linear, nn.GELU()]
    return nn.Sequential(*layers)


def predict(network: nn.Module, inputs: Tensor, batch: int = 4096) -> Moments:
    """What a `Predictor` or an `Ensemble` says of any number of rows."""
    with torch.no_grad():
        parts = [network(chunk) for chunk in inputs.split(batch)]
    return Moments(*map(torch.cat, zip(*parts, strict=True)))
