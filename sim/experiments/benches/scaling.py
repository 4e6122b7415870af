"""Crews of other sizes, and on other numbers of workers."""

import contextlib
import math
import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import psutil
import ray

from sim.cluster.crew import open_crew
from sim.cluster.hosts import live_hosts
from sim.cluster.network import Round
from sim.cluster.pool import open_pool
from sim.experiments.benches import loads, measures
from sim.experiments.benches.actor import BenchActor
from sim.experiments.benches.designs import Rig
from sim.experiments.benches.figures import Latency, Size, Workers
from sim.files.scenario import Scenario
from sim.replay.equipment import StationEquipment

SECTORS = 3


@dataclass(frozen=True)
class Subject:
    """A scenario's stations, some of its rounds, and where to run them."""

    scenario: Scenario
    address: str | None
    equipment: Sequence[StationEquipment]
    station_site: Sequence[int]
    rounds: Sequence[Round]

    @contextlib.contextmanager
    def rig(self, stations: int, hosts: int | None = None) -> Iterator[tuple[Rig, float]]:
        """Stations that repeat the scenario's, and the seconds until all had said Hello."""
        copies = [divmod(station, len(self.equipment)) for station in range(stations)]
        equipment = [self.equipment[original] for _, original in copies]
        sites = max(self.station_site) + 1
        station_site = [copy * sites + self.station_site[original] for copy, original in copies]
        _, tracking = self.equipment[0].open()
        scenario, started = self.scenario, time.perf_counter()
        with (
            open_pool(scenario.cluster, self.address) as pool,
            open_crew(pool, equipment, station_site, BenchActor, hosts) as crew,
        ):
            rig = Rig(crew, station_site, tracking, scenario)
            rig.ours("mesh", [Round(0.0, [0], [()], {})])
            yield rig, time.perf_counter() - started

    def size(self, rig: Rig, up_s: float) -> Size:
        """The scenario's rounds, spread over the rig's stations."""
        stations = len(rig.station_site)
        rounds = loads.widened(len(self.equipment), stations, self.rounds)
        played = rig.ours(self.scenario.fusion.topology, rounds)
        return Size(
            sites=len(set(rig.station_site)),
            stations=stations,
            up_s=up_s,
            memory_gib=_memory_gib(rig),
            latency_ms=Latency.of(played.latency_ms[measures.counted(rounds)]),
            messages=played.messages / len(rounds),
            bytes=played.bytes / len(rounds),
        )

    def larger(self, sites: Sequence[int]) -> Iterator[Size]:
        """Networks of these sites, where that is more than the scenario has."""
        for stations in (SECTORS * count for count in sites):
            if stations > len(self.equipment):
                with self.rig(stations) as (rig, up_s):
                    yield self.size(rig, up_s)

    def throughput(self, rig: Rig, workers: int, vehicles: int, seconds: int) -> Workers:
        """A worker is a host of the cluster, with a new crew, or else one core of this machine."""
        with contextlib.ExitStack() as stack:
            if self.address:
                rig, _ = stack.enter_context(self.rig(len(self.equipment), workers))
            else:
                stack.enter_context(_on_cores(rig, workers))
            topology = self.scenario.fusion.topology
            fleet = measures.fleet(rig, topology, self.rounds, vehicles, seconds)
        return Workers(workers, 1000 * vehicles / fleet.second_ms)

    def worker_counts(self, most: int) -> list[int]:
        """1, 2, 4 and so on, up to all that there are. Ray must be up."""
        most = min(most, len(live_hosts() if self.address else os.sched_getaffinity(0)))
        return sorted({most, *(2**power for power in range(int(math.log2(most)) + 1))})


@contextlib.contextmanager
def _on_cores(rig: Rig, count: int) -> Iterator[None]:
    """The driver and the stations share so many cores, as each one's next threads will too."""
    cores = sorted(os.sched_getaffinity(0))[:count]
    seats = zip(rig.crew.actors, rig.crew.seats, strict=True)
    ray.get([actor.move.remote(cores[seat % count]) for actor, seat in seats])
    with measures.on_cores(count):
        yield


def _memory_gib(rig: Rig) -> float:
    """Of the actors, and of the Ray that this process started, if it did."""
    actors = ray.get([actor.memory.remote() for actor in rig.crew.actors])
    total, pids = sum(size for _, size in actors), {pid for pid, _ in actors}
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            total += 0 if process.pid in pids else process.memory_full_info().pss
    return float(total / 2**30)
