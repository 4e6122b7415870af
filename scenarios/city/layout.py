"""Where sites stand: on the paper's grid, and above the roofs."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from scenarios.city.sites import Sites
from scenarios.settings import SiteSettings


def hexagonal_sites(settings: SiteSettings) -> Sites:
    """The centre, then outwards and clockwise from north. The first ring is on 0, 60, ..."""
    steps = np.arange(-settings.count, settings.count + 1).clip(-16, 16)
    north, slant = np.unique(np.reshape(np.meshgrid(steps, steps), (2, -1)), axis=1)
    xy = np.column_stack([slant * np.sqrt(3) / 2, north + slant / 2])
    bearing_deg = np.round(np.degrees(np.arctan2(*xy.T)), 6) % 360
    nearest = np.lexsort((bearing_deg, north**2 + north * slant + slant**2))[: settings.count]
    height_m = np.full(settings.count, settings.height_m)
    xy_m = xy[nearest] * settings.spacing_m + settings.offset_m
    position_m = np.round(np.column_stack([xy_m, height_m]), 3) + 0.0
    return sectored(tuple(f"site {n}" for n in range(settings.count)), position_m, settings)


def sectored(
    names: tuple[str, ...], position_m: NDArray[np.float64], settings: SiteSettings
) -> Sites:
    """Sites that all have the sectors of the settings."""
    station_site = np.repeat(np.arange(len(names)), len(settings.bearings_deg))
    bearing_deg = np.tile(np.array(settings.bearings_deg, dtype=np.float64) % 360, len(names))
    tilt_deg = np.full(len(station_site), float(settings.tilt_deg))
    return Sites(names, position_m, station_site, bearing_deg, tilt_deg)


def above_roofs(
    sites: Sites, roof_m: NDArray[np.float64], above_m: float
) -> tuple[Sites, list[str]]:
    """Move each site that is inside a building onto its roof, and say which."""
    inside = np.flatnonzero(roof_m >= sites.position_m[:, 2])
    position_m = sites.position_m.copy()
    position_m[inside, 2] = np.round(roof_m[inside] + above_m, 3)
    moved = ", ".join(f"{sites.names[n]} (now {position_m[n, 2]:.1f} m)" for n in inside)
    notes = [f"Inside a building, and so put {above_m:g} m above its roof: {moved}."]
    return replace(sites, position_m=position_m), notes if moved else []
