"""Minibatch Adam, with a short warm-up and a cosine decay of the rate."""

import math
from collections.abc import Callable, Iterable, Iterator

import torch
from torch import Tensor

WARM_UP = 0.05  # share of the steps


def minibatches(size: int, batch: int, seed: int) -> Iterator[Tensor]:
    """Rows of a data set, `min(batch, size)` at a time, reshuffled each epoch, without end."""
    if min(size, batch) < 1:
        raise ValueError(f"cannot draw minibatches of {batch} from {size} rows")
    generator = torch.Generator().manual_seed(seed)
    batch = min(batch, size)
    while True:
        yield from torch.randperm(size, generator=generator)[: size - size % batch].split(batch)


def rate_factor(step: int, steps: int) -> float:
    """The share of the highest rate that `step`, counted from 0, takes."""
    warm = min(1.0, (step + 1) / (WARM_UP * steps))
    return warm * (1 + math.cos(math.pi * step / steps)) / 2


def minimise[T](
    parameters: Iterable[Tensor],
    loss: Callable[[T], Tensor],
    batches: Iterator[T],
    *,
    steps: int,
    learning_rate: float,
    weight_decay: float = 0.0,
    max_gradient: float = math.inf,
) -> list[float]:
    """Lower `loss(rows)`, a scalar, in place, and return its value at each step.

    A step whose gradient is not finite is left out, so one bad minibatch cannot ruin a fit.
    `weight_decay` is decoupled, as in AdamW; `max_gradient` clips the gradient's norm.
    """
    tensors = list(parameters)
    optimiser = torch.optim.AdamW(tensors, learning_rate, weight_decay=weight_decay, fused=True)
    history = []
    for step in range(steps):
        optimiser.param_groups[0]["lr"] = learning_rate * rate_factor(step, steps)
        optimiser.zero_grad()
        value = loss(next(batches))
        value.backward()
        if torch.nn.utils.clip_grad_norm_(tensors, max_gradient).isfinite():
            optimiser.step()
        history.append(value.item())
    return history
