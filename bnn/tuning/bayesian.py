"""From a tuned network to a BBK student, whose predictions carry uncertainty."""

import numpy as np
import torch
from scipy.stats import chi2
from torch import Tensor, nn

from bnn.inference.adam import minibatches, minimise
from bnn.inference.gaussian import Moments, jitter, log_density, mahalanobis
from bnn.inference.predictor import Budget, Data, Predictor, predict
from bnn.inference.ways import WAYS
from bnn.tuning.modules import Inputs, Whole, body, linear
from bnn.tuning.regression import Network, Rows

LEVEL = 0.95
LEARNED_SHARES = (0.1, 0.3, 0.5, 0.7, 0.9)
UNLABELLED_ROWS = 4096


def student(network: Network, train: Rows, validation: Rows, seed: int) -> Whole:
    """Learn the noise, sample a teacher by SGLD, distil it, and calibrate the result."""
    budget = Budget(steps=300, student_steps=300, thin=10, seed=seed)
    inputs, targets = _tensors(network, train)
    fitted = _with_noise(network, inputs, targets, budget)
    taught = WAYS["bbk_cached"](fitted, Data(inputs, targets, _unlabelled(inputs, budget)), budget)
    return Whole(network, _Calibrated(taught, *_tensors(network, validation)))


def _tensors(network: Network, rows: Rows) -> tuple[Tensor, Tensor]:
    targets = torch.tensor((rows.targets - network.centre) / network.unit).float()
    return Inputs(network)(torch.tensor(rows.features)), targets


def _with_noise(network: Network, inputs: Tensor, targets: Tensor, budget: Budget) -> Predictor:
    """The tuned mean, left as it is, beside an output that is fitted to its residuals."""
    last = linear(network.layers[-1])
    fitted = Predictor(body(network), last.in_features, targets)
    with torch.no_grad():
        fitted.mean.weight.copy_(last.weight / fitted.scale[:, None])
        fitted.mean.bias.copy_((last.bias - fitted.offset) / fitted.scale)
        sigma = (predict(fitted, inputs).mean - targets).square().mean(0).sqrt()
        fitted.aleatoric.bias[: len(sigma)] = (sigma / fitted.scale + 1e-4).log()
        size = fitted.body(inputs[:UNLABELLED_ROWS]).square().mean().sqrt().item()
    minimise(
        fitted.aleatoric.parameters(),
        lambda rows: -fitted.log_likelihood(inputs[rows], targets[rows]).mean(),
        minibatches(len(inputs), budget.batch, budget.seed),
        steps=budget.steps,
        learning_rate=budget.learning_rate / max(size, 1.0),
        max_gradient=1.0,
    )
    return fitted


def _unlabelled(inputs: Tensor, budget: Budget) -> Tensor:
    """Training rows, and as many with noise of all strengths, where the teacher has doubts."""
    generator = torch.Generator().manual_seed(budget.seed)
    rows = inputs[torch.randint(len(inputs), (UNLABELLED_ROWS,), generator=generator)]
    sigma = torch.rand(len(rows), 1, generator=generator) ** 2 * 2 * inputs.std(0)
    return torch.cat([rows, rows + sigma * torch.randn(rows.shape, generator=generator)])


class _Calibrated(nn.Module):
    """A student whose covariances are set right on held-out rows.

    A network fits its training rows better than new ones, so the noise that it learns is too low,
    and not always high in the right rows. It is mixed with the held-out errors' own covariance, in
    the likeliest proportion. One factor then makes the 95% region hold 95% of those rows.
    """

    def __init__(self, taught: nn.Module, inputs: Tensor, targets: Tensor) -> None:
        super().__init__()
        self.taught = taught
        mean, aleatoric, epistemic = predict(taught, inputs)
        miss, axes = targets - mean, targets.shape[1]
        own = miss.T @ miss / len(miss)
        own = own + jitter(own)
        gain = mahalanobis(miss, aleatoric).median().item() / chi2.median(axes)

        def whole(share: float) -> Tensor:
            return torch.lerp(own, gain * aleatoric, share) + epistemic

        share = max(LEARNED_SHARES, key=lambda each: log_density(miss, whole(each)).mean().item())
        factor = np.quantile(mahalanobis(miss, whole(share)), LEVEL) / chi2.ppf(LEVEL, axes)
        self.factor, self.gain, self.floor = float(factor), float(share * gain), (1 - share) * own

    def forward(self, inputs: Tensor) -> Moments:
        mean, aleatoric, epistemic = self.taught(inputs)
        aleatoric = self.gain * aleatoric + self.floor
        return Moments(mean, self.factor * aleatoric, self.factor * epistemic)
