"""A scenario's stages, each built when it is first asked for, and cached."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np

from bnn.runtime.grid import LIGHT_MPS, Grid
from bnn.survey import Survey
from scenarios.radio.air import Air, Sector
from scenarios.radio.disturbances import with_blockers, with_clock_error, with_scatterers
from scenarios.radio.keys import derive, moment_keys, name_key
from scenarios.radio.packing import unpack
from scenarios.radio.rays import Rays
from scenarios.radio.settings import RadioSettings
from scenarios.traffic.drives import Drives
from scenarios.world import World
from sim.build.surveying import Surveyor, labels
from sim.build.tracing import Tracing, reach_m, snapshot_grid
from sim.build.training import Trained, Training, own_students
from sim.build.world import load_world
from sim.files.cache import Cache, fingerprint, user_folder
from sim.files.progress import progress
from sim.files.scenario import Scenario

if TYPE_CHECKING:
    from sim.cluster.pool import Pool

Split = Literal["survey", "calibration", "test"]


class Builder:
    """Gives a scenario's world, rays, snapshots and students. Missing ones run on the pool."""

    def __init__(self, scenario: Scenario, pool: Pool, cache: Cache | None = None) -> None:
        self.scenario, self.pool = scenario, pool
        self.cache = cache or Cache(user_folder())
        self._rays: dict[Split, list[Rays]] = {}
        self._ray_keys: dict[Split, list[str]] = {}

    @cached_property
    def world(self) -> World:
        return load_world(self.scenario, self.cache)

    @cached_property
    def grid(self) -> Grid:
        return snapshot_grid(self.scenario, self.world)

    @property
    def replayed(self) -> Split:
        """The vehicles that a run plays."""
        return self.scenario.replay.split

    @cached_property
    def sectors(self) -> list[Sector]:
        """Each station's antenna, named by its site, so that other sites may come and go."""
        sites = self.world.sites
        nth = np.arange(len(sites.station_site)) - sites.station_site.searchsorted(
            sites.station_site
        )
        return [
            Sector(f"{sites.names[site]}/{n}", float(bearing), float(tilt))
            for site, n, bearing, tilt in zip(
                sites.station_site, nth, sites.bearing_deg, sites.tilt_deg, strict=True
            )
        ]

    def drives(self, split: Split) -> Drives:
        """The vehicles of a split."""
        drives: Drives = getattr(self.world, split)
        return drives

    def rays(self, split: Split) -> list[Rays]:
        """Each site's paths to the positions of a split."""
        if split not in self._rays:
            rays = self._trace(split)
            self._rays[split] = (
                [r.take(self.world.kept) for r in rays] if split == "survey" else rays
            )
        return self._rays[split]

    def air(self, split: Split) -> list[Air]:
        """What each station receives from the vehicles of a split."""
        radio, drives, sites = self.radio(split), self.drives(split), self.world.sites
        seed = self.scenario.seed if split == "test" else self.scenario.training.seed
        moments = derive(moment_keys(seed, drives.vehicle, drives.time_s), split)
        seen = []
        for name, rays in zip(sites.names, self.rays(split), strict=True):
            rays = with_scatterers(rays, moments, radio.scatterers)
            rays = with_blockers(rays, moments, radio.blockage)
            seen.append(with_clock_error(rays, moments, name, radio))
        travel_m = drives.velocity_mps * drives.time_s[:, None]
        return [
            Air(radio, self.grid.taps, sector, seen[site], moments, travel_m)
            for sector, site in zip(self.sectors, sites.station_site, strict=True)
        ]

    def radio(self, split: Split) -> RadioSettings:
        """Only test vehicles meet blockers, and the survey's clocks are exact."""
        spared = {
            "survey": ["blockage", "clock_error_ns", "site_clock_error_ns"],
            "calibration": ["blockage"],
            "test": [],
        }
        return self.scenario.radio.model_copy(update=dict.fromkeys(spared[split], 0.0))

    @property
    def clock_sigma_m(self) -> float:
        """The whole clock error that one station meets in service."""
        radio = self.scenario.radio
        return float(np.hypot(radio.clock_error_ns, radio.site_clock_error_ns)) * 1e-9 * LIGHT_MPS

    def survey(self, station: int) -> Survey:
        """One station's training data."""
        scenario, drives, sector = self.scenario, self.world.survey, self.sectors[station]
        surveyor = Surveyor(
            self.radio("survey"),
            self.grid.taps,
            sector,
            self.rays("survey")[self.world.sites.station_site[station]],
            drives,
            labels(drives, scenario.traffic.survey_noise_m, scenario.traffic.survey_seed),
            scenario.training,
        )
        seed = int(name_key(scenario.training.seed, sector.name)[0]) >> 33
        return Survey(self.grid, surveyor, self.clock_sigma_m, seed)

    def students(self) -> list[bytes | None]:
        """Each station's ONNX file, or None where the survey is too small."""
        return [each.onnx for each in self._trained]

    @property
    def training_s(self) -> float:
        """The processor time that the students took, when they were trained."""
        return sum(each.training_s for each in self._trained)

    def survey_key(self, station: int) -> str:
        """A hash of all that a station's survey depends on."""
        return self._survey_keys[station]

    def ray_keys(self, split: Split) -> list[str]:
        """For each site, a hash of all that its rays depend on."""
        if split not in self._ray_keys:
            if self.world.imported is None:
                tracing = self._tracing(split)
                keys = [tracing.key(site_m) for site_m in self.world.sites.position_m]
            else:
                keys = [fingerprint(rays) for rays in self.rays(split)]
            self._ray_keys[split] = keys
        return self._ray_keys[split]

    def _tracing(self, split: Split) -> Tracing:
        world, scenario = self.world, self.scenario
        return Tracing(
            world.test_meshes if split == "test" else world.meshes,
            (world.campaign if split == "survey" else self.drives(split)).position_m,
            scenario.radio.carrier_ghz * 1e9,
            reach_m(scenario, world),
            scenario.tracing,
        )

    def _trace(self, split: Split) -> list[Rays]:
        tracing, sites_m = self._tracing(split), self.world.sites.position_m
        if self.world.imported is not None:
            return [self.world.imported(site, tracing.positions_m) for site in range(len(sites_m))]
        keys = self.ray_keys(split)
        missing = [site for site, key in enumerate(keys) if not self.cache.find("rays", key)]
        traced = self.pool.map(tracing.run, [(sites_m[site],) for site in missing])
        for index, arrays in progress(traced, f"Tracing {split} rays", len(missing)):
            self.cache.store("rays", keys[missing[index]], arrays)
        return [unpack(self.cache.require("rays", key)) for key in keys]

    @cached_property
    def _trained(self) -> list[Trained]:
        scenario, stations = self.scenario, range(len(self.sectors))
        if Path(scenario.model.kind).is_absolute() and Path(scenario.model.kind).exists():
            return own_students(Path(scenario.model.kind), len(stations))
        training = Training.of(scenario.model, scenario.training)
        surveys = self._survey_keys
        if training.shared:
            surveys = [fingerprint(surveys, station) for station in stations]
        keys = [training.key(key) for key in surveys]
        jobs = [[n] for n in stations if not self.cache.find("students", keys[n])]
        if jobs:
            self.rays("survey")  # traced first, as one job cannot wait for another
            jobs = [list(stations)] if training.shared else jobs
        done = self.pool.map(
            training.run,
            (([self.survey(station) for station in job],) for job in jobs),
            gpus=1 if scenario.model.kind == "autoencoder" else 0,
        )
        for index, students in progress(done, "Training students", len(jobs)):
            for station, student in zip(jobs[index], students, strict=True):
                self.cache.store("students", keys[station], student.arrays())
        return [Trained.of(self.cache.require("students", key)) for key in keys]

    @cached_property
    def _survey_keys(self) -> list[str]:
        world, traffic, rays = self.world, self.scenario.traffic, self.ray_keys("survey")
        noise = traffic.survey_noise_m, traffic.survey_seed
        drives = world.kept, world.survey.vehicle, world.survey.time_s
        training = self.scenario.training
        draws = (
            training.seed,
            training.snapshots,
            training.displaced_copies,
            training.displacement_m,
        )
        radio = self.radio("survey"), self.grid, self.clock_sigma_m
        shared = fingerprint(radio, noise, drives, draws)
        return [
            fingerprint(shared, rays[site], sector)
            for sector, site in zip(self.sectors, world.sites.station_site, strict=True)
        ]
