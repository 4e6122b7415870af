"""From a tuned network to a BBK student, whose predictions carry uncertainty."""

import numpy as np
import torch
from scipy.stats import chi2
from torch import Tensor

from bnn.inference.adam import minibatches, minimise
from bnn.inference.gaussian import mahalanobis
from bnn.inference.predictor import Budget, Data, Predictor, predict
from bnn.inference.ways import WAYS
from bnn.tuning.modules import Inputs, Whole, body, linear
from bnn.tuning.regression import Network, Rows

LEVEL = 0.95
UNLABELLED_ROWS = 4096


def student(network: Network, train: Rows, validation: Rows, seed: int) -> Whole:
    """Learn the noise, sample a teacher by SGLD, distil it, and calibrate the result."""
    budget = Budget(steps=300, student_steps=300, seed=seed)
    inputs, targets = _tensors(network, train)
    fitted = _with_noise(network, inputs, targets, budget)
    taught = WAYS["bbk_cached"](fitted, Data(inputs, targets, _unlabelled(inputs, budget)), budget)
    return Whole(network, taught, _inflation(taught, *_tensors(network, validation)))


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
    """Training rows, and as many moved towards or away from another, where the teacher doubts."""
    generator = torch.Generator().manual_seed(budget.seed)
    rows, others = inputs[torch.randint(len(inputs), (2, UNLABELLED_ROWS), generator=generator)]
    share = 0.3 * torch.randn(UNLABELLED_ROWS, 1, generator=generator)
    return torch.cat([rows, rows + share * (others - rows)])


def _inflation(taught: torch.nn.Module, inputs: Tensor, targets: Tensor) -> float:
    """The factor with which the 95% region holds 95% of held-out rows.

    A network fits its training rows better than new ones, so the noise that it learns is too low.
    """
    mean, aleatoric, epistemic = predict(taught, inputs)
    distances = mahalanobis(targets - mean, aleatoric + epistemic).numpy()
    return float(np.quantile(distances, LEVEL) / chi2.ppf(LEVEL, targets.shape[1]))
