"""A scenario's world, from its files and the cache."""

import tempfile
from pathlib import Path

from scenarios.builtin.blocks import district_map
from scenarios.builtin.streets import street_plan, write_network
from scenarios.city.city import City, make_city
from scenarios.city.frame import Frame, Origin
from scenarios.city.geojson import read_geojson
from scenarios.city.layout import above_roofs, hexagonal_sites
from scenarios.seeds import keyed
from scenarios.traffic.drives import Drives
from scenarios.traffic.fleet import Fleet, fleets
from scenarios.traffic.network import read_network
from scenarios.traffic.records import Records, drive
from scenarios.traffic.thinning import thin_survey
from scenarios.world import World
from sim.files.cache import Cache, fingerprint
from sim.files.scenario import Scenario


def load_world(scenario: Scenario, cache: Cache) -> World:
    """Read or make the city, the sites and the three sets of drives."""
    area, traffic = scenario.area, scenario.traffic
    origin = Origin(Frame(*area.center)) if area.center else Origin()
    reach_m = area.radius_m + area.margin_m
    path, seed = scenario.city.map, scenario.city.seed
    key = fingerprint(1, path, seed, origin, reach_m)
    if (stored := cache.load("city", key)) is None:
        source = read_geojson(path) if path else district_map(street_plan(seed), seed)
        stored = make_city(source, source.coordinates, origin, reach_m, scenario.city).to_arrays()
        cache.store("city", key, stored)
    city = City.from_arrays(stored)
    buildings, meshes = city.buildings, city.meshes
    sites = hexagonal_sites(scenario.sites)
    sites, notes = above_roofs(
        sites, buildings.roof_m(sites.position_m), scenario.sites.above_roof_m
    )
    if traffic.sumo:
        network = read_network(traffic.sumo)
        roads = tuple(
            origin.to_local(e.lane.shape, network.coordinates) for e in network.edges.values()
        )
    else:
        roads = tuple(link.line_m for link in street_plan(seed))

    def drives(fleet: Fleet) -> Drives:
        key = fingerprint(1, traffic.sumo or (seed, 1), origin, area.radius_m, fleet)
        stored = cache.load("traffic", key)
        if stored is None:
            from scenarios.traffic.simulate import Roads

            with tempfile.TemporaryDirectory() as folder:
                file = traffic.sumo or write_network(street_plan(seed), Path(folder))
                stored = vars(Roads(file, origin, area.radius_m, "").simulate(fleet))
            cache.store("traffic", key, stored)
        offset_m = traffic.test_offset_m if fleet.purpose == "test" else 0.0
        return drive(
            Records(**stored),
            lambda vehicle: keyed(fleet.seed, "wander", vehicle),
            traffic.wander_m,
            offset_m,
            traffic.antenna_height_m,
        )

    campaign, calibration, test = map(drives, fleets(traffic, scenario.replay.vehicles or 0))
    kept, held_out = thin_survey(campaign, traffic)
    return World(
        origin.frame,
        buildings.footprints,
        buildings.heights_m,
        roads,
        meshes,
        meshes,
        sites,
        campaign,
        kept,
        calibration,
        test,
        held_out,
        None,
        tuple(notes),
    )
