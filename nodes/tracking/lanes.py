"""The survey's own drives as a prior: a moving vehicle mostly keeps to a lane that goes its way.

It matters where the radio leaves the position loose across the street. Each nearby survey point
says "on my line, and heading my way", and the track takes the mixture of those and of no lane.
"""

import math

import numpy as np

from nodes.tracking import rows as r
from nodes.tracking.algebra import copy, merge
from nodes.tracking.gaussian import Floats
from nodes.tracking.rows import COVARIANCE, MEAN, STATES, VELOCITY

EAST, NORTH, AHEAD_EAST, AHEAD_NORTH = range(4)
NO_LANES = np.empty((0, 4))

SLOWEST_MPS = 2.0
TIGHT_M = 0.08  # a track with a smaller sigma needs no help
LANE_M, SWERVE_MPS = 0.55, 0.3  # sigmas across a survey point's line, of position and of velocity
STRETCH_M, SEARCH_M = 2.5, 9.0
OFF_LANE = 0.002  # its density, for a metre and a metre a second across
MOST_POINTS = 48


def lane_points(position_m: Floats, velocity_mps: Floats) -> Floats:
    """[point, column] in order of EAST, from the survey's moving positions."""
    speed_mps = np.hypot(velocity_mps[:, 0], velocity_mps[:, 1])
    moving = speed_mps > SLOWEST_MPS
    ahead = velocity_mps[moving, :2] / speed_mps[moving, None]
    points = np.column_stack([position_m[moving, :2], ahead])
    # One for each half metre and heading, so that a large survey makes no more work.
    once = np.unique(np.round(points * [2, 2, 4, 4]), axis=0, return_index=True)[1]
    return np.asarray(np.round(points[once][np.argsort(points[once, EAST], kind="stable")], 3))


def aside_m(places_m: Floats, lanes: Floats) -> Floats:
    """How far each [place, east north] is from the nearest stretch of lane; zero with none."""
    if len(lanes) == 0:
        return np.zeros(len(places_m))
    from scipy.spatial import KDTree  # slow to import, and no station needs it

    nearest = list(range(1, min(len(lanes), 8) + 1))
    apart_m, point = KDTree(lanes[:, :AHEAD_EAST]).query(places_m, nearest)
    along_m = np.vecdot(lanes[point, :AHEAD_EAST] - places_m[:, None], lanes[point, AHEAD_EAST:])
    across_m2 = (apart_m**2 - along_m**2).clip(0)
    return np.asarray(np.sqrt(across_m2 + (np.abs(along_m) - STRETCH_M).clip(0) ** 2).min(axis=1))


def follow_lanes(track: Floats, lanes: Floats) -> None:
    """Update a track in place. This is a part of a kernel."""
    east, north, c = track[MEAN], track[MEAN + 1], COVARIANCE
    v_east, v_north = track[MEAN + VELOCITY], track[MEAN + VELOCITY + 1]
    speed, spread = math.hypot(v_east, v_north), track[c] + track[c + STATES + 1]
    if len(lanes) == 0 or speed < SLOWEST_MPS or not TIGHT_M**2 < spread < SEARCH_M**2:
        return
    beliefs, weights = np.empty((MOST_POINTS + 1, r.BELIEF_SIZE)), np.empty(MOST_POINTS + 1)
    low, high = 0, len(lanes)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if lanes[middle, EAST] < east - SEARCH_M else (low, middle)
    count, nearness = 1, 0.3  # a lone point is not yet a lane
    for index in range(low, len(lanes)):
        point = lanes[index]
        if point[EAST] > east + SEARCH_M or count > MOST_POINTS:
            break
        to_east, to_north = point[EAST] - east, point[NORTH] - north
        ahead_east, ahead_north = point[AHEAD_EAST], point[AHEAD_NORTH]
        along = (to_east * ahead_east + to_north * ahead_north) / STRETCH_M
        if abs(along) > 2 or math.hypot(to_east, to_north) > SEARCH_M:
            continue
        if v_east * ahead_east + v_north * ahead_north < 0.5 * speed:
            continue
        belief, near = beliefs[count], math.exp(-(along**2) / 2)
        copy(track, belief, r.BELIEF_SIZE)
        line = ahead_east * point[NORTH] - ahead_north * point[EAST]
        fit = _observe(belief, 0, -ahead_north, ahead_east, line, LANE_M**2)
        fit *= _observe(belief, VELOCITY, -ahead_north, ahead_east, 0.0, SWERVE_MPS**2)
        weights[count], nearness = near * fit, nearness + near
        count += 1
    copy(track, beliefs[0], r.BELIEF_SIZE)
    weights[0] = OFF_LANE * nearness
    merge(beliefs[:count], weights, track)


def _observe(
    belief: Floats, first: int, east: float, north: float, value: float, noise: float
) -> float:
    """A Kalman step on a combination of two states. Returns the density of `value`."""
    c, gain = COVARIANCE, np.empty(STATES)
    for row in range(STATES):
        at = c + row * STATES + first
        gain[row] = belief[at] * east + belief[at + 1] * north
    total = gain[first] * east + gain[first + 1] * north + noise
    miss = value - belief[MEAN + first] * east - belief[MEAN + first + 1] * north
    for row in range(STATES):
        belief[MEAN + row] += gain[row] * miss / total
        for column in range(STATES):
            belief[c + row * STATES + column] -= gain[row] * gain[column] / total
    return math.exp(-(miss**2) / total / 2) / math.sqrt(2 * math.pi * total)
