"""A scenario's world, from its files and the cache."""



from scenarios.city.buildings import place
from scenarios.city.extrude import city_meshes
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
    origin = Origin(Frame(*area.center))
    reach_m = area.radius_m + area.margin_m
    source = read_geojson(scenario.city.map)
    buildings = place(source, source.coordinates, origin, reach_m, scenario.city)
    meshes = city_meshes(buildings, reach_m)
    sites = hexagonal_sites(scenario.sites)
    sites, notes = above_roofs(
        sites, buildings.roof_m(sites.position_m), scenario.sites.above_roof_m
    )
    network = read_network(traffic.sumo)
    roads = tuple(
        origin.to_local(e.lane.shape, network.coordinates) for e in network.edges.values()
    )

    def drives(fleet: Fleet) -> Drives:
        key = fingerprint(1, traffic.sumo, origin, area.radius_m, fleet)
        stored = cache.load("traffic", key)
        if stored is None:
            from scenarios.traffic.simulate import Roads

            stored = vars(Roads(traffic.sumo, origin, area.radius_m, "").simulate(fleet))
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
