"""What the tracer's still, empty city leaves out: clock error, scatterers and blockers.

Draws that belong to a vehicle use the keys of its moments alone, so every station meets the same.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from scenarios.radio.keys import Keys, normal, uniform
from scenarios.radio.rays import LIGHT_MPS, Rays, starts
from scenarios.radio.settings import RadioSettings

BLOCKER_LOSS_DB = 20.0
BLOCKER_WIDTH_DEG = 90.0
SCATTERER_DISTANCE_M = (3.0, 15.0)
SCATTERER_CROSS_SECTION_M2 = 3.0  # between a person's and a car's


def with_clock_error(rays: Rays, moments: Keys, site: str, radio: RadioSettings) -> Rays:
    """Delay all of a position's paths by the vehicle's offset and the site's."""
    offset_ns = radio.clock_error_ns * normal(moments, "clock")
    offset_ns += radio.site_clock_error_ns * normal(moments, "site clock", site)
    return replace(rays, delay_s=rays.delay_s + 1e-9 * offset_ns[rays.owner])


def with_blockers(rays: Rays, moments: Keys, chance: float) -> Rays:
    """Weaken the paths that leave a vehicle towards its blocker."""
    owner = rays.owner
    azimuth = np.arctan2(rays.at_vehicle[:, 1], rays.at_vehicle[:, 0])
    facing = np.cos(azimuth - 2 * np.pi * uniform(moments, "blocker azimuth")[owner])
    blocked = (uniform(moments, "blocker") < chance)[owner]
    blocked &= facing > np.cos(np.radians(BLOCKER_WIDTH_DEG / 2))
    weakened = rays.gain * np.float32(10 ** (-BLOCKER_LOSS_DB / 20))
    return replace(rays, gain=np.where(blocked, weakened, rays.gain))


def with_scatterers(rays: Rays, moments: Keys, mean_count: float) -> Rays:
    """Add echoes of each link's strongest path, off objects that are elsewhere in each snapshot."""
    if mean_count == 0:
        return rays
    owner = rays.owner
    heard = np.flatnonzero(np.diff(rays.start))
    strongest = np.lexsort((-np.abs(rays.gain), owner))[rays.start[heard]]
    tries = int(np.ceil(3 * mean_count))  # binomial, and close to Poisson
    parts = [(owner, rays)]
    for index in range(tries):
        there = uniform(moments[heard], "scatterer", index) < mean_count / tries
        links = heard[there]
        parts.append((links, _echo(rays, strongest[there], moments[links], index)))
    owners = np.concatenate([links for links, _ in parts])
    order = np.argsort(owners, kind="stable")
    columns = {
        name: np.concatenate([getattr(part, name) for _, part in parts])[order]
        for name in vars(rays)
        if name != "start"
    }
    return Rays(starts(np.bincount(owners, minlength=len(rays))), **columns)


def _echo(rays: Rays, paths: NDArray[np.int64], moments: Keys, index: int) -> Rays:
    near_m, far_m = SCATTERER_DISTANCE_M
    distance_m = near_m + (far_m - near_m) * uniform(moments, "scatterer distance", index)
    azimuth = 2 * np.pi * uniform(moments, "scatterer azimuth", index)
    towards = np.column_stack([np.cos(azimuth), np.sin(azimuth), np.zeros(len(paths))])
    parents = Rays(
        np.arange(len(paths) + 1),
        **{name: column[paths] for name, column in vars(rays).items() if name != "start"},
    )
    lit = parents.displaced(distance_m[:, None] * towards)
    radar = np.sqrt(SCATTERER_CROSS_SECTION_M2 / (4 * np.pi)) / distance_m
    return replace(
        lit,
        gain=(lit.gain * radar).astype(np.complex64),
        delay_s=lit.delay_s + distance_m / LIGHT_MPS,
        at_vehicle=towards.astype(np.float32),
        direct=np.zeros(len(paths), bool),
    )
