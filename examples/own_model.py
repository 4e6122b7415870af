"""Your own model: a small network over the centre of a snapshot's power, made a BBK student.

    bbk-sim run --set model.kind=examples/own_model.py:train

`train` runs once for each station, in a Ray task, and returns that station's student as ONNX.
"""

import torch
from torch import Tensor, nn

from bnn.export import export_student
from bnn.inference.predictor import Budget, Data, Predictor, perceptron
from bnn.inference.ways import WAYS, fit
from bnn.runtime.grid import Grid
from bnn.settings import ModelSettings, TrainingSettings
from bnn.survey import Survey

FEATURES = 4
HIDDEN = 64


class Centroid(nn.Module):
    """Where a snapshot's power lies (column, row and tap), and how strong its peak is."""

    def __init__(self, grid: Grid) -> None:
        super().__init__()
        axes = [torch.linspace(-2, 2, size) for size in (grid.columns, grid.rows, grid.taps)]
        self.places = torch.cartesian_prod(*axes)

    def forward(self, adcpm: Tensor) -> Tensor:
        power = adcpm.flatten(1)
        peak = power.amax(1, keepdim=True)
        weight = (power / peak).square()
        centre = weight @ self.places / weight.sum(1, keepdim=True)
        return torch.cat([centre, peak.log10() - 3], dim=1)


def train(survey: Survey, model: ModelSettings, training: TrainingSettings) -> bytes | None:
    """One station's student, or None to leave the station silent."""
    centroid = Centroid(survey.grid)
    # The survey comes in batches, since all its snapshots would fill gigabytes.
    parts = [
        (centroid(torch.tensor(b.adcpm)), torch.tensor(b.position_m)) for b in survey.batches()
    ]
    if sum(len(inputs) for inputs, _ in parts) < 100:
        return None
    inputs, targets = (torch.cat(column).float() for column in zip(*parts, strict=True))
    # The student needs no labels, so it can also learn how unsure the teacher is off the survey.
    torch.manual_seed(survey.seed)
    data = Data(inputs, targets, torch.cat([inputs, inputs + 0.1 * torch.randn_like(inputs)]))
    budget = Budget(
        steps=training.steps,
        student_steps=training.student_steps,
        learning_rate=training.learning_rate,
        samples=training.teacher_samples,
        thin=2,
        seed=survey.seed,
    )
    network = Predictor(perceptron(FEATURES, HIDDEN, HIDDEN), HIDDEN, targets)
    fit(network, data, budget)
    student = WAYS["bbk_cached"](network, data, budget)  # or "bdk", "sgld", "dropout"...
    return export_student(nn.Sequential(centroid, student), survey.grid)
