"""Replay a scenario's vehicles through its network of stations."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from bnn.runtime.student import Student
from nodes.tracking.calibration import Calibration
from nodes.tracking.rows import TRACK_SIZE
from sim.build.builder import Builder
from sim.cluster.network import check_faults, open_network
from sim.cluster.pool import Pool, open_pool
from sim.files.cluster_settings import ClusterSettings
from sim.files.progress import progress
from sim.files.scenario import Scenario
from sim.replay.calibrate import calibrate
from sim.replay.equipment import compiling, estimates
from sim.replay.rounds import Act, acts
from sim.replay.sensed import Sensed
from sim.replay.stage import Stage, replay_stage
from sim.replay.table import likelihoods_table, tracks_table
from sim.results.record import Record


@dataclass(frozen=True)
class ReplayJob:
    """A replay with all that it depends on, which runs in whichever process calls it."""

    scenario: Scenario
    stage: Stage
    calibration: Calibration

    def __call__(self) -> Record:
        with open_pool(ClusterSettings(backend="local")) as pool:
            return self.play(pool, acts(self.stage, self.scenario.replay.batch))

    def play(self, pool: Pool, script: Iterator[Act]) -> Record:
        """Play the acts on the pool's backend."""
        stage = self.stage
        tracks = np.zeros((len(stage.drives), TRACK_SIZE))
        latency_ms = np.full(len(stage.drives), np.nan)
        with compiling(stage.equipment):  # once here, and not in every actor
            stage.air[0].adcpm(stage.played[:1])
            if pool.settings.backend == "ray":
                pool.start()
        # The stations report tracks alone. For the report, the driver asks their students again.
        students = {n: Student(e.student) for n, e in enumerate(stage.equipment) if e.student}
        rounds, parts = 0, []
        with open_network(pool, stage.equipment, stage.station_site.tolist(), self.scenario) as net:
            for act in script:
                for rows, step in act.rounds:
                    outcome = net.play(step)
                    tracks[rows], latency_ms[rows] = outcome.tracks, outcome.latency_ms
                rounds += len(act.rounds)
                for station, (rows, adcpm) in act.heard.items():
                    parts.append((station, rows, estimates(students.get(station), adcpm)))
        sensed = Sensed.joined(stage, parts)
        table = tracks_table(sensed, tracks[stage.played], self.calibration)
        return Record(
            tracks=table.assign(latency_ms=latency_ms[stage.played]),
            stations=len(stage.equipment),
            rounds=rounds,
            messages=net.messages,
            bytes=net.bytes,
            dropped=net.dropped,
            silent_stations=tuple(n for n in range(len(stage.equipment)) if n not in students),
            likelihoods=likelihoods_table(sensed),
            rosters=[each.tolist() for each in np.split(sensed.station, sensed.starts()[1:-1])],
        )


def prepare(builder: Builder) -> ReplayJob:
    """Build what the replay needs."""
    check_faults(builder.scenario, len(builder.sectors))
    calibration = calibrate(builder).calibration
    return ReplayJob(builder.scenario, replay_stage(builder), calibration)


def replay(builder: Builder, likelihoods: bool = False) -> Record:
    """Build what is missing, and play it on the builder's pool."""
    job = prepare(builder)
    script = acts(job.stage, job.scenario.replay.batch)
    shown = progress(script, "Tracking", len(job.stage.played), size=Act.positions)
    record = job.play(builder.pool, shown)
    return replace(
        record,
        likelihoods=record.likelihoods if likelihoods else None,
        survey_advice=calibrate(builder).advice,
    )
