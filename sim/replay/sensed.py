"""Every station's likelihood of every position, computed once, for any tracker to use."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bnn.runtime.estimate import Estimate
from bnn.runtime.student import Student
from nodes.tracking import rows as r
from nodes.tracking.interface import Rows
from nodes.tracking.lanes import NO_LANES
from scenarios.radio.air import Air
from scenarios.traffic.drives import Drives
from sim.build.builder import Builder, Split
from sim.replay.equipment import StationEquipment, estimates, likelihood_rows
from sim.replay.stage import Stage, replay_stage, set_stage

Indices = NDArray[np.int64]
Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Sensed:
    """One entry for each detection, in order of position and then of station."""

    drives: Drives
    station_site: Indices  # [station]
    position: Indices  # [detection], a row of `drives`
    station: Indices  # [detection]
    estimate: Estimate  # [detection]
    rows: Rows  # [detection, likelihood]
    los_sites: Indices  # [position]
    clock_m: float
    lanes: Floats  # see `survey_lanes`

    @classmethod
    def from_gaussians(
        cls,
        drives: Drives,
        station_site: Indices,
        position: Indices,
        station: Indices,
        mean: Floats,
        covariance: Floats,
        lanes: Floats = NO_LANES,
    ) -> Sensed:
        """From any method's means [detection, 3] and covariances [detection, 3, 3]."""
        order = np.lexsort((station, position))
        estimate = Estimate.of(mean[order], covariance[order], np.zeros_like(covariance))
        rows, unknown = likelihood_rows(estimate, np.zeros(3)), np.zeros(len(drives), np.int64)
        return cls(
            drives,
            station_site,
            position[order],
            station[order],
            estimate,
            rows,
            unknown,
            0.0,
            lanes,
        )

    @classmethod
    def joined(cls, stage: Stage, parts: Sequence[tuple[int, Indices, Estimate]]) -> Sensed:
        """From (station, rows of the stage's drives, estimates)."""
        parts = [(0, np.arange(0), Estimate.empty(0)), *parts]
        station = np.concatenate([np.full(len(rows), n) for n, rows, _ in parts])
        position = stage.played.searchsorted(np.concatenate([rows for _, rows, _ in parts]))
        order = np.lexsort((station, position))
        columns = zip(*(estimate for *_, estimate in parts), strict=True)
        rows = [likelihood_rows(each, stage.equipment[n].known()) for n, _, each in parts]
        return cls(
            stage.drives.take(stage.played),
            stage.station_site,
            position[order],
            station[order],
            Estimate(*(np.concatenate(column)[order] for column in columns)),
            np.concatenate(rows)[order],
            stage.los_sites[stage.played],
            stage.clock_m,
            stage.lanes,
        )

    def starts(self) -> Indices:
        """Position `i` has the detections `starts[i]` to `starts[i + 1]`."""
        return self.position.searchsorted(np.arange(len(self.drives) + 1))

    def epistemic_m(self) -> Floats:
        """[position]: the median epistemic sigma of the stations that heard it; NaN for none."""
        sigma_m, spoke = self.rows[:, r.EPISTEMIC], self.rows[:, r.TRUST] > 0
        logs = pd.Series(np.log(sigma_m[spoke] + 1e-9)).groupby(self.position[spoke]).median()
        return np.asarray(np.exp(logs.reindex(range(len(self.drives))).to_numpy()))


def sense(builder: Builder, split: Split) -> Sensed:
    """Run every station's student on the vehicles of a split."""
    return sense_stage(
        replay_stage(builder) if split == builder.replayed else set_stage(builder, split)
    )


def sense_stage(stage: Stage) -> Sensed:
    """`sense`, on a stage that is set."""
    stations = zip(stage.air, stage.equipment, strict=True)
    heard = [_listen(air, equipment, stage.played) for air, equipment in stations]
    return Sensed.joined(stage, [(n, *part) for n, parts in enumerate(heard) for part in parts])


def _listen(
    air: Air, equipment: StationEquipment, played: Indices
) -> list[tuple[Indices, Estimate]]:
    student = None if equipment.student is None else Student(equipment.student)
    detections = air.detections(np.intersect1d(air.audible(), played))
    return [(rows, estimates(student, adcpm)) for rows, adcpm in detections]
