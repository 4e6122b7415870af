"""A scenario's world, from its files and the cache."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from scenarios.city.buildings import Buildings
from scenarios.city.changes import change_buildings
from scenarios.city.city import City, local_lines, make_city, split_lines
from scenarios.city.extrude import city_meshes
from scenarios.city.frame import Origin, Points
from scenarios.city.layout import above_roofs, hexagonal_sites
from scenarios.city.maps import describe_map
from scenarios.city.mesh import Mesh
from scenarios.city.placing import why_apart, within
from scenarios.city.site_table import nearest_sites, place_sites
from scenarios.city.sites import Sites
from scenarios.errors import InputError
from scenarios.studies.study import Study
from scenarios.traffic.drives import Drives
from scenarios.traffic.thinning import extend_survey, thin_survey
from scenarios.world import World
from sim.build.world_centre import origin_of
from sim.build.world_inputs import Inputs
from sim.build.world_traffic import Traffic
from sim.files.cache import Arrays, Cache
from sim.files.scenario import Scenario

_MOST_INDOORS = 0.25
_USUAL_INDOORS = 0.01
_SOIL_GHZ = 10.0  # ITU-R P.2040 defines its three soils up to here
_SITES_BEYOND_M = 500.0


def load_world(scenario: Scenario, cache: Cache) -> World:
    """Read or make the city, the sites and the three sets of drives."""
    with tempfile.TemporaryDirectory() as scratch:
        return make_world(Inputs(scenario, cache, Path(scratch)), scenario)


def make_world(inputs: Inputs, scenario: Scenario) -> World:
    """The world of a scenario whose files are `inputs`."""
    area, settings = scenario.area, scenario.traffic
    origin = origin_of(inputs, area)
    city = _city(inputs, scenario, origin)
    roads = _roads(inputs, scenario, origin)
    study = _study(inputs, scenario, origin)
    if study:
        sites, site_notes = study.sites, list(study.notes)
    else:
        sites, site_notes = _sites(inputs, scenario, origin, city.buildings)
    vehicles = scenario.replay.vehicles or 0
    traffic = Traffic(inputs, settings, origin, area.radius_m, vehicles, study)
    campaign, calibration, test = traffic.drives()
    indoors = [] if study else _indoors(inputs, city.buildings, campaign)
    test_meshes = _changed_meshes(inputs, scenario, city, campaign, sites)
    kept, held_out = thin_survey(campaign, settings)
    campaign, kept = extend_survey(campaign, kept, traffic.spare_survey, settings)
    return World(
        frame=origin.frame,
        footprints=city.buildings.footprints,
        heights_m=city.buildings.heights_m,
        roads=roads,
        meshes=_for_carrier(city.meshes, scenario.radio.carrier_ghz),
        test_meshes=_for_carrier(test_meshes, scenario.radio.carrier_ghz),
        sites=sites,
        campaign=campaign,
        kept=kept,
        calibration=calibration,
        test=test,
        held_out_streets=held_out,
        imported=study.rays_at if study else None,
        notes=(*city.notes, *site_notes, *indoors),
    )


def _city(inputs: Inputs, scenario: Scenario, origin: Origin) -> City:
    settings, reach_m = scenario.city, scenario.area.radius_m + scenario.area.margin_m
    if settings.rays and not settings.map:
        return City(Buildings((), np.empty(0)), ())

    def make() -> Arrays:
        coordinates = inputs.map_coordinates
        if coordinates.crs and not origin.frame:
            raise InputError(f"{settings.map} has geography: give area.center, not area.center_m.")
        city = make_city(inputs.map, coordinates, origin, reach_m, settings)
        if not city.buildings.footprints:
            cause = why_apart(inputs.landmarks()[0], coordinates, origin)
            name = settings.map or "The built-in district"
            raise InputError(f"{name}: no building is near the area's centre: {cause}")
        notes = describe_map(inputs.map, settings.default_height_m) if settings.map else ()
        return replace(city, notes=tuple(notes)).to_arrays()

    parts = inputs.map_key, origin, reach_m, settings.default_height_m, settings.level_height_m
    return City.from_arrays(inputs.stage("city", parts, make))


def _roads(inputs: Inputs, scenario: Scenario, origin: Origin) -> tuple[Points, ...]:
    reach_m = scenario.area.radius_m + scenario.area.margin_m

    def make() -> Arrays:
        lines, coordinates = inputs.roads
        near = local_lines(lines, coordinates, origin, reach_m)
        if lines and not len(near["ends"]):
            name = inputs.network_file or inputs.city.map or "The built-in district"
            cause = why_apart(np.concatenate(lines), coordinates, origin)
            raise InputError(f"{name}: no road is near the area's centre: {cause}")
        return near

    return split_lines(inputs.stage("roads", (inputs.roads_key, origin, reach_m), make))


def _study(inputs: Inputs, scenario: Scenario, origin: Origin) -> Study | None:
    if inputs.study is None:
        return None
    study, carrier_ghz = inputs.study.local(inputs.unstated, origin), scenario.radio.carrier_ghz
    if study.carrier_ghz and abs(study.carrier_ghz / carrier_ghz - 1) > 0.01:
        raise InputError(
            f"radio.carrier_ghz is {carrier_ghz:g}, but {inputs.city.rays} was traced at "
            f"{study.carrier_ghz:g} GHz."
        )
    return study.of_sites(nearest_sites(study.sites, scenario.sites.nearest, inputs.city.rays))


def _sites(
    inputs: Inputs, scenario: Scenario, origin: Origin, buildings: Buildings
) -> tuple[Sites, list[str]]:
    settings, table = scenario.sites, inputs.site_table
    sites, notes = hexagonal_sites(settings), list[str]()
    if table:
        reading, coordinates = inputs.site_reading(table, origin)
        sites = place_sites(table.sites, coordinates, origin)
        if not within(sites.position_m, scenario.area.radius_m + _SITES_BEYOND_M).any():
            cause = why_apart(table.sites.position_m[:, :2], coordinates, origin)
            raise InputError(f"{table.path}: no site is near the area: {cause}")
        sites = sites.take(nearest_sites(sites, settings.nearest, table.path))
        notes += table.notes
        if table.axes == "x and y":
            notes.append(f"{table.path.name}: x and y are read as {reading}.")
        if (far := ~within(sites.position_m, 1e5)).any():
            cause = "is over 100 km away. Are its latitude and longitude swapped, or mistyped"
            raise InputError(f"{table.path}: {sites.names[far.argmax()]} {cause}?")
    sites, lifted = above_roofs(sites, buildings.roof_m(sites.position_m), settings.above_roof_m)
    return sites, notes + lifted


def _indoors(inputs: Inputs, buildings: Buildings, survey: Drives) -> list[str]:
    share = float(np.mean(buildings.roof_m(survey.position_m) > survey.position_m[:, 2]))
    text = f"{share:.0%} of the positions lie inside buildings"
    if share > _MOST_INDOORS:
        raise InputError(
            f"{inputs.recorded or inputs.network_file or inputs.city.map}: {text} of "
            f"{inputs.city.map}. Is the traffic of another city, or in another frame?"
        )
    note = f"{text}, where no ray reaches. Unless these are passages, check that the files match."
    return [note] if share > _USUAL_INDOORS else []


def _changed_meshes(
    inputs: Inputs, scenario: Scenario, city: City, survey: Drives, sites: Sites
) -> tuple[Mesh, ...]:
    settings, area = scenario.city, scenario.area
    if not settings.changed_buildings:
        return city.meshes
    if inputs.study or (settings.map and inputs.map.meshes):
        raise InputError("city.changed_buildings needs outlines, not a scene or imported rays.")
    changed = change_buildings(
        city.buildings,
        settings.changed_buildings,
        survey.position_m,
        sites.position_m,
        settings.seed,
    )
    return city_meshes(changed, area.radius_m + area.margin_m)


def _for_carrier(meshes: tuple[Mesh, ...], carrier_ghz: float) -> tuple[Mesh, ...]:
    """Above the range of the soils, ground is paved."""
    paved = [carrier_ghz > _SOIL_GHZ and mesh.material.endswith("_ground") for mesh in meshes]
    return tuple(
        replace(m, material="concrete") if p else m for m, p in zip(meshes, paved, strict=True)
    )
