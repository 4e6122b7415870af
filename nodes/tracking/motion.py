"""Motion models: from a track to one weighted prediction for each way that a vehicle may move.

    random walk        the position diffuses (the paper's model)
    constant velocity  the velocity diffuses, under white acceleration
    switching          the vehicle stands, or cruises along its heading, or manoeuvres

Each is a part of a kernel. The clock's offset is new in every round.
"""

import math

from nodes.tracking import rows as r
from nodes.tracking.algebra import copy
from nodes.tracking.gaussian import Floats
from nodes.tracking.rows import COVARIANCE, MEAN, STATES, VELOCITY, WEIGHT

MOST_MODES = 3
STANDING_MODE = 2
FLAT_M2 = 1e8
START_SPEED_MPS = 8.0  # sigma of a new track's velocity
CLIMB_M = 0.1  # sigma of the height's walk over a second
# The switching model's accelerations, in units of `fusion.acceleration_mps2`.
ALONG, ACROSS, MANOEUVRE = 0.35, 0.15, 1.3
MANOEUVRE_CHANCE, STOP_CHANCE, STAY_CHANCE = 0.15, 0.1, 0.9
STOPPING_MPS = 1.0
CREEP_M = 0.003


def start(centre: Floats, variance_m2: float, options: Floats, mode: Floats) -> None:
    """The belief about a vehicle of which nothing is known but that it is near `centre`."""
    for column in range(r.BELIEF_SIZE):
        mode[column] = 0.0
    for axis in range(r.CLOCK):
        mode[MEAN + axis] = centre[axis]
        mode[_at(axis, axis)] = variance_m2
    mode[_at(r.CLOCK, r.CLOCK)] = _clock_variance(options)
    for state in range(VELOCITY, STATES):
        mode[_at(state, state)] = 0.0 if options[r.MOTION] == r.RANDOM_WALK else START_SPEED_MPS**2


def predict(track: Floats, options: Floats, modes: Floats) -> int:
    """Fill `modes` with the track as it would be now, and count them."""
    dt, sigma = options[r.NOW] - track[r.TIME], options[r.ACCELERATION]
    if options[r.MOTION] == r.RANDOM_WALK:
        _drift(track, dt, 0.0, options, modes[0])
        _jolt(modes[0], options[r.WALK] ** 2 * dt, 0.0, 0.0)
        return 1
    if options[r.MOTION] == r.CONSTANT_VELOCITY:
        _drift(track, dt, 1.0, options, modes[0])
        _jolt(modes[0], sigma**2 * dt**3 / 3, sigma**2 * dt**2 / 2, sigma**2 * dt)
        return 1
    # Here the velocity is the mean over the last step, so a change of it moves the vehicle in full.
    east, north = track[MEAN + VELOCITY], track[MEAN + VELOCITY + 1]
    unsure = track[_at(VELOCITY, VELOCITY)] + track[_at(VELOCITY + 1, VELOCITY + 1)]
    speed2 = east**2 + north**2
    along, across = (ALONG * sigma) ** 2 * dt, (ACROSS * sigma) ** 2 * dt
    known = 1 / (speed2 + unsure + 0.25)  # a slow vehicle has no clear heading
    cruising, manoeuvring, standing = modes[0], modes[1], modes[STANDING_MODE]
    _drift(track, dt, 1.0, options, cruising)
    for row in range(2):
        for column in range(2):
            heading = known * (north if row else east) * (north if column else east)
            heading += (1 - known * speed2) * (row == column)
            change = across * (row == column) + (along - across) * heading
            cruising[_at(row, column)] += change * dt**2
            cruising[_at(row, VELOCITY + column)] += change * dt
            cruising[_at(VELOCITY + row, column)] += change * dt
            cruising[_at(VELOCITY + row, VELOCITY + column)] += change
    _drift(track, dt, 1.0, options, manoeuvring)
    change = (MANOEUVRE * sigma) ** 2 * dt
    _jolt(manoeuvring, change * dt**2, change * dt, change)
    _drift(track, dt, 0.0, options, standing)
    _jolt(standing, CREEP_M**2 * dt, 0.0, CREEP_M**2)
    braking = 2 * STOPPING_MPS**2 * max(dt, 1.0) ** 2
    stops = STOP_CHANCE * braking / (braking + unsure) * math.exp(-speed2 / (braking + unsure))
    stands = track[r.STANDING] * STAY_CHANCE ** max(dt, 0.01) + (1 - track[r.STANDING]) * stops
    standing[WEIGHT] = math.log(stands + 1e-6)
    cruising[WEIGHT] = math.log((1 - stands) * (1 - MANOEUVRE_CHANCE))
    manoeuvring[WEIGHT] = math.log((1 - stands) * MANOEUVRE_CHANCE)
    return MOST_MODES


def _at(row: int, column: int) -> int:
    return COVARIANCE + row * STATES + column


def _clock_variance(options: Floats) -> float:
    return float(max(options[r.CLOCK_SIGMA] ** 2, 1e-8))


def _drift(track: Floats, dt: float, keeps: float, options: Floats, mode: Floats) -> None:
    """Move on at the track's velocity if `keeps` is 1, or stop dead if it is 0."""
    copy(track, mode, r.BELIEF_SIZE)
    mode[WEIGHT] = mode[MEAN + r.CLOCK] = 0.0
    for axis in range(2):
        speed = VELOCITY + axis
        mode[MEAN + speed] *= keeps
        mode[MEAN + axis] += dt * mode[MEAN + speed]
        for other in range(STATES):
            mode[_at(speed, other)] *= keeps
            mode[_at(axis, other)] += dt * mode[_at(speed, other)]
        for other in range(STATES):
            mode[_at(other, speed)] *= keeps
            mode[_at(other, axis)] += dt * mode[_at(other, speed)]
    for other in range(STATES):
        mode[_at(r.CLOCK, other)] = mode[_at(other, r.CLOCK)] = 0.0
    mode[_at(r.CLOCK, r.CLOCK)] = _clock_variance(options)
    mode[_at(r.UP, r.UP)] += CLIMB_M**2 * dt


def _jolt(mode: Floats, position: float, both: float, velocity: float) -> None:
    """Add the same process noise to the east and to the north."""
    for axis in range(2):
        mode[_at(axis, axis)] += position
        mode[_at(axis, VELOCITY + axis)] += both
        mode[_at(VELOCITY + axis, axis)] += both
        mode[_at(VELOCITY + axis, VELOCITY + axis)] += velocity
