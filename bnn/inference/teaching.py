"""An SGLD teacher, and the ways in which it can teach a student."""

from collections import deque
from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import chain, count, islice
from typing import NamedTuple

import torch
from torch import Tensor

from bnn.inference import bbk, sgld
from bnn.inference.adam import minibatches
from bnn.inference.gaussian import Moments
from bnn.inference.predictor import Budget, Data, Ensemble, Predictor, predict

BURN_IN = 20  # samples that are thrown away
# Of a layer's mean precision. A silent unit has none, and would leap as soon as it wakes.
DAMPING = 0.1
DIVERGED = 3.0  # this far under the fit's log-likelihood, for each row


class Lesson(NamedTuple):
    """A minibatch of the unlabelled inputs, and what the teacher says of it."""

    rows: Tensor
    teacher: Moments


@dataclass(frozen=True)
class Teaching:
    """Where a student's lessons come from, and the loss [row] of (student, teacher)."""

    lessons: Callable[[Predictor, Data, Budget], Iterator[Lesson]]
    loss: Callable[[Moments, Moments], Tensor]

    def begin(
        self, fitted: Predictor, data: Data, budget: Budget
    ) -> tuple[Predictor, Iterator[Lesson]]:
        """A student, which starts as a copy of the fit, and its lessons without end."""
        lessons = self.lessons(fitted, data, budget)
        first = next(lessons)
        _, aleatoric, epistemic = first.teacher
        student = deepcopy(fitted)
        student.level.copy_((_trace(epistemic) / _trace(aleatoric)).median())
        return student, chain([first], lessons)


def probe_batches(data: Data, budget: Budget) -> Iterator[Tensor]:
    """Minibatches to measure curvature by. At a mode, that of nearly all rows has no gradient."""
    size = len(data.inputs)
    return minibatches(size, min(budget.batch, size // 8 + 1), budget.seed)


def posterior(fitted: Predictor, data: Data, budget: Budget) -> Iterator[Predictor]:
    """One network, whose weights are the next thinned SGLD sample at each yield (equation 15)."""
    teacher = deepcopy(fitted).eval()
    size = len(data.inputs)
    batches = minibatches(size, budget.batch, budget.seed + 1)
    probes = probe_batches(data, budget)

    def log_likelihood(rows: Tensor) -> Tensor:
        return teacher.log_likelihood(data.inputs[rows], data.targets[rows])

    preconditioner = sgld.fisher_preconditioner(
        teacher.weights(), log_likelihood, probes, size=size, prior_sigma=budget.prior_sigma
    )
    preconditioner = [1 / (1 / scale + DAMPING * (1 / scale).mean()) for scale in preconditioner]
    state = sgld.init(
        teacher.weights(),
        log_likelihood,
        size=size,
        prior_sigma=budget.prior_sigma,
        seed=budget.seed,
        preconditioner=preconditioner,
    )
    step, probe = sgld.stable_step(state, probes), next(batches)
    lowest = log_likelihood(probe).mean().item() - DIVERGED
    for index in count():
        last = [theta.detach().clone() for theta in state.parameters]
        for rows in islice(batches, budget.thin):
            sgld.update(state, rows, step)
        with torch.no_grad():
            if not log_likelihood(probe).mean() > lowest:
                # The curvature has grown along the way, and the step with which it began is unsafe.
                step /= 2
                for theta, before in zip(state.parameters, last, strict=True):
                    theta.copy_(before)
        if index >= BURN_IN:
            yield teacher


def teacher(fitted: Predictor, data: Data, budget: Budget) -> Ensemble:
    """The teacher itself: L stored samples."""
    return Ensemble(map(deepcopy, islice(posterior(fitted, data, budget), budget.samples)))


def algorithm_1(fitted: Predictor, data: Data, budget: Budget) -> Iterator[Lesson]:
    """The paper's Algorithm 1, which stores no sample of the weights.

    A minibatch waits until L successive samples have seen it, so a step costs L teacher passes.
    """
    batches = minibatches(len(data.unlabelled), budget.batch, budget.seed + 2)
    waiting: deque[Tensor] = deque(maxlen=budget.samples)
    said: deque[Moments] = deque(maxlen=budget.samples)  # by each sample, of all that waited then
    for sample, rows in zip(posterior(fitted, data, budget), batches, strict=True):  # lines 5 to 8
        waiting.appendleft(rows)  # lines 9 and 12
        with torch.no_grad():
            said.append(sample(data.unlabelled[torch.cat(list(waiting))]))  # lines 10 and 13
        if len(said) == budget.samples:  # line 11
            # The oldest minibatch stood first for the oldest sample, and one place later for each.
            places = [slice(age * len(rows), (age + 1) * len(rows)) for age in range(len(said))]
            pairs = list(zip(said, places, strict=True))
            means = torch.stack([each.mean[place] for each, place in pairs])
            noise = torch.stack([each.aleatoric[place] for each, place in pairs])
            yield Lesson(waiting[-1], bbk.moments(means, noise))


def cached(fitted: Predictor, data: Data, budget: Budget) -> Iterator[Lesson]:
    """L samples see every unlabelled input once, and the student rereads what they said."""
    said = predict(teacher(fitted, data, budget), data.unlabelled)
    for rows in minibatches(len(data.unlabelled), budget.batch, budget.seed + 2):
        yield Lesson(rows, said.take(rows))


def one_sample(fitted: Predictor, data: Data, budget: Budget) -> Iterator[Lesson]:
    """Bayesian dark knowledge: each step follows one sample, which has no spread to teach."""
    return algorithm_1(fitted, data, replace(budget, samples=1))


def _trace(covariances: Tensor) -> Tensor:
    return covariances.diagonal(dim1=-2, dim2=-1).sum(-1)


TEACHINGS = {
    "bbk": Teaching(algorithm_1, bbk.loss),
    "bbk_literal": Teaching(algorithm_1, bbk.literal_loss),
    "bbk_cached": Teaching(cached, bbk.loss),
    "bdk": Teaching(one_sample, bbk.literal_loss),
}
