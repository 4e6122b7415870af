"""Everything that one replay needs, apart from the cache and the user's files."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from bnn.runtime.grid import LIGHT_MPS
from bnn.runtime.student import Student, StudentError
from nodes.tracking.gaussian import Floats
from nodes.tracking.lanes import NO_LANES, lane_points
from nodes.tracking.rows import RULES
from nodes.tracking.settings import FusionSettings
from nodes.tracking.tracker import tracker_options
from scenarios.errors import InputError
from scenarios.radio.air import Air
from scenarios.radio.keys import name_key, uniform
from scenarios.traffic.drives import Drives
from sim.build.builder import Builder, Split
from sim.build.surveying import labels
from sim.files.references import MODELS, plug_in_source
from sim.replay.equipment import Fusing, StationEquipment

NS_M = LIGHT_MPS * 1e-9


@dataclass(frozen=True)
class Stage:
    """The vehicles, what each station receives from them, and each station's equipment."""

    drives: Drives
    played: NDArray[np.int64]  # the rows of `drives` and of each `air` that are replayed
    air: tuple[Air, ...]  # [station]
    equipment: tuple[StationEquipment, ...]  # [station]
    station_site: NDArray[np.int64]  # [station]
    los_sites: NDArray[np.int64]  # [row]
    clock_m: float  # sigma of a vehicle's clock offset
    lanes: Floats


def set_stage(builder: Builder, split: Split) -> Stage:
    """All vehicles of a split, and stations without faults. What is missing is built."""
    drives, equipment = builder.drives(split), _sound_equipment(builder)
    return Stage(
        drives,
        np.arange(len(drives)),
        tuple(builder.air(split)),
        tuple(equipment),
        builder.world.sites.station_site,
        np.sum([rays.line_of_sight() for rays in builder.rays(split)], axis=0),
        builder.scenario.radio.clock_error_ns * NS_M,
        survey_lanes(builder),
    )


def replay_stage(builder: Builder) -> Stage:
    """The stage of a run: the replayed split, within the `replay` limits, with the faults."""
    stage = set_stage(builder, builder.replayed)
    return replace(
        stage, played=played_rows(stage.drives, builder), equipment=tuple(equip(builder))
    )


def survey_lanes(builder: Builder) -> Floats:
    """The lanes as the survey logged them."""
    survey, traffic = builder.world.survey, builder.scenario.traffic
    logged_m = labels(survey, traffic.survey_noise_m, traffic.survey_seed)
    return lane_points(logged_m, survey.velocity_mps)


def fusing(fusion: FusionSettings, clock_m: float, lanes: Floats = NO_LANES) -> Fusing:
    """The settings as a station takes them."""
    options = tracker_options(
        fusion.rule,
        fusion.motion,
        fusion.acceleration_mps2,
        fusion.walk_m,
        fusion.max_coast_s,
        clock_m,
    )
    lanes = lanes if fusion.lanes and fusion.motion == "switching" else NO_LANES
    return Fusing(options, lanes, None if fusion.rule in RULES else plug_in_source(fusion.rule))


def equip(builder: Builder) -> list[StationEquipment]:
    """Each station's equipment, with the scenario's faults."""
    scenario, equipment = builder.scenario, _sound_equipment(builder)
    for station in scenario.faults.wrong_stations:
        turn = 2 * np.pi * uniform(name_key(scenario.seed, station), "wrong")[0]
        east, north = scenario.faults.wrong_by_m * np.array([np.cos(turn), np.sin(turn)])
        equipment[station] = replace(equipment[station], wrong_by_m=(float(east), float(north)))
    return equipment


def _sound_equipment(builder: Builder) -> list[StationEquipment]:
    radio, students = builder.scenario.radio, builder.students()
    if builder.scenario.model.kind not in MODELS:
        _check(students, builder)
    tracker = fusing(builder.scenario.fusion, radio.clock_error_ns * NS_M, survey_lanes(builder))
    return [StationEquipment(each, tracker, radio.site_clock_error_ns * NS_M) for each in students]


def _check(students: list[bytes | None], builder: Builder) -> None:
    """A user's own students must load, and take this scenario's snapshots."""
    for file, station in {file: n for n, file in enumerate(students) if file is not None}.items():
        place = f"model.kind: {builder.scenario.model.kind}: station {station}'s student"
        try:
            grid = Student(file).grid
        except StudentError as error:
            raise InputError(f"{place} cannot run: {error}") from error
        if grid != builder.grid:
            raise InputError(f"{place} is for {grid}, but the scenario has {builder.grid}.")


def played_rows(drives: Drives, builder: Builder) -> NDArray[np.int64]:
    replay, kept = builder.scenario.replay, np.ones(len(drives), bool)
    if replay.vehicles is not None:
        names, first = np.unique(drives.vehicle, return_index=True)
        kept &= np.isin(drives.vehicle, names[np.argsort(first)][: replay.vehicles])
    if replay.duration_s is not None and len(drives):
        kept &= drives.time_s < drives.time_s[0] + replay.duration_s
    return np.flatnonzero(kept)
