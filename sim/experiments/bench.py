"""`bbk-sim bench`: latency, throughput and scaling, beside the baselines, in one run."""

import itertools
from dataclasses import dataclass
from pathlib import Path

from bnn.runtime.grid import Grid
from scenarios.errors import InputError
from sim.build.builder import Builder
from sim.cluster.pool import open_pool
from sim.experiments.benches import measures, report
from sim.experiments.benches.figures import Figures, Inference, Ratios
from sim.experiments.benches.scaling import Subject
from sim.files.progress import note
from sim.files.scenario import Scenario
from sim.replay.rounds import acts
from sim.replay.stage import replay_stage
from sim.results.folder import check_folder, json_bytes, write_files
from sim.results.machine import hardware, versions

FILES = ("bench.json", "report.html")


@dataclass(frozen=True)
class Effort:
    """How much is measured."""

    rounds: int  # of the scenario's own
    passes: int  # over those, for each design
    detecting: tuple[int, ...]
    repeats: int  # rounds for each of those
    vehicles: tuple[int, ...]
    seconds: int  # for each of those
    most_workers: int
    sites: tuple[int, ...]
    students: int


FULL = Effort(600, 3, (1, 2, 3, 6, 12, 24, 57), 40, (1, 10, 100, 1000), 5, 32, (19, 37, 61), 12)
QUICK = Effort(150, 2, (1, 3, 6, 12, 57), 11, (1, 10, 100, 1000), 2, 32, (), 4)


@dataclass(frozen=True)
class Benchmark:
    """The figures of `bench.json`, and where they are."""

    figures: Figures
    folder: Path

    def __str__(self) -> str:
        return f"{report.text(self.figures)}\nReport: {self.folder / 'report.html'}"


def bench(
    scenario: Scenario | None = None,
    out: Path | str = "results/bench",
    address: str | None = None,
    quick: bool = False,
) -> Benchmark:
    """Time the scenario's stations, with real snapshots and students. Keep the machine quiet.

    The stations always run on Ray, and without the scenario's faults and backhaul.
    """
    scenario, out = scenario or Scenario(), Path(out).expanduser()
    check_folder(out, FILES)
    effort = QUICK if quick else FULL
    figures = _measure(*_prepare(scenario, address, effort.rounds), effort)
    write_files(out, dict(zip(FILES, (json_bytes(figures), report.page(figures)), strict=True)))
    return Benchmark(figures, out)


def _prepare(scenario: Scenario, address: str | None, count: int) -> tuple[Subject, Grid]:
    plain = Scenario()
    scenario = scenario.changed({"cluster.backend": "ray"}).model_copy(
        update={"backhaul": plain.backhaul, "faults": plain.faults}
    )
    with open_pool(scenario.cluster, address) as pool:
        builder = Builder(scenario, pool)
        stage = replay_stage(builder)
    every = (step for act in acts(stage, 1) for _, step in act.rounds)
    rounds = list(itertools.islice(every, count))
    if not any(stage.equipment[station].student for step in rounds for station in step.snapshots):
        raise InputError(
            f"{scenario.name}: no station with a student detects a vehicle in the first "
            f"{len(rounds):,} positions, so there is nothing to time."
        )
    subject = Subject(scenario, address, stage.equipment, stage.station_site.tolist(), rounds)
    return subject, builder.grid


def _measure(subject: Subject, grid: Grid, effort: Effort) -> Figures:
    rounds = subject.rounds
    note("Starting the stations")
    with subject.rig(len(subject.equipment)) as (rig, up_s):
        own_size = subject.size(rig, up_s)
        note("Timing each design")
        own = measures.own_rounds(rig, rounds, effort.passes)
        in_round_ms = measures.student_in_round_ms(rig, rounds)
        note("Timing more detecting stations, and more vehicles")
        by_detecting = measures.by_detecting(rig, rounds, effort.detecting, effort.repeats)
        by_vehicles = [
            measures.fleet(rig, topology, rounds, vehicles, effort.seconds)
            for topology in measures.TOPOLOGIES
            for vehicles in effort.vehicles
        ]
        note("Timing more workers, and more sites" if effort.sites else "Timing more workers")
        by_workers = [
            subject.throughput(rig, count, effort.vehicles[-2], effort.seconds)
            for count in subject.worker_counts(effort.most_workers)
        ]
    by_sites = [own_size, *subject.larger(effort.sites)]
    note("Timing the students, and the paper's network")
    in_loop_ms = measures.student_and_paper_ms(subject.equipment, grid, rounds, effort.students)
    inference = Inference(*in_loop_ms, in_round_ms)
    mesh_ms, serving_ms = own.mesh.latency_ms.p50, own.serving.latency_ms.p50
    return Figures(
        format_version=1,
        scenario=subject.scenario.name,
        quick=effort is QUICK,
        transport="ZeroMQ on " + ("TCP with CURVE" if subject.address else "Unix sockets"),
        hardware=hardware(),
        versions=versions(),
        ratios=Ratios(
            vs_ray_calls=own.ray_calls_ms.p50 / min(mesh_ms, serving_ms),
            mesh_vs_ray_calls=own.ray_calls_ms.p50 / mesh_ms,
            vs_floor=mesh_ms / own.mesh.floor_ms.p50,
            vs_paper_network=inference.paper_network_ms / inference.student_ms,
        ),
        rounds=own,
        inference=inference,
        by_detecting=by_detecting,
        by_vehicles=by_vehicles,
        by_workers=by_workers,
        by_sites=by_sites,
    )
