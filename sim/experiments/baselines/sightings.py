"""What the sites in line of sight measure of each vehicle: a range and two angles."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from bnn.baselines.arrivals import arrival
from bnn.baselines.geometry import Sightings
from bnn.runtime.grid import Grid
from scenarios.radio.air import Air
from scenarios.radio.channel import beam_matrix
from scenarios.radio.clusters import array_axes
from sim.build.builder import Builder, Split
from sim.files.cache import Arrays, fingerprint
from sim.files.progress import progress

STAGE_VERSION = 1


@dataclass(frozen=True)
class Sighted:
    """A split's sightings, sorted by position."""

    position: NDArray[np.int64]  # [sighting]
    sightings: Sightings
    seconds: float  # spent on estimating them


def sight(builder: Builder, split: Split) -> Sighted:
    """Measure every link in line of sight. The tracer says which those are, to the EKF's gain."""
    sites, air = builder.world.sites, builder.air(split)
    sectors = [
        [air[station] for station in np.flatnonzero(sites.station_site == site)]
        for site in range(len(sites.names))
    ]
    keys = [fingerprint(STAGE_VERSION, each) for each in sectors]
    missing = [site for site, key in enumerate(keys) if not builder.cache.find("sightings", key)]
    done = builder.pool.map(measure_site, [(sectors[site], builder.grid) for site in missing])
    for index, arrays in progress(done, f"Measuring {split} arrivals", len(missing)):
        builder.cache.store("sightings", keys[missing[index]], arrays)
    parts = [builder.cache.require("sightings", key) for key in keys]
    position, axes, measured = (
        np.concatenate([part[name] for part in parts]) for name in ("position", "axes", "measured")
    )
    site_m = np.repeat(sites.position_m, [len(part["position"]) for part in parts], axis=0)
    order = np.argsort(position, kind="stable")
    seconds = sum(float(part["seconds"]) for part in parts)
    return Sighted(position[order], Sightings(site_m, axes, measured).take(order), seconds)


def measure_site(sectors: Sequence[Air], grid: Grid) -> Arrays:
    """Of a site's sectors, the one that hears a vehicle best measures it."""
    direct = sectors[0].rays.line_of_sight()
    power = np.zeros((len(sectors), len(direct)))
    for heard, air in zip(power, sectors, strict=True):
        audible = air.audible()
        for rows, adcpm in air.detections(audible[direct[audible]]):
            heard[rows] = adcpm.max(axis=(1, 2))
    position = np.flatnonzero(power.any(0))
    best = power.argmax(0)[position]
    elements = beam_matrix(grid.rows, grid.columns).astype(np.complex64)
    measured, seconds = np.empty((len(position), 3)), 0.0
    with threadpool_limits(1):  # small matrices: beside a busy core, threads cost six times
        for index, (row, sector) in enumerate(zip(position, best, strict=True)):
            air = sectors[sector]
            response = elements @ air.channel(np.array([row]))[0]
            began_s = time.process_time()
            measured[index] = arrival(response, grid, air.radio.subcarriers)
            seconds += time.process_time() - began_s
    axes = np.array([array_axes(a.sector.bearing_deg, a.sector.tilt_deg)[1:] for a in sectors])
    return {
        "position": position,
        "axes": axes[best],
        "measured": measured,
        "seconds": np.array(seconds),
    }
