"""Train the default student: atlas, network, teacher, distillation, export."""

import numpy as np
import torch
from torch import Tensor

from bnn.export import export, grid_metadata
from bnn.inference import adam
from bnn.models.atlas.cells import fit_atlas, range_noise_m
from bnn.models.atlas.examples import Examples, Sightings, held_out, matched
from bnn.models.atlas.network import Network, log_likelihood, predict
from bnn.models.atlas.teacher import distil, teach
from bnn.runtime.estimate import INPUTS, OUTPUTS
from bnn.settings import ModelSettings, TrainingSettings
from bnn.survey import Survey

LEAST_EXAMPLES = 60
BATCH = 256
# Unknown streets are far more common in training, where they are made, than in service.
UNKNOWN_WEIGHT = 0.3


def train(survey: Survey, model: ModelSettings, training: TrainingSettings) -> bytes | None:
    """The student's ONNX file, or None when the survey is too small."""
    return train_on(Sightings.of(survey, training.echo_m), survey, training)


def train_on(sightings: Sightings, survey: Survey, training: TrainingSettings) -> bytes | None:
    """`train`, from the survey's peaks."""
    if len(sightings.peaks) < LEAST_EXAMPLES:
        return None
    grid, clock_m, random = survey.grid, survey.clock_sigma_m, np.random.default_rng(survey.seed)
    noise_m = range_noise_m(sightings.peaks, sightings.position_m, grid)
    atlas = fit_atlas(sightings.peaks, sightings.position_m, noise_m, grid)
    unseen = held_out(sightings, noise_m, grid, clock_m, random)
    seen = matched(atlas, sightings, clock_m, random)
    if min(len(unseen), len(seen)) < LEAST_EXAMPLES:
        return None
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(survey.seed)
        network = Network()
    _fit(network, unseen, atlas.cell_m, training, survey.seed)
    teaching = teach(network, atlas, seen, training, survey.seed)
    distil(network, teaching, training, survey.seed)
    facts = {"echo_m": str(training.echo_m), "clock_m": str(clock_m)}
    metadata = {**grid_metadata(grid), **facts, "atlas": teaching.atlas.to_text()}
    example = [seen.lines[:2], seen.match[:2]]
    return export(network, example, INPUTS, OUTPUTS, metadata)


def _fit(
    network: Network, examples: Examples, cell_m: float, training: TrainingSettings, seed: int
) -> None:
    def loss(rows: Tensor) -> Tensor:
        batch = examples.take(rows)
        weights, verdict = network.weigh(batch.lines, batch.match)
        prediction = predict(weights, batch.terms, batch.clock_m)
        fit = log_likelihood(prediction, verdict, batch.truth, cell_m, batch.clock_m)
        novelty = torch.nn.functional.binary_cross_entropy_with_logits(verdict[:, 3], batch.unknown)
        return novelty - (fit * (1 - (1 - UNKNOWN_WEIGHT) * batch.unknown)).mean()

    adam.minimise(
        network.parameters(),
        loss,
        adam.minibatches(len(examples), BATCH, seed),
        # A small survey gets few passes, or the network would learn it by heart.
        steps=min(training.steps, 1 + training.steps * len(examples) // 6000),
        learning_rate=training.learning_rate,
        weight_decay=0.1,
        max_gradient=2.0,
    )
