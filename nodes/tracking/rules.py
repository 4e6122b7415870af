"""Fusion rules: from a round's likelihoods to the factors that may multiply a prior.

The product and covariance intersection give one factor. The robust rule gives one for each group
of likelihoods that agree, and the tracker weighs those against one another. All are kernel parts.
"""

import math

import numpy as np
from numpy.typing import NDArray

from nodes.tracking.algebra import copy, distance, integrate, invert, multiply
from nodes.tracking.gaussian import Floats
from nodes.tracking.rows import (
    AXES,
    CENTRE,
    CLOCK,
    CORE,
    FACTOR_SIZE,
    INFORMATION,
    LOG_SCALE,
    MATRIX,
    TRUST,
    VECTOR,
)

MOST_GROUPS = 6
ASTRAY_M = 8.0  # the scale of the error of a station that has the wrong place
SURPRISE = 0.02  # the chance that a station is wrong however sure it is
FREEDOM = 4.0  # of the Student-t around a right one
# A site's n sectors see the same paths through their own fading, and together get n ** this votes.
SITE_VOTES = 0.85
INTERSECTION_STEPS = 12


def weighted_product(heard: Floats, weights: Floats, origin: Floats, factor: Floats) -> None:
    """Multiply the likelihoods, each to its power. With ones, it is Algorithm 2's line 8."""
    factor.fill(0)
    for index in range(len(heard)):
        row = heard[index]
        multiply(factor, row[INFORMATION:], row[CENTRE:], origin, weights[index])


def intersection_weights(heard: Floats, prior: Floats, origin: Floats, weights: Floats) -> None:
    """Powers that add up to 1 and leave the smallest posterior: safe under any correlation."""
    factor, moments = np.empty(FACTOR_SIZE), np.empty(FACTOR_SIZE)
    weights.fill(1 / len(heard))
    for _ in range(INTERSECTION_STEPS):
        weighted_product(heard, weights, origin, factor)
        for column in range(FACTOR_SIZE):
            factor[column] += prior[column]
        integrate(factor, origin, moments)
        total = 0.0
        for index in range(len(heard)):
            share = 0.0
            for entry in range(AXES**2):
                share += moments[MATRIX + entry] * heard[index, INFORMATION + entry]
            weights[index] *= share
            total += weights[index]
        for index in range(len(heard)):
            weights[index] /= total


def robust_groups(
    heard: Floats,
    sites: NDArray[np.int64],
    priors: Floats,
    origin: Floats,
    clock_m: float,
    votes: Floats,
    weights: Floats,
    factors: Floats,
) -> int:
    """Fill `weights` [group, likelihood] and `factors`, and count the groups.

    A group grows from a prior, or from the last and widest prior and a likelihood that no group
    has taken. It takes each likelihood that is likelier right, given the rest, than astray.
    The first group is empty.
    """
    scratch = np.empty((3, FACTOR_SIZE))
    worth, order = np.empty(len(heard)), np.empty(len(heard), np.int64)
    for index in range(len(heard)):
        sectors = place = 0
        for other in range(len(heard)):
            sectors += sites[other] == sites[index]
        votes[index] = sectors ** (SITE_VOTES - 1)
        worth[index] = votes[index] * _worth(heard[index], clock_m, scratch[0])
        place = index
        while place > 0 and worth[order[place - 1]] < worth[index]:
            order[place] = order[place - 1]
            place -= 1
        order[place] = index
    weights.fill(0)
    factors[0].fill(0)
    count = 1
    for attempt in range(len(heard) + len(priors) - 1):
        # The best likelihood's group, then the priors', then those of the likelihoods left over.
        from_prior = 0 < attempt < len(priors)
        seed = -1 if from_prior else order[max(attempt - len(priors) + 1, 0)]
        taken = count == MOST_GROUPS
        for group in range(count):
            taken |= seed >= 0 and weights[group, seed] > 0
        if taken:
            continue
        prior = priors[attempt - 1 if from_prior else len(priors) - 1]
        _grow(heard, votes, worth, order, seed, prior, origin, weights[count], scratch)
        new = True
        for group in range(count):
            same = True
            for index in range(len(heard)):
                same &= (weights[group, index] > 0) == (weights[count, index] > 0)
            new &= not same
        if new:
            _soften(heard, votes, worth, prior, origin, weights[count], factors[count], scratch)
            count += 1
    return count


def astray(heard: Floats, votes: Floats, weights: Floats, mean: Floats) -> float:
    """The log density of the likelihoods that a group leaves out, were the vehicle at `mean`."""
    total = 0.0
    for index in range(len(heard)):
        if weights[index] == 0:
            east, north = heard[index, CENTRE] - mean[0], heard[index, CENTRE + 1] - mean[1]
            total -= votes[index] * 1.5 * math.log(1 + (east**2 + north**2) / ASTRAY_M**2)
    return total


def _worth(row: Floats, clock_m: float, scratch: Floats) -> float:
    """The log odds of right over astray at a likelihood's own mean."""
    for one in range(AXES):
        for two in range(AXES):
            width = _width(one, clock_m) * _width(two, clock_m)
            scratch[one * AXES + two] = row[CORE + one * AXES + two] * width + (one == two)
    trust = row[TRUST] * (1 - SURPRISE)
    return math.log(trust / (1 - trust)) + invert(scratch) / 2


def _width(axis: int, clock_m: float) -> float:
    return ASTRAY_M if axis < 2 else clock_m if axis == CLOCK else 0.0


def _grow(
    heard: Floats,
    votes: Floats,
    worth: Floats,
    order: NDArray[np.int64],
    seed: int,
    prior: Floats,
    origin: Floats,
    weights: Floats,
    scratch: Floats,
) -> None:
    joint, trial, moments = scratch[0], scratch[1], scratch[2]
    weights.fill(0)
    copy(prior, joint, FACTOR_SIZE)
    score = integrate(joint, origin, moments)
    for turn in range(-1, len(heard)):
        index = seed if turn < 0 else order[turn]
        if index < 0 or weights[index] > 0:
            continue
        copy(joint, trial, FACTOR_SIZE)
        multiply(trial, heard[index, CORE:], heard[index, CENTRE:], origin, votes[index])
        better = integrate(trial, origin, moments)
        if turn < 0 or better + worth[index] > score:
            joint, trial, score, weights[index] = trial, joint, better, votes[index]


def _soften(
    heard: Floats,
    votes: Floats,
    worth: Floats,
    prior: Floats,
    origin: Floats,
    weights: Floats,
    factor: Floats,
    scratch: Floats,
) -> None:
    """Reweight a group's members as Student-t, and multiply them."""
    joint, moments = scratch[0], scratch[1]
    for step in range(3):
        factor.fill(0)
        for index in range(len(heard)):
            if weights[index] > 0:
                information, centre = heard[index, CORE:], heard[index, CENTRE:]
                if step:
                    squared = distance(information, centre, moments[VECTOR:])
                    weights[index] = votes[index] * FREEDOM / (FREEDOM + squared)
                    tail = votes[index] * FREEDOM * math.log(1 + squared / FREEDOM)
                    factor[LOG_SCALE] += worth[index] + (weights[index] * squared - tail) / 2
                multiply(factor, information, centre, origin, weights[index])
        for column in range(FACTOR_SIZE):
            joint[column] = prior[column] + factor[column]
        integrate(joint, origin, moments)
