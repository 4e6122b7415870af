"""Rows of floating car data, from a file's coordinates to drives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from scenarios.city.frame import Coordinates, Origin
from scenarios.traffic.drives import Drives

_WAVES = 16
_SHORTEST_M, _LONGEST_M = 40.0, 400.0  # wavelengths


@dataclass(frozen=True)
class Records:
    """Vehicles on their lanes' centre lines."""

    vehicle: NDArray[np.str_]  # [record]
    time_s: NDArray[np.float64]  # [record]
    xy: NDArray[np.float64]  # [record, x y]
    heading_deg: NDArray[np.float64]  # [record], clockwise from the y axis; NaN where unknown
    speed_mps: NDArray[np.float64]  # [record], NaN where unknown
    street: NDArray[np.str_]  # [record], a lane's id until `named`

    def __len__(self) -> int:
        return len(self.time_s)

    def take(self, rows: NDArray[np.int64] | NDArray[np.bool_]) -> Records:
        """The chosen records."""
        return Records(**{name: column[rows] for name, column in vars(self).items()})

    def local(self, origin: Origin, coordinates: Coordinates) -> Records:
        """In the local frame, whose north is not a UTM grid's."""
        xy_m = origin.to_local(self.xy, coordinates)
        with np.errstate(invalid="ignore"):  # Another continent projects to infinity.
            north = origin.to_local(self.xy + np.array([0, 1e-4]), coordinates) - xy_m
        heading_deg = self.heading_deg + np.degrees(np.arctan2(*north.T))
        return replace(self, xy=np.round(xy_m, 4), heading_deg=np.round(heading_deg, 2))

    def named(self, street: Callable[[str], str]) -> Records:
        """With streets in place of lanes."""
        lanes, lane = np.unique(self.street, return_inverse=True)
        return replace(self, street=np.array([street(str(x)) for x in lanes], dtype=np.str_)[lane])

    def by_vehicle(self) -> list[NDArray[np.int64]]:
        """Each vehicle's rows in order of time, and the vehicles in order of name."""
        order = np.lexsort((self.time_s, self.vehicle))
        names = self.vehicle[order]
        return np.split(order, np.flatnonzero(names[1:] != names[:-1]) + 1) if len(self) else []

    def first(self, count: int) -> Records:
        """At most the first `count` records of each vehicle."""
        return self._rows([rows[:count] for rows in self.by_vehicle()])

    def moving(self) -> Records:
        """Without the repeats of a vehicle that stands still."""
        return self._rows(
            [rows[np.r_[True, _steps_m(self.xy[rows]) > 0.01]] for rows in self.by_vehicle()]
        )

    def _rows(self, parts: list[NDArray[np.int64]]) -> Records:
        return self.take(np.concatenate([np.empty(0, np.int64), *parts]))


def concatenate(parts: Sequence[Records]) -> Records:
    """All records, one part after another."""
    return Records(**{k: np.concatenate([getattr(p, k) for p in parts]) for k in vars(parts[0])})


def drive(
    records: Records,
    rng_of: Callable[[str], np.random.Generator],
    wander_m: float,
    offset_m: float,
    height_m: float,
) -> Drives:
    """Let each vehicle drift sideways, by a sum of waves along the distance that it has driven."""
    position_m = np.column_stack([records.xy, np.full(len(records), height_m)])
    velocity_mps = np.zeros_like(position_m)
    for rows in records.by_vehicle():
        rng = rng_of(str(records.vehicle[rows[0]]))
        per_m = 2 * np.pi / np.exp(rng.uniform(np.log(_SHORTEST_M), np.log(_LONGEST_M), _WAVES))
        distance_m = np.r_[0, np.cumsum(_steps_m(records.xy[rows]))]
        phase = distance_m[:, None] * per_m + rng.uniform(0, 2 * np.pi, _WAVES)
        amplitude_m = wander_m * np.sqrt(2 / _WAVES)
        aside_m = offset_m + amplitude_m * np.sin(phase).sum(axis=1, keepdims=True)
        slope = amplitude_m * (per_m * np.cos(phase)).sum(axis=1, keepdims=True)
        heading, speed_mps = _heading(records.take(rows)), records.speed_mps[rows]
        ahead = np.column_stack([np.sin(heading), np.cos(heading)])
        right = ahead[:, ::-1] * [1, -1]
        position_m[rows, :2] += aside_m * right
        velocity_mps[rows, :2] = speed_mps[:, None] * (ahead + slope * right)
    return Drives(
        vehicle=records.vehicle,
        time_s=records.time_s,
        # Rounding makes the hashes of drives agree between machines.
        position_m=np.round(position_m, 4) + 0.0,
        velocity_mps=np.round(velocity_mps, 4) + 0.0,
        street=records.street,
    ).take(np.lexsort((records.vehicle, records.time_s)))


def _steps_m(xy_m: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray(np.linalg.norm(np.diff(xy_m, axis=0), axis=1))


def _heading(one: Records) -> NDArray[np.float64]:
    """One vehicle's, in radians. It holds while the vehicle stands, so that it does not drift."""
    moved = _steps_m(one.xy) > 0
    moved = np.r_[moved[:1], moved] if len(moved) else np.zeros(1, bool)
    last_move = np.maximum.accumulate(np.where(moved, np.arange(len(one)), np.argmax(moved)))
    return np.asarray(np.radians(one.heading_deg)[last_move])
