"""AdamW on a fully connected network, written out over preallocated arrays."""

import itertools
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from bnn.tuning import kernels
from bnn.tuning.kernels import Floats

WARM_UP_STEPS = 20
# The network that is scored is a moving average over about the last tenth of the steps so far.
# That takes the minibatches' noise out of a score, so an early one says more about a late one.
AVERAGING = 10
CHUNK_ROWS = 1024


@dataclass(frozen=True)
class Recipe:
    """A network's hyperparameters. `units_2` and `dropout_2` hold for all layers but the first."""

    layers: int
    units_1: int
    units_2: int
    dropout_1: float
    dropout_2: float
    learning_rate: float
    batch_size: int
    scaler: str
    projection: str
    components: int
    input_dropout: float
    activation: str
    loss: str
    rate_decay: float  # the share of the rate that half a cosine takes away by the last step
    weight_decay: float


@dataclass(frozen=True)
class Layer:
    """inputs @ weight + bias."""

    weight: Floats  # [input, output]
    bias: Floats  # [output]


class Training:
    """One network on its way through `epochs` passes over the rows."""

    def __init__(
        self, recipe: Recipe, inputs: Floats, targets: Floats, epochs: float, seed: int
    ) -> None:
        self._recipe, self._inputs, self._targets = recipe, inputs, targets
        # Apart, so that it does not matter in how many pieces the steps are taken.
        self._random, self._keys = np.random.default_rng(seed).spawn(2)
        self._batch = min(recipe.batch_size, len(inputs))
        self._order = np.zeros(0, np.int64)
        self.step = 0
        self._last_step = self.steps_in(epochs)

        hidden = [recipe.units_1] + [recipe.units_2] * (recipe.layers - 1)
        self._widths = [inputs.shape[1], *hidden, targets.shape[1]]
        self._dropouts = [recipe.dropout_1] + [recipe.dropout_2] * (recipe.layers - 1)
        size = sum((a + 1) * b for a, b in itertools.pairwise(self._widths))
        # Weights, gradient, Adam's two moments and the average: flat, so that one pass moves all.
        weights, gradient, first, second, average = np.zeros((5, size), np.float32)
        self._flat = weights, gradient, first, second, average
        self._layers, self._gradients = self._split(self._flat[0]), self._split(self._flat[1])
        for layer in self._layers:
            bound = len(layer.weight) ** -0.5
            layer.weight[:] = self._random.uniform(-bound, bound, layer.weight.shape)
            layer.bias[:] = self._random.uniform(-bound, bound, layer.bias.shape)
        self._values = [np.empty((self._batch, width), np.float32) for width in self._widths]
        self._slopes = [np.empty((self._batch, width), np.float32) for width in hidden]

    def steps_in(self, epochs: float) -> int:
        """How many minibatches make so many epochs."""
        return math.ceil(epochs * len(self._inputs) / self._batch)

    def advance(self, steps: int) -> None:
        """Take so many more steps."""
        recipe = self._recipe
        with np.errstate(all="ignore"):  # a diverged network shows in its score
            for key in self._keys.integers(2**31, size=(steps, recipe.layers + 1)).tolist():
                self._differentiate(self._next_rows(), key)
                self.step += 1
                fall = (1 - math.cos(math.pi * self.step / self._last_step)) / 2
                rate = recipe.learning_rate * (1 - recipe.rate_decay * fall)
                rate *= min(1, self.step / WARM_UP_STEPS)
                forgetting = AVERAGING / (self.step + AVERAGING - 1)
                kernels.adam(*self._flat, self.step, rate, float(recipe.weight_decay), forgetting)

    def layers(self) -> list[Layer]:
        """A copy of the averaged network."""
        return self._split(self._flat[-1].copy())

    def predict(self, inputs: Floats) -> Floats:
        """The averaged network's outputs [row, target]."""
        *hidden, last = self._split(self._flat[-1])
        smooth = self._recipe.activation == "hardswish"
        outputs = []
        with np.errstate(all="ignore"):
            for start in range(0, len(inputs), CHUNK_ROWS):
                values = inputs[start : start + CHUNK_ROWS]
                for layer in hidden:
                    values = values @ layer.weight
                    kernels.activate(values, layer.bias, smooth, 0.0, 0, np.empty_like(values))
                outputs.append(values @ last.weight + last.bias)
        return np.concatenate(outputs)

    def _next_rows(self) -> NDArray[np.int64]:
        if len(self._order) < self._batch:
            self._order = self._random.permutation(len(self._inputs))
        rows, self._order = self._order[: self._batch], self._order[self._batch :]
        return rows

    def _differentiate(self, rows: NDArray[np.int64], keys: list[int]) -> None:
        """Fill the gradient. On the way back a layer's values make room for their derivative."""
        recipe, values, slopes = self._recipe, self._values, self._slopes
        layers, gradients = self._layers, self._gradients
        smooth, distance = recipe.activation == "hardswish", recipe.loss == "distance"
        kernels.gather(self._inputs, rows, float(recipe.input_dropout), keys[-1], values[0])
        for i, dropout in enumerate(self._dropouts):
            np.dot(values[i], layers[i].weight, values[i + 1])
            kernels.activate(
                values[i + 1], layers[i].bias, smooth, float(dropout), keys[i], slopes[i]
            )
        np.dot(values[-2], layers[-1].weight, values[-1])
        kernels.loss_gradient(
            values[-1], layers[-1].bias, self._targets, rows, distance, gradients[-1].bias
        )
        for i in range(recipe.layers, 0, -1):
            np.dot(values[i].T, values[i + 1], gradients[i].weight)
            np.dot(values[i + 1], layers[i].weight.T, values[i])
            kernels.pull_back(values[i], slopes[i - 1], gradients[i - 1].bias)
        np.dot(values[0].T, values[1], gradients[0].weight)

    def _split(self, flat: Floats) -> list[Layer]:
        layers = []
        for inputs, outputs in itertools.pairwise(self._widths):
            weight, bias, flat = np.split(flat, [inputs * outputs, (inputs + 1) * outputs])
            layers.append(Layer(weight.reshape(inputs, outputs), bias))
        return layers
