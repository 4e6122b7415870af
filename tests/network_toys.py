"""Equipment whose tracks say exactly what went into them, and rounds for it.

A snapshot's first number is a mark, 2 ** station. A track is [rounds since it started, time last
heard, this round's marks, this round's sites, all marks so far], so a mark that counts twice or a
prior from the wrong round shows in it.
"""

import contextlib
from dataclasses import dataclass

import numpy as np

from sim.cluster.network import Round, open_network
from sim.cluster.pool import open_pool
from sim.files.scenario import Scenario

AGE, HEARD_S, MARKS, SITES, TOTAL = range(5)
COAST_S = 3.0
POISON = -1.0


class Ledger:
    likelihood_size = 2
    track_size = 5

    def step(self, tracks, likelihoods, sites, time_s):
        result = np.zeros_like(tracks)
        for track, new, rows in zip(tracks, result, likelihoods, strict=True):
            age, heard_s, _, _, total = track if time_s - track[HEARD_S] <= COAST_S else new
            marks = rows[:, 0].sum()
            if marks or age:
                heard_s = time_s if marks else heard_s
                new[:] = age + 1, heard_s, marks, rows[:, 1] @ sites, total + marks
        return result


def read_marks(snapshots):
    if (snapshots[:, 0, 0] == POISON).any():
        raise ArithmeticError("a poisoned snapshot")
    return np.column_stack([snapshots[:, 0, 0], np.ones(len(snapshots))])


@dataclass(frozen=True)
class Toy:
    def open(self):
        return read_marks, Ledger()


def marked(time_s, vehicles, rosters):
    stations = [station for roster in rosters for station in roster]
    snapshots = {
        station: np.full((stations.count(station), 2, 3), 2.0**station, np.float32)
        for station in set(stations)
    }
    return Round(float(time_s), list(vehicles), list(rosters), snapshots)


def random_rounds(seed, stations, steps, vehicles=3, batch=1, share=0.5):
    random = np.random.default_rng(seed)
    for time_s in range(steps):
        heard = random.random((vehicles, stations)) < share
        heard[random.random(vehicles) < 0.25] = False
        rosters = [tuple(np.flatnonzero(row).tolist()) for row in heard]
        for first in range(0, vehicles, batch):
            rows = range(first, min(first + batch, vehicles))
            yield marked(time_s, rows, [rosters[row] for row in rows])


def expected_tracks(rounds, station_site=tuple(station // 3 for station in range(30))):
    """One ledger for each vehicle that sees every snapshot: no network at all."""
    tracks, rows = {}, []
    for step in rounds:
        for vehicle, roster in zip(step.vehicles, step.rosters, strict=True):
            likelihoods = np.array([[2.0**station, 1] for station in roster]).reshape(1, -1, 2)
            prior = tracks.get(vehicle, np.zeros((1, 5)))
            sites = np.array([station_site[station] for station in roster])
            tracks[vehicle] = Ledger().step(prior, likelihoods, sites, step.time_s)
            rows.append(tracks[vehicle][0])
    return np.array(rows)


@contextlib.contextmanager
def toy_network(stations, changes=None, pool=None):
    scenario = Scenario().changed(changes or {})
    with contextlib.ExitStack() as stack:
        if pool is None:
            local = scenario.changed({"cluster.backend": "local"})
            pool = stack.enter_context(open_pool(local.cluster))
        sites = [station // 3 for station in range(stations)]
        yield stack.enter_context(open_network(pool, [Toy()] * stations, sites, scenario))


def play_all(network, rounds):
    return np.concatenate([network.play(step).tracks for step in rounds])
