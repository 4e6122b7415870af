"""The stations' processes: a Ray actor for each, a site's sectors on one host."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from bnn.runtime import native
from nodes.tracking.interface import Equipment
from nodes.transport.actor import StationActor
from nodes.transport.wiring import Curve, Folder, Wiring
from sim.cluster.forks import share_kernels
from sim.cluster.hosts import live_hosts
from sim.cluster.pool import Pool


@dataclass(frozen=True)
class Crew:
    """Actors that can serve one run after another."""

    actors: list[Any]
    equipment: Sequence[Equipment]
    seats: list[int]
    wiring: Wiring
    timeout_s: float


def spread(station_site: Sequence[int], hosts: int) -> list[int]:
    """Each station's host. Sites take turns, so that neighbours' work is shared out too."""
    turn = {site: index % hosts for index, site in enumerate(sorted(set(station_site)))}
    return [turn[site] for site in station_site]


@contextlib.contextmanager
def open_crew(
    pool: Pool,
    equipment: Sequence[Equipment],
    station_site: Sequence[int],
    kind: type[StationActor] = StationActor,
    most_hosts: int | None = None,
) -> Iterator[Crew]:
    """Start the actors, and end them with the block."""
    pool.start().release_workers()
    if pool.folder:
        share_kernels(native.loaded())
    nodes, settings = list(live_hosts())[:most_hosts], pool.settings
    # No core is reserved, or 57 would never fit. One byte is, because Ray puts an actor that asks
    # for nothing on any node. The driver decides when restarts are too many.
    actor: Any = ray.remote(  # type: ignore[call-overload]
        num_cpus=0, memory=1, max_restarts=-1, max_task_retries=0, enable_task_events=False
    )(kind)
    wiring = Folder(pool.folder) if pool.folder else Curve(settings.interface, settings.ports)
    hosts = spread(station_site, len(nodes))
    seats = np.argsort(np.argsort(hosts, kind="stable")).tolist()
    with contextlib.ExitStack() as stack:
        actors = []
        for host in hosts:
            # Soft, so that the stations of a lost node start again on another.
            there = NodeAffinitySchedulingStrategy(nodes[host], soft=True)
            actors.append(actor.options(scheduling_strategy=there).remote())
            stack.callback(ray.kill, actors[-1])
        yield Crew(actors, equipment, seats, wiring, settings.timeout_s)
