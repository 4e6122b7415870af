"""The Bayesian teacher: SGLD over corrections to every template's range and slopes."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from bnn.inference import adam, bbk, sgld
from bnn.inference.gaussian import Moments
from bnn.models.atlas.examples import Examples
from bnn.models.atlas.network import Network, log_likelihood, moved, predict
from bnn.runtime import atlas as a
from bnn.runtime.atlas import Atlas
from bnn.settings import TrainingSettings

BATCH, STEP, BURN_IN, THIN = 1024, 0.12, 40, 3
LESSONS = 2048  # snapshots on which the teacher's samples are kept for the student


@dataclass(frozen=True)
class Teaching:
    """What the teacher's samples say together."""

    atlas: Atlas  # with their mean correction
    examples: Examples
    sigmas: Tensor  # [example, line], what that correction does to each line
    moments: Moments  # [example]


def teach(
    network: Network, atlas: Atlas, examples: Examples, training: TrainingSettings, seed: int
) -> Teaching:
    """Sample the posterior, given `examples` matched in `atlas` itself."""
    with torch.no_grad():
        weights, verdict = network.weigh(examples.lines, examples.match)
    # In a template's own sigmas, at the anchor and for a cell's width to the east and north.
    corrections = torch.zeros(len(atlas.templates), 3, requires_grad=True)
    cell = atlas.templates[examples.templates[:, 0], a.CELL].astype(np.int64)
    offset = (examples.origin_m - torch.from_numpy(atlas.cells[cell, :2])) / atlas.cell_m
    levers = torch.cat([torch.ones(len(cell), 1), offset.float()], 1)

    def sigmas(values: Tensor, rows: Tensor) -> Tensor:
        return (values[examples.templates[rows].clamp(min=0)] * levers[rows, None]).sum(-1)

    def prediction(values: Tensor, rows: Tensor) -> Moments:
        shifted = moved(weights[rows], sigmas(values, rows))
        return predict(shifted, examples.terms[rows], examples.clock_m)

    def fit(rows: Tensor) -> Tensor:
        guess, truth = prediction(corrections, rows), examples.truth[rows]
        return log_likelihood(guess, verdict[rows], truth, atlas.cell_m, examples.clock_m)

    size, prior = len(examples), training.prior_sigma
    batches = adam.minibatches(size, BATCH, seed)
    scales = sgld.fisher_preconditioner([corrections], fit, batches, size=size, prior_sigma=prior)
    chain = sgld.init(
        [corrections], fit, size=size, prior_sigma=prior, seed=seed, preconditioner=scales
    )
    draws = sgld.sample(
        chain, batches, step=STEP, samples=training.teacher_samples, burn_in=BURN_IN, thin=THIN
    )
    samples = torch.stack([values for (values,) in draws])
    rows, mean = next(adam.minibatches(size, LESSONS, seed)), samples.mean(0)
    means, covariances, _ = zip(*(prediction(values, rows) for values in samples), strict=True)
    templates = atlas.templates.copy()
    lengths = mean.numpy() * templates[:, [a.RANGE_SIGMA]] / [1, atlas.cell_m, atlas.cell_m]
    templates[:, a.RANGE : a.G_NORTH + 1] += lengths
    templates = templates[np.argsort(templates[:, a.RANGE], kind="stable")]
    return Teaching(
        replace(atlas, templates=templates),
        examples.take(rows),
        sigmas(mean, rows),
        bbk.moments(torch.stack(means), torch.stack(covariances)),
    )


def distil(network: Network, teaching: Teaching, training: TrainingSettings, seed: int) -> None:
    """Make `network` the BBK student.

    A prediction's mean is linear in the corrections and its aleatoric part is free of them, so
    with their mean in the atlas the student has both exactly. The epistemic head is left to fit.
    """
    examples = teaching.examples

    def loss(rows: Tensor) -> Tensor:
        weights, _ = network.weigh(examples.lines[rows], examples.match[rows])
        student = predict(
            moved(weights, teaching.sigmas[rows]), examples.terms[rows], examples.clock_m
        )
        return bbk.loss(student, teaching.moments.take(rows)).clamp(max=20).mean()

    network.requires_grad_(False)
    adam.minimise(
        network.epistemic.requires_grad_().parameters(),
        loss,
        adam.minibatches(len(examples), 128, seed),
        steps=training.student_steps,
        learning_rate=3 * training.learning_rate,
        max_gradient=1.0,
    )
