"""The element-wise parts of a training step, each fused into one pass over memory.

A step of a small network is a few matrix products of some microseconds each. A framework's
bookkeeping costs several times that, and the number of trials is what a search lives on.
"""

from collections.abc import Callable
from typing import cast

import numpy as np
from numba import njit
from numpy.typing import NDArray

Floats = NDArray[np.float32]

# Not-a-number and infinity keep their meaning, so that a diverged trial is seen.
_FAST = {"reassoc", "contract", "arcp", "afn", "nsz"}


def _compiled[Kernel: Callable[..., object]](function: Kernel) -> Kernel:
    return cast(Kernel, njit(cache=True, fastmath=_FAST, error_model="numpy")(function))


@_compiled
def _uniform(key: int, index: int) -> np.float32:
    """A hash of the key and the index in [0, 1). Unlike a generator it has no order to keep."""
    bits = np.uint32(np.uint32(index) * np.uint32(0x9E3779B1) + np.uint32(key))
    bits = np.uint32(np.uint32(bits ^ (bits >> np.uint32(16))) * np.uint32(0x7FEB352D))
    bits = np.uint32(np.uint32(bits ^ (bits >> np.uint32(15))) * np.uint32(0x846CA68B))
    return np.float32(np.int32(bits >> np.uint32(8))) * np.float32(2.0**-24)


@_compiled
def gather(table: Floats, rows: NDArray[np.int64], dropout: float, key: int, out: Floats) -> None:
    """Copy a batch of rows, with dropout on the inputs."""
    rate, gain = np.float32(dropout), np.float32(1 / (1 - dropout))
    width = table.shape[1]
    for i in range(len(rows)):
        source, target = table[rows[i]], out[i]
        for j in range(width):
            target[j] = source[j] * (
                gain if _uniform(key, i * width + j) >= rate else np.float32(0)
            )


@_compiled
def activate(
    values: Floats, bias: Floats, smooth: bool, dropout: float, key: int, slopes: Floats
) -> None:
    """Add the bias, apply ReLU or hard swish, and drop units, in place; keep the derivative."""
    rate, gain = np.float32(dropout), np.float32(1 / (1 - dropout))
    zero, half, one, sixth = np.float32(0), np.float32(0.5), np.float32(1), np.float32(1 / 6)
    width = values.shape[1]
    for i in range(len(values)):
        value, slope = values[i], slopes[i]
        for j in range(width):
            z = value[j] + bias[j]
            kept = gain if _uniform(key, i * width + j) >= rate else zero
            ramp = z * sixth + half if smooth else (one if z > zero else zero)
            gate = min(max(ramp, zero), one)
            bend = z * sixth if (ramp > zero) & (ramp < one) else zero
            value[j] = z * gate * kept
            slope[j] = (gate + bend) * kept


@_compiled
def pull_back(delta: Floats, slopes: Floats, bias_gradient: Floats) -> None:
    """Take the gradient through an activation, in place, and sum it for the bias."""
    bias_gradient[:] = 0
    for i in range(len(delta)):
        row, slope = delta[i], slopes[i]
        for j in range(len(row)):
            row[j] *= slope[j]
            bias_gradient[j] += row[j]


@_compiled
def loss_gradient(
    outputs: Floats,
    bias: Floats,
    targets: Floats,
    rows: NDArray[np.int64],
    distance: bool,
    bias_gradient: Floats,
) -> None:
    """Replace the outputs by the gradient of the mean distance, or of its mean square."""
    bias_gradient[:] = 0
    for i in range(len(rows)):
        square = 1e-12
        for j in range(len(bias)):
            outputs[i, j] += bias[j] - targets[rows[i], j]
            square += outputs[i, j] ** 2
        factor = (1 / np.sqrt(square) if distance else 2.0) / len(rows)
        for j in range(len(bias)):
            outputs[i, j] *= factor
            bias_gradient[j] += outputs[i, j]


@_compiled
def adam(
    weights: Floats,
    gradient: Floats,
    first: Floats,
    second: Floats,
    average: Floats,
    step: int,
    rate: float,
    weight_decay: float,
    forgetting: float,
) -> None:
    """One step of AdamW, counted from 1, and of the weights' moving average."""
    size = np.float32(rate / (1 - 0.9**step))
    unbias = np.float32(1 / (1 - 0.999**step))
    shrink, share = np.float32(1 - rate * weight_decay), np.float32(forgetting)
    for i in range(len(weights)):
        # The offset keeps a dead unit's moments out of the subnormal range, where CPUs crawl.
        g = gradient[i] + np.float32(1e-15)
        first[i] += np.float32(0.1) * (g - first[i])
        second[i] += np.float32(0.001) * (g * g - second[i])
        spread = np.sqrt(second[i] * unbias) + np.float32(1e-8)
        weights[i] = weights[i] * shrink - size * first[i] / spread
        average[i] += share * (weights[i] - average[i])
