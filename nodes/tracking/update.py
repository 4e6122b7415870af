"""One round for each vehicle: predict, fuse, and keep one Gaussian. These are the kernels.

Each mode of the motion model meets each of the rule's factors, which gives weighted hypotheses.
Those around the best one merge into the track. The weight and spread of the others stay with it
as its doubt, which widens what is reported and makes a fresh start likelier in the next round.
"""

import math

import numpy as np
from numpy.typing import NDArray

from nodes.tracking import rows as r
from nodes.tracking.algebra import as_factor, condition, copy, distance, integrate, merge
from nodes.tracking.gaussian import Floats
from nodes.tracking.lanes import follow_lanes
from nodes.tracking.motion import FLAT_M2, MOST_MODES, STANDING_MODE, predict, start
from nodes.tracking.rows import AXES, FACTOR_SIZE, MATRIX, MEAN, VECTOR, WEIGHT
from nodes.tracking.rules import (
    ASTRAY_M,
    MOST_GROUPS,
    astray,
    intersection_weights,
    robust_groups,
    weighted_product,
)

Sites = NDArray[np.int64]

LOST_CHANCE = 1e-3  # that a track with no doubt has lost its vehicle all the same
NEAR_SIGMAS = 5.0
NEGLIGIBLE = 1e-7
FADING = 0.4  # each round


def step(
    tracks: Floats, likelihoods: Floats, sites: Sites, lanes: Floats, options: Floats, out: Floats
) -> None:
    """Fill `out` [vehicle, track], which holds zeros; see `interface.Tracking.step`."""
    heard, senders = np.empty(likelihoods.shape[1:]), np.empty(len(sites), np.int64)
    modes = np.empty((MOST_MODES + 1, r.BELIEF_SIZE))
    for n in range(len(tracks)):
        count = 0
        for sender in range(len(sites)):
            if likelihoods[n, sender, r.TRUST] > 0:
                copy(likelihoods[n, sender], heard[count], r.LIKELIHOOD_SIZE)
                senders[count] = sites[sender]
                count += 1
        track = tracks[n]
        alive = track[WEIGHT] != 0 and options[r.NOW] - track[r.HEARD] <= options[r.MAX_COAST]
        ways = predict(track, options, modes) if alive else 0
        if count:
            _fuse(track, modes, ways, heard[:count], senders[:count], options, out[n])
            out[n, r.UNKNOWN] = max(_median_epistemic(heard[:count]), FADING * track[r.UNKNOWN])
        elif alive:
            _coast(track, modes[:ways], options, out[n])
        out[n, r.STOOD] = out[n, r.STANDING] * (track[r.STOOD] + (count > 0))
        follow_lanes(out[n], lanes)


def adopt(priors: Floats, moments: Floats, options: Floats, out: Floats) -> None:
    """Tracks from a user's rule: `moments` [vehicle, factor] are its posteriors of `priors`."""
    information, scratch = np.empty(FACTOR_SIZE), np.empty(FACTOR_SIZE)
    for n in range(len(priors)):
        as_factor(priors[n], priors[n, MEAN:], information, scratch)
        condition(priors[n], information[MATRIX:], moments[n], out[n])
        out[n, WEIGHT] = 1.0
        out[n, r.TIME] = out[n, r.HEARD] = options[r.NOW]


def _coast(track: Floats, modes: Floats, options: Floats, out: Floats) -> None:
    chances = np.empty(len(modes))
    for mode in range(len(modes)):
        chances[mode] = math.exp(modes[mode, WEIGHT])
    merge(modes, chances, out)
    out[WEIGHT], out[r.TIME], out[r.HEARD] = 1.0, options[r.NOW], track[r.HEARD]
    out[r.STANDING] = chances[STANDING_MODE] if len(modes) > STANDING_MODE else 0.0
    for column in range(r.DOUBT, r.SITES):
        out[column] = track[column]


def _fuse(
    track: Floats,
    modes: Floats,
    ways: int,
    heard: Floats,
    sites: Sites,
    options: Floats,
    out: Floats,
) -> None:
    robust, surest = options[r.RULE] == r.ROBUST, 0
    for index in range(len(heard)):
        surest = index if heard[index, r.TRUST] > heard[surest, r.TRUST] else surest
    origin = heard[surest, r.CENTRE :]
    switching = ways > STANDING_MODE
    if robust or ways == 0:
        start(origin, ASTRAY_M**2 if robust else FLAT_M2, options, modes[ways])
        if ways:
            modes[ways, WEIGHT] = math.log(LOST_CHANCE + track[r.DOUBT])
        ways += 1
    priors, scratch = np.empty((ways, FACTOR_SIZE)), np.empty((2, FACTOR_SIZE))
    for mode in range(ways):
        as_factor(modes[mode], origin, priors[mode], scratch[0])

    votes, weights = np.zeros(len(heard)), np.ones((MOST_GROUPS + 1, len(heard)))
    factors, groups = np.empty((MOST_GROUPS + 1, FACTOR_SIZE)), 1
    if robust:
        clock_m = options[r.CLOCK_SIGMA]
        groups = robust_groups(heard, sites, priors, origin, clock_m, votes, weights, factors)
    else:
        if options[r.RULE] == r.INTERSECTION:
            intersection_weights(heard, priors[0], origin, weights[0])
        weighted_product(heard, weights[0], origin, factors[0])

    moments, chances = np.empty((groups * ways, FACTOR_SIZE)), np.empty(groups * ways)
    best = 0
    for index in range(groups * ways):
        group, mode = divmod(index, ways)
        for column in range(FACTOR_SIZE):
            scratch[0, column] = priors[mode, column] + factors[group, column]
        score = integrate(scratch[0], origin, moments[index])
        score += astray(heard, votes, weights[group], moments[index, VECTOR:])
        chances[index] = score if math.isfinite(score) else -math.inf
        best = index if chances[index] > chances[best] else best
    if not math.isfinite(chances[best]):
        return  # likelihoods that are no Gaussians end the track, and the next round starts afresh
    _collapse(modes[:ways], priors, moments, chances, best, out)
    for group in range(groups if switching else 0):
        out[r.STANDING] += chances[group * ways + STANDING_MODE]
    out[WEIGHT] = 1.0
    out[r.TIME] = out[r.HEARD] = options[r.NOW]
    _account(heard, sites, weights[best // ways], out)


def _collapse(
    modes: Floats, priors: Floats, moments: Floats, chances: Floats, best: int, out: Floats
) -> None:
    """Merge the hypotheses near the best. `chances` go from logs to their shares of the merger."""
    beliefs = np.empty((len(moments), r.BELIEF_SIZE))
    top, near, far = chances[best], 0.0, 0.0
    limit = NEAR_SIGMAS**2 * (moments[best, MATRIX] + moments[best, MATRIX + AXES + 1])
    for index in range(len(moments)):
        chance, own = math.exp(chances[index] - top), moments[index]
        chances[index] = 0.0
        if chance < NEGLIGIBLE:
            continue
        east, north = (
            own[VECTOR] - moments[best, VECTOR],
            own[VECTOR + 1] - moments[best, VECTOR + 1],
        )
        ee, nn = own[MATRIX] + east**2, own[MATRIX + AXES + 1] + north**2
        if ee + nn <= limit:
            mode = index % len(modes)
            condition(modes[mode], priors[mode, MATRIX:], own, beliefs[index])
            chances[index], near = chance, near + chance
        else:
            far += chance
            out[r.RIVAL_EE] += chance * ee
            out[r.RIVAL_EN] += chance * (own[MATRIX + 1] + east * north)
            out[r.RIVAL_NN] += chance * nn
    merge(beliefs, chances, out)
    out[r.DOUBT] = far / (near + far)
    for column in range(r.RIVAL_EE, r.RIVAL_NN + 1):
        out[column] /= max(far, NEGLIGIBLE)
    for index in range(len(chances)):
        chances[index] /= near


def _median_epistemic(heard: Floats) -> float:
    """The lower of two middle values: one station in two is no majority."""
    for one in heard:
        below = level = 0
        for other in heard:
            below += other[r.EPISTEMIC] < one[r.EPISTEMIC]
            level += other[r.EPISTEMIC] == one[r.EPISTEMIC]
        if below <= (len(heard) - 1) // 2 < below + level:
            return float(one[r.EPISTEMIC])
    return 0.0


def _account(heard: Floats, sites: Sites, weights: Floats, out: Floats) -> None:
    """Note what the track rests on, for its calibration."""
    for index in range(len(heard)):
        first = first_used = True
        for other in range(index):
            if sites[other] == sites[index]:
                first, first_used = False, first_used and weights[other] == 0
        out[r.SITES] += first
        if weights[index] > 0:
            out[r.SITES_USED] += first_used
            out[r.SUPPORT] += heard[index, r.TRUST]
            out[r.MISFIT] += distance(heard[index, r.CORE :], heard[index, r.CENTRE :], out[MEAN:])
