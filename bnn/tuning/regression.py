"""The objective for a table: a network's mean distance from the validation rows' targets."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, fields
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bnn.tuning.preprocessing import (
    Components,
    Doubles,
    Floats,
    Scaler,
    fit_components,
    fit_scaler,
)
from bnn.tuning.space import Columns, Config
from bnn.tuning.spaces import paper_space
from bnn.tuning.training import Layer, Recipe, Training

RUNGS = 6  # each with twice the epochs of the one before
TRIAL_ROWS = 400_000  # rows that a whole trial sees, unless the epochs are given
MAX_TRIAL_EPOCHS = 1000
FINAL_SCORES = 25  # the full training keeps the best of so many states
SLICE_S = 0.5  # a trial can be cut about this often
OVERHEAD_S = 0.3  # of choosing, starting and scoring a trial
CACHE_BYTES = 2**30


@dataclass(frozen=True)
class Rows:
    """One split of a table."""

    features: Doubles  # [row, column]
    targets: Doubles  # [row, target]


@dataclass(frozen=True)
class Network:
    """A trained network with all that stands before and after it."""

    scaler: Scaler
    projection: Floats | None  # [column, component]
    layers: list[Layer]
    activation: str
    centre: Doubles  # [target]
    unit: float  # target = centre + unit * output
    epochs: float
    error: float  # on the validation rows


def mean_distance(estimates: NDArray[Any], targets: NDArray[Any]) -> float:
    """Equation 6 of the tuning paper, over [row, target]."""
    with np.errstate(all="ignore"):
        return float(np.linalg.norm(estimates - targets, axis=1).mean())


def default_epochs(rows: int) -> int:
    """Of a whole trial: a large table needs fewer passes for as many steps."""
    return min(math.ceil(TRIAL_ROWS / rows), MAX_TRIAL_EPOCHS)


class Regression:
    """Trains on `train` and scores on `validation`. It never sees a test row."""

    def __init__(self, train: Rows, validation: Rows, epochs: float) -> None:
        self.train, self.validation = train, validation
        self.rungs = tuple(epochs / 2**halvings for halvings in reversed(range(RUNGS)))
        # One unit for all targets, so that the loss stays a distance.
        self._centre = train.targets.mean(0)
        self._unit = float(np.sqrt(train.targets.var(0).mean())) or 1.0
        self._targets = np.ascontiguousarray((train.targets - self._centre) / self._unit, "f4")
        self._components: dict[str, Components] = {}

    def cost(self, columns: Columns) -> NDArray[np.float64]:
        """Seconds of a whole trial, as fitted on one core."""
        projected = columns["projection"] != "none"
        inputs = np.where(projected, columns["components"], self.train.features.shape[1])
        first, later, layers = columns["units_1"], columns["units_2"], columns["layers"]
        inner = (layers > 1) * (first + (layers - 2) * later) * later
        units = inputs + first + (layers - 1) * later
        row_s = 5e-11 * inputs * first + 7.5e-11 * inner + 2e-9 * units
        step_s = 1e-9 * (inputs * first + inner) + 8e-6 * (layers + 1)
        rows = self.rungs[-1] * len(self._targets)
        return np.asarray(OVERHEAD_S + rows * (row_s + step_s / columns["batch_size"]))

    def warm_up(self) -> None:
        config = paper_space(1).config(np.zeros(len(fields(Recipe))))
        Training(_recipe(config), self._targets, self._targets, 1, 0).advance(1)

    def __call__(self, config: Config, seed: int) -> Iterator[float | None]:
        recipe = _recipe(config)
        _, _, inputs, held_out = self._prepare(recipe)
        training = Training(recipe, inputs, self._targets, self.rungs[-1], seed)
        whole_s = self.cost({name: np.array([value]) for name, value in config.items()})[0]
        stride = math.ceil(SLICE_S / whole_s * training.steps_in(self.rungs[-1]))
        for goal in map(training.steps_in, self.rungs):
            while goal - training.step > stride:
                training.advance(stride)
                yield None
            training.advance(goal - training.step)
            yield self._score(training, held_out)

    def fit(self, config: Config, seed: int, epochs: float) -> Iterator[Network]:
        """Train for `epochs`, and yield the network at even intervals and at the rungs."""
        recipe = _recipe(config)
        scaler, projection, inputs, held_out = self._prepare(recipe)
        training = Training(recipe, inputs, self._targets, epochs, seed)
        for stop in self.stops(epochs):
            training.advance(training.steps_in(stop) - training.step)
            yield Network(
                scaler,
                projection,
                training.layers(),
                recipe.activation,
                self._centre,
                self._unit,
                stop,
                self._score(training, held_out),
            )

    def stops(self, epochs: float) -> list[float]:
        """The epochs at which `fit` yields."""
        even = np.linspace(0, epochs, FINAL_SCORES + 1)[1:].tolist()
        return sorted({*even, *(rung for rung in self.rungs if rung < epochs)})

    def _score(self, training: Training, held_out: Floats) -> float:
        outputs = training.predict(held_out).astype(np.float64)
        return mean_distance(self._centre + self._unit * outputs, self.validation.targets)

    def _prepare(self, recipe: Recipe) -> tuple[Scaler, Floats | None, Floats, Floats]:
        scaler, inputs, held_out = self._scaled(recipe.scaler, recipe.projection != "none")
        if recipe.projection == "none":
            return scaler, None, inputs, held_out
        if recipe.scaler not in self._components:
            self._components[recipe.scaler] = fit_components(inputs)
        components = self._components[recipe.scaler]
        project = components.rotation if recipe.projection == "pca" else components.whitening
        projection = project(recipe.components)
        return scaler, projection, inputs @ projection, held_out @ projection

    @cached_property
    def _scaled(self) -> Any:
        """Scaling a wide table takes longer than a stopped trial, so a worker keeps the result."""

        @lru_cache(max(1, 2 * CACHE_BYTES // self.train.features.nbytes))
        def scaled(name: str, centred: bool) -> tuple[Scaler, Floats, Floats]:
            scaler = fit_scaler(name, self.train.features)
            scaler = scaler.centred() if centred else scaler
            inputs = np.ascontiguousarray(scaler(self.train.features))
            return scaler, inputs, scaler(self.validation.features)

        return scaled

    def __reduce__(self) -> tuple[type, tuple[Rows, Rows, float]]:
        return Regression, (self.train, self.validation, self.rungs[-1])


def _recipe(config: Any) -> Recipe:
    return Recipe(**config)
