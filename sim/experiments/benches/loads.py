"""Heavier loads, made of a scenario's real snapshots. They are for timing, not for accuracy."""

import itertools
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from nodes.protocol.station import Snapshots
from sim.cluster.network import Round

BATCH = 250  # most vehicles in one round of a fleet


def snapshots_by_station(rounds: Sequence[Round]) -> dict[int, list[Snapshots]]:
    """Each station's snapshots, one vehicle at a time, the busiest station first."""
    heard = defaultdict(list)
    for step in rounds:
        for station, snapshots in step.snapshots.items():
            heard[station].append(snapshots)
    return dict(sorted(heard.items(), key=lambda item: -len(item[1])))


def heard_by(detecting: int, stations: int, count: int, rounds: Sequence[Round]) -> list[Round]:
    """One vehicle that so many stations detect. One that heard nothing borrows a snapshot."""
    heard = snapshots_by_station(rounds)
    roster = tuple(sorted(list(dict.fromkeys([*heard, *range(stations)]))[:detecting]))
    spare = next(iter(heard.values()))
    supply = {station: itertools.cycle(heard.get(station, spare)) for station in roster}
    return [
        Round(float(time_s), [0], [roster], {station: next(supply[station]) for station in roster})
        for time_s in range(count)
    ]


def fleet(vehicles: int, seconds: int, rounds: Sequence[Round]) -> list[list[Round]]:
    """For each second, its rounds. Each vehicle drives some stretch of a real drive.

    Batches after the first repeat its snapshots under other vehicles' numbers.
    """
    drives = defaultdict(list)
    for step in rounds:
        drives[step.vehicles[0]].append(step)
    stretches = [
        drive[start : start + seconds]
        for drive in drives.values()
        for start in range(len(drive) - seconds + 1)
    ] or [[step] * seconds for step in rounds]
    size = min(vehicles, BATCH)
    chosen = [stretches[int(place * len(stretches))] for place in (np.arange(size) + 0.5) / size]
    played = []
    for second, steps in enumerate(zip(*chosen, strict=True)):
        rosters = [step.rosters[0] for step in steps]
        snapshots = {
            station: np.concatenate(parts) for station, parts in snapshots_by_station(steps).items()
        }
        numbers = [range(first, first + size) for first in range(0, vehicles, size)]
        played.append([Round(float(second), each, rosters, snapshots) for each in numbers])
    return played


def widened(stations: int, wider: int, rounds: Sequence[Round]) -> list[Round]:
    """The rounds in a network of copies of the stations, each vehicle in a copy of its own."""
    reach: dict[int, int] = defaultdict(int)
    for step in rounds:
        reach[step.vehicles[0]] = max(reach[step.vehicles[0]], *step.rosters[0], 0)
    moved = []
    for step in rounds:
        (vehicle,), (roster,) = step.vehicles, step.rosters
        shift = stations * (vehicle % len(range(reach[vehicle], wider, stations)))
        snapshots = {station + shift: each for station, each in step.snapshots.items()}
        moved.append(Round(step.time_s, [vehicle], [tuple(s + shift for s in roster)], snapshots))
    return moved
