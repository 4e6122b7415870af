"""The default student's network: how far to believe each line, and the match as a whole."""

import math

import torch
from torch import Tensor, nn

from bnn.inference.gaussian import Moments
from bnn.runtime import evidence as e

WIDTH = 32
CORE_FREEDOM = 8.0  # of the Student-t around a right match
ASTRAY_M = 8.0  # the scale of a wrong one, whose tail is Cauchy's


def _trunk(features: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(features, WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH), nn.ReLU())


def _head(bias: list[float]) -> nn.Linear:
    head = nn.Linear(WIDTH, len(bias))
    with torch.no_grad():
        head.weight.zero_()
        head.bias.copy_(torch.tensor(bias))
    return head


class Network(nn.Module):
    """Weighs the terms of an `Evidence`. Untrained, it takes them as they are."""

    def __init__(self) -> None:
        super().__init__()
        self.line, self.match = _trunk(e.LINE_FEATURES), _trunk(e.MATCH_FEATURES)
        self.aleatoric = _head([0.0, 0.0])  # a line's log weight, and its shift in sigmas
        self.epistemic = _head([0.0])  # the log of its scatter
        # Log weights of all lines and of the street; log odds that the match is right, and that
        # the vehicle is where no survey went.
        self.verdict = _head([0.0, 0.0, 2.0, -2.0])

    def forward(self, lines: Tensor, match: Tensor) -> tuple[Tensor, Tensor]:
        """Each line's three numbers [vehicle, line, 3], and the verdict [vehicle, 4].

        This is all that is exported: in a process that has just woken, every ONNX node costs
        microseconds, so a station adds up the terms in `estimate.conclude`.
        """
        heads = self.aleatoric, self.epistemic
        weighing = nn.functional.linear(
            self.line(lines.reshape(-1, e.LINE_FEATURES)),
            torch.cat([head.weight for head in heads]),
            torch.cat([head.bias for head in heads]),
        )
        return weighing.reshape(-1, e.LINES, 3), self.verdict(self.match(match))

    def weigh(self, lines: Tensor, match: Tensor) -> tuple[Tensor, Tensor]:
        """Each term's weight [vehicle, term], and the verdict."""
        weighing, verdict = self(lines, match)
        log_weight, shift, log_scatter = weighing.unbind(-1)
        overall, street, _ = verdict.split([1, 1, 2], 1)
        weight = (log_weight + overall).exp()
        scatter = log_scatter.exp() * weight * weight
        return torch.cat([weight, weight * shift, scatter, street.exp()], 1), verdict


def moved(weights: Tensor, sigmas: Tensor) -> Tensor:
    """The weights after each line's template grows longer by `sigmas` [vehicle, line]."""
    weight, shift, rest = weights.split([e.LINES, e.LINES, e.LINES + 1], -1)
    return torch.cat([weight, shift - weight * sigmas, rest], -1)


def predict(weights: Tensor, terms: Tensor, clock_m: float) -> Moments:
    """The Gaussian over (east, north, clock) from the origin, under the clock's prior."""
    total = (weights[:, None] @ terms)[:, 0].double()
    information = total[:, : e.VECTOR].reshape(-1, 3, 3)
    information = information + torch.tensor([0, 0, (clock_m or 1.0) ** -2]).diag()
    adjugate = torch.linalg.cross(information.roll(-1, 1), information.roll(-2, 1))
    covariance = adjugate / (adjugate[:, 0] * information[:, 0]).sum(-1)[:, None, None]
    mean = (covariance * total[:, None, e.VECTOR : e.SCATTER]).sum(-1)
    return Moments(
        mean, covariance, covariance @ total[:, e.SCATTER :].reshape(-1, 3, 3) @ covariance
    )


def log_likelihood(
    prediction: Moments, verdict: Tensor, truth: Tensor, cell_m: float, clock_m: float
) -> Tensor:
    """Of the true state [vehicle, 3]: the match is right, and then near, or it is astray."""
    error, covariance = truth - prediction.mean, prediction.aleatoric
    adjugate = torch.linalg.cross(covariance.roll(-1, 1), covariance.roll(-2, 1))
    determinant = (adjugate[:, 0] * covariance[:, 0]).sum(-1)
    squared = ((adjugate * error[:, None]).sum(-1) * error).sum(-1) / determinant
    near = -(CORE_FREEDOM + 3) / 2 * (squared / CORE_FREEDOM).log1p() - determinant.log() / 2
    scale_m, clock_m = ASTRAY_M * cell_m / 2.5, clock_m or 1.0
    far = -1.5 * (error[:, :2] / scale_m).square().sum(-1).log1p() - 2 * math.log(scale_m)
    far = far - (truth[:, 2] / clock_m).square() / 2 - math.log(clock_m)
    right = verdict[:, 2]
    return torch.logaddexp(near + right, far) - nn.functional.softplus(right)
