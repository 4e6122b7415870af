"""The tracking paper's network (its sections IV-F and VI-C), trained into students.

1. The autoencoder and the positioning module are fitted together, by the joint loss.
2. The encoder then stays as it is, and SGLD samples the positioning module: the teacher.
3. A copy of the whole network learns from the teacher on unlabelled snapshots (equation 23).
"""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import replace

import torch
from torch import Tensor, nn

from bnn.inference.predictor import Budget, Data, Predictor, perceptron
from bnn.inference.teaching import TEACHINGS, Lesson, Teaching
from bnn.inference.ways import WAYS, Likelihood, fit_around, study
from bnn.models.autoencoder_settings import AutoencoderSettings
from bnn.models.examples import Examples, gather, training_device
from bnn.models.locator import Locator, seeded, student_file, student_files, to_image
from bnn.models.segnet import Decoder, Encoder
from bnn.runtime.grid import Grid
from bnn.settings import ModelSettings, TrainingSettings
from bnn.survey import Survey

POSITIONING = (16, 32, 64, 128, 256, 512, 256, 128, 64, 32, 16)
PAPER_WIDTH = 64
PAPER_PASSES = 600 * 93_000  # epochs times snapshots
UNSEEN_SHARE = 0.25  # of the student's snapshots, which are moved off the survey
UNSEEN_TAPS = 12  # by this many at most


class Autoencoder(nn.Module):
    """The whole network. `offsets_m` [row, axis] are positions less their stations' centres."""

    def __init__(
        self, grid: Grid, settings: AutoencoderSettings, stations: int, offsets_m: Tensor
    ) -> None:
        super().__init__()
        self.reconstruction = settings.reconstruction
        self.encoder = Encoder(grid, settings.width, settings.latent, stations)
        self.decoder = Decoder(grid, settings.width, settings.latent)
        self.head = Predictor(positioning_module(settings.latent), POSITIONING[-1], offsets_m)

    def forward(self, batch: Examples) -> tuple[Tensor, Tensor]:
        """The latent features, and each snapshot's squared error of reconstruction."""
        image = to_image(batch.levels)
        latent, pooled = self.encoder.encode(image, batch.station)
        return latent, (self.decoder(latent, pooled) - image).square().sum((1, 2))

    def joint_loss(self, positioning: Tensor, reconstruction: Tensor) -> Tensor:
        """Equation 23, from both losses of each row."""
        weight = self.reconstruction
        return ((1 - weight) * positioning + weight * reconstruction).mean()


def positioning_module(latent: int) -> nn.Sequential:
    """The paper's eleven GELU layers, which start as one rotation.

    Drawn independently, so many narrow layers scramble their input and learn very slowly. Here
    each unit starts with a twin of the opposite sign, and GELU(x) - GELU(-x) is x.
    """
    module = perceptron(latent, *POSITIONING)
    twins = torch.tensor([[1.0, -1.0], [-1.0, 1.0]])
    for index, layer in enumerate(module[::2].children()):
        assert isinstance(layer, nn.Linear)
        signs = twins if index else twins[:, :1].clone()
        core = torch.empty(layer.out_features // 2, layer.in_features // signs.shape[1])
        # A widening layer spreads its input over more units, which the gain makes up for.
        gain = (core.shape[0] / core.shape[1]) ** 0.5 if len(core) > core.shape[1] else 1.0
        layer.weight.data = torch.kron(signs, nn.init.orthogonal_(core, gain))
        nn.init.zeros_(layer.bias)
    return module


def train(survey: Survey, model: ModelSettings, training: TrainingSettings) -> bytes | None:
    """One station's own student."""
    return train_shared([survey], model, training)[0]


def train_shared(
    surveys: Sequence[Survey], model: ModelSettings, training: TrainingSettings
) -> list[bytes | None]:
    """One model for all the stations, as a student for each."""
    settings, grid = model.autoencoder, surveys[0].grid
    limit = min(settings.max_snapshots, max(100, settings.steps * settings.batch))
    examples = gather(surveys, limit, training_device())
    if examples is None:
        return [None] * len(surveys)
    budget = budget_of(settings, training, surveys[0].seed)
    centres_m = examples.centres_m(len(surveys))
    fitted = fit(grid, settings, examples, centres_m, budget)
    locator = uncertainty_adder(fitted, examples, centres_m, budget)(settings.uncertainty)
    return student_files(locator, grid, examples, label(settings))


def budget_of(settings: AutoencoderSettings, training: TrainingSettings, seed: int) -> Budget:
    """The settings, as the ways to get uncertainty take them."""
    return Budget(
        steps=settings.steps,
        student_steps=settings.student_steps,
        batch=settings.batch,
        learning_rate=settings.learning_rate,
        student_learning_rate=settings.learning_rate / 30,
        samples=training.teacher_samples,
        thin=settings.thin,
        prior_sigma=training.prior_sigma,
        seed=seed,
    )


def label(settings: AutoencoderSettings) -> str:
    """The size and the budget, beside the paper's."""
    passes = settings.steps * settings.batch
    return (
        f"{'shared' if settings.shared else 'per station'}, width {settings.width} (the paper: "
        f"{PAPER_WIDTH}), {settings.steps:,} steps of {settings.batch} "
        f"({passes / PAPER_PASSES:.2%} of the paper's training)"
    )


def fit(
    grid: Grid, settings: AutoencoderSettings, examples: Examples, centres_m: Tensor, budget: Budget
) -> Autoencoder:
    """The network that maximises the likelihood of the positions, and reconstructs its input."""
    offsets_m = examples.position_m - centres_m[examples.station]
    with seeded(budget.seed):
        network = Autoencoder(grid, settings, len(centres_m), offsets_m).to(offsets_m.device)

    def loss(rows: Tensor, likelihood: Likelihood) -> Tensor:
        latent, reconstruction = network(examples.take(rows))
        return network.joint_loss(-likelihood(latent, offsets_m[rows]), reconstruction)

    fit_around(network, network.head, loss, len(examples), budget)
    return network


def uncertainty_adder(
    fitted: Autoencoder, examples: Examples, centres_m: Tensor, budget: Budget
) -> Callable[[str], Locator]:
    """Makes the positioning module Bayesian in any of `WAYS`, from one encoding of the survey."""
    pool = unlabelled(examples, budget.student_steps * budget.batch, budget.seed)
    data = latent_data(fitted, examples, pool, centres_m, budget.batch)

    def add(way: str) -> Locator:
        if way in TEACHINGS:
            student = _teach(TEACHINGS[way], fitted, pool, data, budget)
            return Locator(student.encoder, student.head, centres_m)
        return Locator(fitted.encoder, WAYS[way](fitted.head, data, budget), centres_m)

    return add


def unlabelled(examples: Examples, size: int, seed: int) -> Examples:
    """The student's snapshots, without positions. Some are shifted in delay, as if off the road."""
    generator = torch.Generator().manual_seed(seed)
    pool = examples.take(torch.randperm(len(examples), generator=generator)[:size])
    shifts = [shift for shift in range(-UNSEEN_TAPS, UNSEEN_TAPS + 1) if shift]
    unseen = pool.levels[: int(UNSEEN_SHARE * len(pool))]
    for shift, part in zip(shifts, unseen.tensor_split(len(shifts)), strict=True):
        part.copy_(part.roll(shift, dims=2))
    return replace(pool, position_m=torch.full_like(pool.position_m, torch.nan))


def latent_data(
    fitted: Autoencoder, examples: Examples, pool: Examples, centres_m: Tensor, batch: int
) -> Data:
    """The labelled and the unlabelled snapshots, as the positioning module sees them."""

    @torch.no_grad()
    def encode(some: Examples) -> Tensor:
        chunks = zip(some.levels.split(batch), some.station.split(batch), strict=True)
        return torch.cat([fitted.encoder(to_image(levels), station) for levels, station in chunks])

    return Data(encode(examples), examples.position_m - centres_m[examples.station], encode(pool))


def untrained_student(grid: Grid, width: int = PAPER_WIDTH) -> bytes:
    """The encoder and the positioning module with random weights, as ONNX: to time, not to use."""
    with seeded(0):
        network = Autoencoder(grid, AutoencoderSettings(width=width), 1, torch.randn(10, 3))
    network.head.level.fill_(1.0)
    locator = Locator(network.encoder, network.head, torch.zeros(1, 3))
    return student_file(locator, grid, 0, f"width {width}, untrained")


def _teach(
    teaching: Teaching, fitted: Autoencoder, pool: Examples, data: Data, budget: Budget
) -> Autoencoder:
    # The copy stays in evaluation mode: new batch statistics would move every position.
    student = deepcopy(fitted)
    student.head, lessons = teaching.begin(fitted.head, data, budget)

    def loss(lesson: Lesson) -> Tensor:
        latent, reconstruction = student(pool.take(lesson.rows))
        positioning = teaching.loss(student.head(latent), lesson.teacher)
        return student.joint_loss(positioning, reconstruction)

    study(student, loss, lessons, budget)
    return student
