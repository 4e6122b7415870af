"""Gaussian algebra on flat rows, in the plain loops that compile to a kernel."""

import math

from nodes.tracking.gaussian import Floats
from nodes.tracking.rows import (
    AXES,
    COVARIANCE,
    LOG_SCALE,
    MATRIX,
    MEAN,
    STATES,
    VECTOR,
    VELOCITY,
)


def copy(source: Floats, target: Floats, size: int) -> None:
    """The first `size` numbers. A slice assignment takes seconds to compile."""
    for index in range(size):
        target[index] = source[index]


def invert(matrix: Floats) -> float:
    """Invert a positive definite [axis x axis] matrix in place, and return its log determinant."""
    determinant = 1.0
    for pivot in range(AXES):
        size = matrix[pivot * AXES + pivot]
        determinant *= size if size > 0 else math.nan
        matrix[pivot * AXES + pivot] = 1.0
        for column in range(AXES):
            matrix[pivot * AXES + column] *= 1 / size
        for row in range(AXES):
            if row != pivot:
                share, matrix[row * AXES + pivot] = matrix[row * AXES + pivot], 0.0
                for column in range(AXES):
                    matrix[row * AXES + column] -= share * matrix[pivot * AXES + column]
    return math.log(determinant)


def distance(information: Floats, one: Floats, two: Floats) -> float:
    """The squared Mahalanobis distance between two points."""
    total = 0.0
    for row in range(AXES):
        for column in range(AXES):
            total += (
                information[row * AXES + column]
                * (one[row] - two[row])
                * (one[column] - two[column])
            )
    return total


def multiply(
    factor: Floats, information: Floats, mean: Floats, origin: Floats, power: float
) -> None:
    """Multiply `factor` by a Gaussian of height 1, to a power: precisions add."""
    for row in range(AXES):
        for column in range(AXES):
            share = power * information[row * AXES + column]
            factor[MATRIX + row * AXES + column] += share
            factor[VECTOR + row] += share * (mean[column] - origin[column])
    factor[LOG_SCALE] -= power * distance(information, mean, origin) / 2


def as_factor(belief: Floats, origin: Floats, factor: Floats, scratch: Floats) -> None:
    """A belief's marginal over the axes, with its weight."""
    for row in range(AXES):
        for column in range(AXES):
            scratch[row * AXES + column] = belief[COVARIANCE + row * STATES + column]
    factor.fill(0)
    factor[LOG_SCALE] = belief[0] - invert(scratch) / 2
    multiply(factor, scratch, belief[MEAN:], origin, 1.0)


def integrate(factor: Floats, origin: Floats, moments: Floats) -> float:
    """The log of a factor's integral, less a constant. `moments` gets its mean and covariance.

    They stand where a factor has its vector and matrix.
    """
    copy(factor[MATRIX:], moments[MATRIX:], AXES**2)
    total: float = factor[LOG_SCALE] - invert(moments[MATRIX:]) / 2
    for row in range(AXES):
        shift = 0.0
        for column in range(AXES):
            shift += moments[MATRIX + row * AXES + column] * factor[VECTOR + column]
        moments[VECTOR + row] = origin[row] + shift
        total += shift * factor[VECTOR + row] / 2
    return total


def condition(prior: Floats, information: Floats, moments: Floats, out: Floats) -> None:
    """The belief whose axes have these `moments`; its velocity follows them as in the prior.

    `information` is the inverse of the prior's covariance over the axes.
    """
    c = COVARIANCE
    for row in range(AXES):
        out[MEAN + row] = moments[VECTOR + row]
        for column in range(AXES):
            both = moments[MATRIX + row * AXES + column] + moments[MATRIX + column * AXES + row]
            out[c + row * STATES + column] = both / 2
    for v in range(VELOCITY, STATES):
        out[MEAN + v] = prior[MEAN + v]
        for column in range(STATES):
            out[c + v * STATES + column] = prior[c + v * STATES + column] * (column >= VELOCITY)
    for v in range(VELOCITY, STATES):
        for axis in range(AXES):
            gain = _gain(prior, information, v, axis)
            out[MEAN + v] += gain * (moments[VECTOR + axis] - prior[MEAN + axis])
            for column in range(AXES):
                out[c + v * STATES + column] += gain * out[c + axis * STATES + column]
        for axis in range(AXES):
            out[c + axis * STATES + v] = out[c + v * STATES + axis]
    for v in range(VELOCITY, STATES):
        for axis in range(AXES):
            gain = _gain(prior, information, v, axis)
            for w in range(VELOCITY, STATES):
                out[c + v * STATES + w] += gain * (
                    out[c + axis * STATES + w] - prior[c + axis * STATES + w]
                )


def _gain(prior: Floats, information: Floats, state: int, axis: int) -> float:
    gain = 0.0
    for inner in range(AXES):
        gain += prior[COVARIANCE + state * STATES + inner] * information[inner * AXES + axis]
    return gain


def merge(beliefs: Floats, weights: Floats, out: Floats) -> None:
    """The Gaussian with the mean and covariance of a mixture."""
    total = 0.0
    for index in range(len(beliefs)):
        total += weights[index]
    for column in range(MEAN, COVARIANCE + STATES**2):
        out[column] = 0.0
    for index in range(len(beliefs)):
        if weights[index] > 0:
            for row in range(STATES):
                out[MEAN + row] += weights[index] / total * beliefs[index, MEAN + row]
    for index in range(len(beliefs)):
        if weights[index] > 0:
            for row in range(STATES):
                apart = beliefs[index, MEAN + row] - out[MEAN + row]
                for column in range(STATES):
                    at = COVARIANCE + row * STATES + column
                    spread = apart * (beliefs[index, MEAN + column] - out[MEAN + column])
                    out[at] += weights[index] / total * (beliefs[index, at] + spread)
