"""What `init` tells a user about a new scenario."""

import numpy as np
import psutil
import shapely

from scenarios.world import World
from sim.build.tracing import reach_m
from sim.build.world_inputs import Inputs
from sim.files.scenario import Scenario

# Processor time on one core of an AMD EPYC (Zen 3), from building Kendall Square.
_LINK_S = 0.006
_STATION_S = 10.0
_START_S = 40.0
_OFF_THE_MAP_M = 50.0
_NAMED = 20


def review(inputs: Inputs, scenario: Scenario, world: World) -> list[str]:
    """The area, the traffic, what to beware of, and the time that the build will take."""
    area, sites = scenario.area, world.sites
    where = "{}, {}".format(*area.center or area.center_m or (0, 0))
    near = _positions_in_reach(scenario, world)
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
    if idle := [name for name, count in zip(sites.names, near, strict=True) if not count]:
        more = f" and {len(idle) - _NAMED} more" if len(idle) > _NAMED else ""
        notes.append(f"These sites will see no traffic: {', '.join(idle[:_NAMED])}{more}.")
    if (share := _off_the_map(world)) > 0.05:
        notes.append(
            f"{share:.0%} of the positions have no building within {_OFF_THE_MAP_M:g} m. Where the "
            "map lacks buildings, the radio is that of open ground."
        )
    return [*notes, _duration(world, near)]


def _traffic(inputs: Inputs, scenario: Scenario, world: World) -> str:
    survey, calibration, test = (
        f"{len(set(drives.vehicle.tolist())):,} ({len(drives):,} positions)"
        for drives in (world.survey, world.calibration, world.test)
    )
    counts = f"{survey} survey, {calibration} calibrate and {test} test"
    if inputs.recorded:
        return (
            f"Of your own vehicles, {counts}. The last two kinds keep their first "
            f"{scenario.traffic.drive_s} positions in the area (traffic.drive_s), one a second."
        )
    if inputs.study and not inputs.network_file:
        return f"Vehicles drive along the receivers that have a path: {counts}."
    return f"SUMO drives vehicles on the roads: {counts}."


def _positions_in_reach(scenario: Scenario, world: World) -> list[int]:
    """For each site."""
    every_m = np.concatenate(
        [d.position_m for d in (world.campaign, world.calibration, world.test)]
    )
    if imported := world.imported:
        sites = range(len(world.sites.names))
        return [int(np.count_nonzero(np.diff(imported(n, every_m).start))) for n in sites]
    places_m, longest_m = np.unique(every_m, axis=0), reach_m(scenario, world)
    return [
        int((np.linalg.norm(places_m - site_m, axis=1) < longest_m).sum())
        for site_m in world.sites.position_m
    ]


def _off_the_map(world: World) -> float:
    if world.imported or not world.footprints:
        return 0.0
    places = shapely.points(world.campaign.position_m[:, :2])
    near = shapely.STRtree(world.footprints).query_nearest(
        places, _OFF_THE_MAP_M, all_matches=False
    )
    return 1 - len(near[0]) / len(world.campaign)


def _duration(world: World, near: list[int]) -> str:
    trained = np.count_nonzero(np.array(near)[world.sites.station_site])
    work_s = trained * _STATION_S + (0 if world.imported else sum(near) * _LINK_S)
    cores = min(psutil.cpu_count() or 1, len(near))
    minutes = max(1, round((_START_S + work_s / cores) / 60))
    return f"The build will take about {minutes} min on {cores} cores, once."
