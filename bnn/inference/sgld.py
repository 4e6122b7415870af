"""Stochastic gradient Langevin dynamics (equation 15 of the tracking paper).

    theta += step / 2 * P * (grad log prior + N / M * grad log likelihood) + sqrt(step * P) * z

for a minibatch of M rows out of N, standard normal `z`, and a diagonal preconditioner `P`. `P` is
frozen: one that followed the chain would change the distribution that is sampled.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import torch
from torch import Tensor

# The rows of a minibatch -> their log-likelihoods, one for each or already summed.
LogLikelihood = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class State:
    """A chain. `parameters` are the caller's own tensors, which `update` moves in place."""

    parameters: list[Tensor]
    log_likelihood: LogLikelihood
    size: int  # N
    prior_mean: list[Tensor]
    prior_sigma: float
    preconditioner: list[Tensor]
    generator: torch.Generator


def init(
    parameters: Iterable[Tensor],
    log_likelihood: LogLikelihood,
    *,
    size: int,
    prior_sigma: float,
    seed: int,
    prior_mean: Sequence[Tensor] | None = None,
    preconditioner: Sequence[Tensor] | None = None,
) -> State:
    """Start a chain where the parameters are. The prior's mean is 0 and `P` is 1 by default."""
    tensors = list(parameters)
    return State(
        tensors,
        log_likelihood,
        size,
        [mean.detach().clone() for mean in prior_mean or map(torch.zeros_like, tensors)],
        prior_sigma,
        list(preconditioner or map(torch.ones_like, tensors)),
        torch.Generator(tensors[0].device).manual_seed(seed),
    )


def update(state: State, rows: Tensor, step: float) -> None:
    """Move the parameters once. A minibatch whose gradient is not finite moves nothing."""
    gradients = _gradients(state.parameters, state.log_likelihood, rows)
    if not torch.nn.utils.get_total_norm(gradients).isfinite():
        return
    with torch.no_grad():
        for theta, gradient, mean, scale in zip(
            state.parameters, gradients, state.prior_mean, state.preconditioner, strict=True
        ):
            drift = gradient * (state.size / len(rows)) - (theta - mean) / state.prior_sigma**2
            noise = torch.empty_like(theta).normal_(generator=state.generator)
            theta.addcmul_(scale, drift, value=step / 2)
            theta.addcmul_(scale.sqrt(), noise, value=math.sqrt(step))


def sample(
    state: State, batches: Iterator[Tensor], *, step: float, samples: int, burn_in: int, thin: int
) -> Iterator[list[Tensor]]:
    """Yield a copy of every `thin`-th state after the burn-in.

    At each yield the parameters themselves hold that sample, so the caller can run its network.
    """
    for index in range(samples):
        for rows in islice(batches, thin + (burn_in if index == 0 else 0)):
            update(state, rows, step)
        yield [theta.detach().clone() for theta in state.parameters]


def fisher_preconditioner(
    parameters: Iterable[Tensor],
    log_likelihood: LogLikelihood,
    batches: Iterator[Tensor],
    *,
    size: int,
    prior_sigma: float,
    steps: int = 16,
) -> list[Tensor]:
    """Each parameter's posterior variance, were the others fixed: 1 / (Fisher + prior precision).

    Call it near a mode, where the squared gradient of M rows is M times one row's Fisher
    information on average. With it `step` has no unit. The minibatches' own noise then heats the
    chain by a factor of about 1 + step * N / (4 * M), and strongly coupled parameters need a step
    below 4 over their number.
    """
    tensors = list(parameters)
    precision = [torch.full_like(theta, prior_sigma**-2) for theta in tensors]
    for rows in islice(batches, steps):
        gradients = _gradients(tensors, log_likelihood, rows)
        for total, gradient in zip(precision, gradients, strict=True):
            total += gradient.nan_to_num(0, 0, 0).square() * (size / len(rows) / steps)
    return [1 / total for total in precision]


def stable_step(state: State, batches: Iterator[Tensor], steps: int = 32) -> float:
    """A step for a chain near a mode: an eighth of that at which its stiffest direction diverges.

    That direction's curvature is the largest eigenvalue of the preconditioned Fisher matrix, here
    from a few minibatches' gradients. Few gradients overstate it, which errs on the safe side.
    """
    whitened = []
    for rows in islice(batches, steps):
        gradients = _gradients(state.parameters, state.log_likelihood, rows)
        parts = [g * p.sqrt() for g, p in zip(gradients, state.preconditioner, strict=True)]
        flat = torch.cat([part.flatten() for part in parts]).nan_to_num(0, 0, 0)
        whitened.append(flat * math.sqrt(state.size / len(rows) / steps))
    matrix = torch.stack(whitened)
    return 0.5 / (1 + float(torch.linalg.eigvalsh(matrix @ matrix.T)[-1]))


def _gradients(
    parameters: list[Tensor], log_likelihood: LogLikelihood, rows: Tensor
) -> tuple[Tensor, ...]:
    with torch.enable_grad():
        return torch.autograd.grad(log_likelihood(rows).sum(), parameters, materialize_grads=True)
