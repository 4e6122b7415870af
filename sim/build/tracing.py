"""The ray stage: one cached file for each site and set of positions."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from bnn.runtime.grid import LIGHT_MPS, Grid
from scenarios.city.mesh import Mesh
from scenarios.errors import InputError
from scenarios.radio.packing import pack
from scenarios.radio.probe import require_tracer
from scenarios.radio.settings import TracingSettings
from scenarios.world import World
from sim.files.cache import Arrays, fingerprint
from sim.files.scenario import Scenario

STAGE_VERSION = 1
# The paper's window, 352 taps at 400 MHz, over its distance between sites.
WINDOW_SPACINGS = 1.32
MOST_BINS = 2**20


def reach_m(scenario: Scenario, world: World) -> float:
    """The longest path that a snapshot can hold."""
    radio, sites_m = scenario.radio, world.sites.position_m
    if radio.taps is not None:
        return round(radio.taps * LIGHT_MPS / (radio.bandwidth_mhz * 1e6), 1)
    spacing_m = scenario.sites.spacing_m
    if world.imported is not None:
        corners_m = np.quantile(world.campaign.position_m, [0, 1], axis=0)
        farthest_m = np.abs(corners_m[:, None] - sites_m).max(axis=0)
        spacing_m = max(spacing_m, float(np.linalg.norm(farthest_m, axis=1).max()))
    elif scenario.sites.table is not None:
        # From the area and the count, not the places, so that a moved site changes no other.
        cell_m2 = np.pi * scenario.area.radius_m**2 / len(sites_m)
        spacing_m = max(spacing_m, 50.0 * round(np.sqrt(cell_m2 / np.sin(np.pi / 3)) / 50))
    return round(WINDOW_SPACINGS * spacing_m, 1)


def snapshot_grid(scenario: Scenario, world: World) -> Grid:
    """The axes of every station's snapshots."""
    radio = scenario.radio
    bandwidth_hz = radio.bandwidth_mhz * 1e6
    taps = radio.taps or max(16, round(reach_m(scenario, world) * bandwidth_hz / LIGHT_MPS))
    grid = Grid(radio.array_rows, radio.array_columns, taps, bandwidth_hz)
    if taps > radio.subcarriers:
        raise InputError(
            f"radio.subcarriers: {radio.subcarriers} cannot resolve the {taps} delay taps of this "
            "layout. Raise it, or lower radio.taps."
        )
    if grid.beams * taps > MOST_BINS:
        raise InputError(
            f"radio: {grid.beams} beams of {taps} taps are over the limit of {MOST_BINS:,} bins."
        )
    return grid


@dataclass(frozen=True)
class Tracing:
    """One set of positions in one city, to be traced from any site."""

    meshes: Sequence[Mesh]
    positions_m: NDArray[np.float64]
    carrier_hz: float
    reach_m: float
    settings: TracingSettings

    def key(self, site_m: NDArray[np.float64]) -> str:
        """What a site's rays are cached under."""
        return fingerprint(STAGE_VERSION, self._shared_key, site_m)

    def run(self, site_m: NDArray[np.float64]) -> Arrays:
        """Trace, on a worker."""
        require_tracer()
        from scenarios.radio.tracer import trace

        return pack(
            trace(
                self.meshes, site_m, self.positions_m, self.carrier_hz, self.reach_m, self.settings
            )
        )

    @cached_property
    def _shared_key(self) -> str:
        return fingerprint(
            self.meshes, self.positions_m, self.carrier_hz, self.reach_m, self.settings
        )
