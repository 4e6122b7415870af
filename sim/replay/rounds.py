"""A stage's positions as rounds, with the snapshots that each station's radio delivers."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sim.cluster.network import Round
from sim.replay.stage import Stage

Indices = NDArray[np.int64]

# Positions whose snapshots are made at once: many enough to be quick, few enough to be small.
ACT_POSITIONS = 100


@dataclass(frozen=True)
class Act:
    """Some consecutive rounds."""

    rounds: list[tuple[Indices, Round]]  # each with its rows of the stage's drives
    heard: dict[int, tuple[Indices, NDArray[np.float32]]]  # for each station, rows and ADCPMs

    def positions(self) -> int:
        return sum(len(rows) for rows, _ in self.rounds)


def acts(stage: Stage, batch: int) -> Iterator[Act]:
    """Rounds of up to `batch` vehicles, in the order of time."""
    time_s, number = stage.drives.time_s, np.unique(stage.drives.vehicle, return_inverse=True)[1]
    steps = np.split(stage.played, np.flatnonzero(np.diff(time_s[stage.played])) + 1)
    batches = [step[at : at + batch] for step in steps for at in range(0, len(step), batch)]
    audible = [np.intersect1d(air.audible(), stage.played) for air in stage.air]
    size = max(1, ACT_POSITIONS // max(map(len, batches), default=1))
    for first in range(0, len(batches), size):
        chosen = batches[first : first + size]
        span = [chosen[0][0], chosen[-1][-1] + 1]
        heard = {}
        for station, (air, rows) in enumerate(zip(stage.air, audible, strict=True)):
            if parts := list(air.detections(rows[slice(*rows.searchsorted(span))])):
                detected, adcpm = zip(*parts, strict=True)
                heard[station] = np.concatenate(detected), np.concatenate(adcpm)
        rosters: dict[int, list[int]] = {row: [] for rows in chosen for row in rows.tolist()}
        for station, (rows, _) in heard.items():
            for row in rows.tolist():
                rosters[row].append(station)
        played = []
        for rows in chosen:
            members = [tuple(rosters[row]) for row in rows.tolist()]
            snapshots = {
                station: heard[station][1][
                    slice(*heard[station][0].searchsorted([rows[0], rows[-1] + 1]))
                ]
                for station in sorted(set().union(*members))
            }
            step = Round(float(time_s[rows[0]]), number[rows].tolist(), members, snapshots)
            played.append((rows, step))
        yield Act(played, heard)
