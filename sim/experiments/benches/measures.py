"""The measurements that need one crew: its own rounds, then heavier loads."""

import contextlib
import dataclasses
import itertools
import os
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import get_args

import numpy as np
import ray
from numpy.typing import NDArray

from bnn.runtime.grid import Grid
from nodes.protocol.control import Topology
from sim.cluster.network import Round
from sim.experiments.benches import loads
from sim.experiments.benches.actor import all_work, no_fusion, no_work
from sim.experiments.benches.designs import Played, Rig
from sim.experiments.benches.figures import Design, Detecting, Fleet, Latency, Parts, Rounds
from sim.replay.equipment import StationEquipment

TOPOLOGIES: tuple[Topology, ...] = get_args(Topology)
WARM_UP = 0.1  # the share of each pass that is not counted


def counted(rounds: Sequence[Round]) -> NDArray[np.bool_]:
    """The rounds after the warm-up in which some station detects the vehicle."""
    heard = np.array([any(step.rosters) for step in rounds])
    return np.asarray(heard & (np.cumsum(heard) > int(WARM_UP * heard.sum())))


def own_rounds(rig: Rig, rounds: Sequence[Round], passes: int) -> Rounds:
    """The designs take turns, so that a change in the machine's load falls on all of them."""
    played: dict[tuple[str, str], list[Played]] = defaultdict(list)
    for _ in range(passes):
        for work in (no_work, no_fusion, all_work):
            rig.use(work)
            for topology in TOPOLOGIES:
                played[topology, work.__name__].append(rig.ours(topology, rounds))
        for topology in TOPOLOGIES:
            played[topology, "floor"].append(rig.floor(topology, rounds))
        played["ray", "all_work"].append(rig.ray_calls(rounds))
    kept = counted(rounds)
    latency = {
        key: Latency.of([each.latency_ms[kept] for each in runs]) for key, runs in played.items()
    }

    def design(topology: Topology) -> Design:
        rising = [latency[topology, work] for work in ("floor", "no_work", "no_fusion", "all_work")]
        parts = Parts(*np.diff([each.p50 for each in rising], prepend=0).tolist())
        run = played[topology, "all_work"][0]
        traffic = run.messages / len(rounds), run.bytes / len(rounds)
        return Design(rising[-1], rising[0], parts, *traffic)

    tracks = {played[name, "all_work"][0].tracks.tobytes() for name in (*TOPOLOGIES, "ray")}
    return Rounds(
        rounds=passes * int(kept.sum()),
        median_detecting=float(np.median(np.array([len(s.rosters[0]) for s in rounds])[kept])),
        mesh=design("mesh"),
        serving=design("serving"),
        ray_calls_ms=latency["ray", "all_work"],
        same_tracks=len(tracks) == 1,
    )


def by_detecting(
    rig: Rig, rounds: Sequence[Round], sizes: Sequence[int], count: int
) -> list[Detecting]:
    """The sizes share one pass for each design, which saves connecting anew for each."""
    stations = len(rig.station_site)
    sizes = sorted({min(size, stations) for size in sizes})
    load = [step for size in sizes for step in loads.heard_by(size, stations, count, rounds)]
    load = [dataclasses.replace(step, time_s=float(time_s)) for time_s, step in enumerate(load)]
    played = [
        rig.ours("mesh", load),
        rig.ours("serving", load),
        rig.ray_calls(load),
        rig.floor("mesh", load),
    ]
    medians = np.median([each.latency_ms.reshape(len(sizes), count) for each in played], axis=2)
    return [Detecting(size, *row) for size, row in zip(sizes, medians.T.tolist(), strict=True)]


def fleet(
    rig: Rig, topology: Topology, rounds: Sequence[Round], vehicles: int, seconds: int
) -> Fleet:
    """A further first second, in which the tracks start, is not counted."""
    load = loads.fleet(vehicles, seconds + 1, rounds)
    played = rig.ours(topology, itertools.chain(*load))
    round_ms, wall_ms = (
        each.reshape(len(load), -1)[1:] for each in (played.latency_ms, played.wall_ms)
    )
    second_ms = float(np.median(wall_ms.sum(axis=1)))
    return Fleet(
        vehicles, len(load[0][0].vehicles), topology, float(np.median(round_ms)), second_ms
    )


def student_in_round_ms(rig: Rig, rounds: Sequence[Round]) -> float:
    """The median processor time of a student's pass, inside rounds of the mesh."""
    actors = rig.crew.actors
    ray.get([actor.time_student.remote() for actor in actors])
    rig.ours("mesh", rounds)
    times_ms = ray.get([actor.time_student.remote() for actor in actors])
    rig.use(all_work)
    return float(np.median(np.concatenate(times_ms)))


def student_and_paper_ms(
    equipment: Sequence[StationEquipment], grid: Grid, rounds: Sequence[Round], stations: int
) -> tuple[float, float]:
    """The busiest stations' students on their own snapshots, in turn with the paper's network."""
    from bnn.models.autoencoder import untrained_student

    heard = loads.snapshots_by_station(rounds)
    chosen = [station for station in heard if equipment[station].student][:stations]
    paper, _ = dataclasses.replace(equipment[0], student=untrained_student(grid)).open()
    ours_ms: list[float] = []
    papers_ms: list[float] = []
    with on_cores(1):
        for station in chosen:
            student, _ = equipment[station].open()
            for sense, count, times_ms in ((student, 200, ours_ms), (paper, 3, papers_ms)):
                for snapshots in itertools.islice(itertools.cycle(heard[station][:50]), count):
                    started = time.perf_counter()
                    sense(snapshots)
                    times_ms.append(1e3 * (time.perf_counter() - started))
    return float(np.median(ours_ms)), float(np.median(papers_ms))


@contextlib.contextmanager
def on_cores(count: int) -> Iterator[None]:
    """Keep this thread, and all that it starts, to so many cores."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[:count])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)
