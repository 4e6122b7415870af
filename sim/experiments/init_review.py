"""What `init` tells a user about a new scenario."""

import math

import numpy as np
import psutil
import shapely
from numpy.typing import NDArray

from scenarios.traffic.drives import Drives
from scenarios.world import World
from sim.build.tracing import reach_m
from sim.build.world_inputs import Inputs
from sim.files.scenario import Scenario

# Processor time on one core of an AMD EPYC (Zen 3), from building Kendall Square.
_SURVEY_LINK_S = 0.0045
_SCORED_LINK_S = 0.009  # Sparse positions share less of the tracer's search.
_STATION_S = 4.5
_START_S = 45.0
_OFF_THE_MAP_M = 50.0
_NAMED = 20


def review(inputs: Inputs, scenario: Scenario, world: World) -> list[str]:
    """The area, the traffic, what to beware of, and the time that the build will take."""
    area, sites = scenario.area, world.sites
    where = "{}, {}".format(*area.center or area.center_m or (0, 0))
    surveyed = _links(scenario, world, world.campaign)
    scored = _links(scenario, world, world.calibration) + _links(scenario, world, world.test)
    notes = [
        *world.notes,
        f"The area is {area.radius_m:g} m around {where}. It has {len(sites.names)} sites with "
        f"{len(sites.station_site)} stations.",
        "The ground is taken as flat, and heights count from it.",
        _traffic(inputs, scenario, world),
    ]
    if inputs.site_table and (left_out := len(inputs.site_table.sites.names) - len(sites.names)):
        notes.append(f"sites.nearest leaves out the table's farthest sites: {left_out:,}.")
    if inputs.study and not (inputs.study.carrier_ghz and inputs.study.bandwidth_mhz):
        notes.append("The study does not state all of its signal: check the [radio] settings.")
    if idle := [
        name for name, count in zip(sites.names, surveyed + scored, strict=True) if not count
    ]:
        more = f" and {len(idle) - _NAMED} more" if len(idle) > _NAMED else ""
        notes.append(f"These sites will see no traffic: {', '.join(idle[:_NAMED])}{more}.")
    if (share := _off_the_map(world)) > 0.05:
        notes.append(
            f"{share:.0%} of the positions have no building within {_OFF_THE_MAP_M:g} m. Where the "
            "map lacks buildings, the radio is that of open ground."
        )
    return [*notes, _duration(world, surveyed, scored)]


def _traffic(inputs: Inputs, scenario: Scenario, world: World) -> str:
    survey, calibration, test = (
        f"{len(set(drives.vehicle.tolist())):,} ({len(drives):,} positions)"
        for drives in (world.survey, world.calibration, world.test)
    )
    counts = f"{survey} survey, {calibration} calibrate and {test} test"
    if inputs.recorded and not scenario.traffic.own_survey:
        return (
            "Your own vehicles are too few to share out, so they all test, and SUMO drives the "
            f"others on the roads (traffic.own_survey): {counts}."
        )
    if inputs.recorded:
        return (
            f"Of your own vehicles, {counts}. The last two kinds keep their first "
            f"{scenario.traffic.drive_s} positions in the area (traffic.drive_s), one a second."
        )
    if inputs.study and not inputs.network_file:
        return f"Vehicles drive along the receivers that have a path: {counts}."
    return f"SUMO drives vehicles on the roads: {counts}."


def _links(scenario: Scenario, world: World, drives: Drives) -> NDArray[np.int64]:
    """For each site, the places of these drives that are within its reach."""
    places_m, sites_m = np.unique(drives.position_m, axis=0), world.sites.position_m
    if imported := world.imported:
        near = [np.diff(imported(site, places_m).start) > 0 for site in range(len(sites_m))]
    else:
        longest_m = reach_m(scenario, world)
        near = [np.linalg.norm(places_m - site_m, axis=1) < longest_m for site_m in sites_m]
    return np.array([np.count_nonzero(each) for each in near], np.int64)


def _off_the_map(world: World) -> float:
    if world.imported or not world.footprints:
        return 0.0
    places = shapely.points(world.campaign.position_m[:, :2])
    near = shapely.STRtree(world.footprints).query_nearest(
        places, _OFF_THE_MAP_M, all_matches=False
    )
    return 1 - len(near[0]) / len(world.campaign)


def _duration(world: World, surveyed: NDArray[np.int64], scored: NDArray[np.int64]) -> str:
    tracing_s = surveyed.sum() * _SURVEY_LINK_S + scored.sum() * _SCORED_LINK_S
    training_s = np.count_nonzero(surveyed[world.sites.station_site]) * _STATION_S
    cores = min(psutil.cpu_count() or 1, len(surveyed))
    work_s = training_s + (0 if world.imported else tracing_s)
    minutes = math.ceil((_START_S + work_s / cores) / 60)
    return f"The build will take about {minutes} min on {cores} cores, once."
