"""Variational stand-ins for the posterior. Both end as L fixed networks, as the teacher does."""

from collections.abc import Callable
from copy import deepcopy

import torch
from torch import Tensor, nn
from torch.func import functional_call

from bnn.inference import sgld
from bnn.inference.adam import minibatches, minimise
from bnn.inference.gaussian import log_density
from bnn.inference.predictor import Budget, Data, Ensemble, Predictor
from bnn.inference.teaching import probe_batches

Weights = dict[str, Tensor]

# Log sigmas must move by whole units in a fit whose rate suits weights.
SIGMA_GAIN = 30.0


def dropout(fitted: Predictor, data: Data, budget: Budget) -> Ensemble:
    """MC dropout: train on with dropout before each linear layer but the first; draw L masks."""
    network = deepcopy(fitted)
    generator = torch.Generator(data.targets.device).manual_seed(budget.seed)

    def mask(like: Tensor) -> Tensor:
        keep = 1 - budget.dropout
        return torch.empty_like(like).bernoulli_(keep, generator=generator) / keep

    hooks = [
        layer.register_forward_pre_hook(lambda _, inputs: inputs[0] * mask(inputs[0]))
        for layer in _hidden_layers(network)
    ]

    def loss(rows: Tensor) -> Tensor:
        return -network.log_likelihood(data.inputs[rows], data.targets[rows]).mean()

    _train(network.weights(), loss, data, budget)
    for hook in hooks:
        hook.remove()
    members = [deepcopy(network) for _ in range(budget.samples)]
    with torch.no_grad():
        for member in members:
            for layer in _hidden_layers(member):
                layer.weight *= mask(layer.weight[0])
    return Ensemble(members)


def backprop(fitted: Predictor, data: Data, budget: Budget) -> Ensemble:
    """Bayes by backprop: an independent Gaussian for each weight, fitted by the evidence bound."""
    network, size = deepcopy(fitted), len(data.inputs)
    generator = torch.Generator(data.targets.device).manual_seed(budget.seed)
    means = dict(network.named_parameters())
    # The bound is highest near each weight's variance given the others. Together those would
    # wreck the fit before the means can adapt, so the sigmas start at a tenth and grow.
    variances = sgld.fisher_preconditioner(
        means.values(),
        lambda rows: network.log_likelihood(data.inputs[rows], data.targets[rows]),
        probe_batches(data, budget),
        size=size,
        prior_sigma=budget.prior_sigma,
    )
    logs = {
        name: ((variance.sqrt() / 10).log() / SIGMA_GAIN).requires_grad_()
        for name, variance in zip(means, variances, strict=True)
    }

    def draw() -> Weights:
        noise = {
            name: torch.empty_like(w).normal_(generator=generator) for name, w in means.items()
        }
        return {
            name: w + (SIGMA_GAIN * logs[name]).exp() * noise[name] for name, w in means.items()
        }

    def loss(rows: Tensor) -> Tensor:
        mean, noise, _ = functional_call(network, draw(), data.inputs[rows])
        divergence = sum(
            (((2 * SIGMA_GAIN * logs[name]).exp() + w**2) / (2 * budget.prior_sigma**2)).sum()
            - SIGMA_GAIN * logs[name].sum()
            for name, w in means.items()
        )
        return divergence / size - log_density(data.targets[rows] - mean, noise).mean()

    _train([*means.values(), *logs.values()], loss, data, budget)
    members = [deepcopy(network) for _ in range(budget.samples)]
    for member in members:
        member.load_state_dict(draw(), strict=False)
    return Ensemble(members)


def _hidden_layers(network: Predictor) -> list[nn.Linear]:
    layers = [layer for layer in network.body.modules() if isinstance(layer, nn.Linear)]
    return [*layers[1:], network.mean]


def _train(
    parameters: list[Tensor], loss: Callable[[Tensor], Tensor], data: Data, budget: Budget
) -> None:
    minimise(
        parameters,
        loss,
        minibatches(len(data.inputs), budget.batch, budget.seed + 1),
        steps=budget.student_steps,
        learning_rate=budget.student_learning_rate,
        max_gradient=1.0,
    )
