"""`bbk-sim init`: a scenario and its preview, from a user's own files."""

import math
import re
import shlex
import tempfile
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import numpy as np

from scenarios.city.frame import Origin
from scenarios.city.placing import within
from scenarios.city.site_table import FROM_CENTRE, place_sites
from scenarios.errors import InputError
from scenarios.formats import format_of, require_format
from scenarios.settings import MAX_RADIUS_M
from scenarios.traffic.configuration import find_map
from sim.build.tracing import snapshot_grid
from sim.build.world import make_world
from sim.build.world_centre import middle_of_traffic, origin_of
from sim.build.world_inputs import Inputs
from sim.experiments.init_files import commented_toml, preview_png
from sim.experiments.init_review import review
from sim.files.cache import Cache, user_folder
from sim.files.scenario import Scenario
from sim.results.folder import check_folder, write_files

File = Path | str | None
Changes = dict[str, object]

_QUICK_SITES = 3
_QUICK: Changes = {
    "area.radius_m": 150.0,
    "traffic.survey_vehicles": 40,
    "traffic.survey_drive_s": 60,
    "traffic.survey_duration_s": 240,
    "traffic.calibration_vehicles": 10,
    "traffic.test_vehicles": 10,
    "traffic.drive_s": 60,
}
# The grid's first three sites, as a triangle around the centre.
_QUICK_GRID: Changes = {"sites.count": _QUICK_SITES, "sites.offset_m": (-58.0, -100.0)}
_FEW_VEHICLES = 10
_MANY_SITES = 37
_HEARD_M = 250.0


@dataclass(frozen=True)
class Initialised:
    """The scenario that `init` wrote, and what it has to say of it."""

    scenario: Scenario
    folder: Path
    notes: tuple[str, ...]

    def __str__(self) -> str:
        files = f"Wrote {self.folder / 'scenario.toml'} and {self.folder / 'preview.png'}."
        return "\n".join([*self.notes, files, f"Next: bbk-sim run {shlex.quote(str(self.folder))}"])


def init(
    folder: Path | str,
    *,
    map_file: File = None,
    sumo: File = None,
    trace: File = None,
    sites: File = None,
    rays: File = None,
    center: str | tuple[float, float] | None = None,
    quick: bool = False,
) -> Initialised:
    """Check the files against one another, and write `scenario.toml` and `preview.png`.

    `center` is latitude and longitude; by default, the middle of the traffic. With no file at all,
    the scenario is the built-in district. An earlier `scenario.toml` is kept under another name.
    """
    folder, notes = Path(folder).expanduser(), []
    check_folder(folder, ("scenario.toml", "preview.png"))
    if sumo and not (map_file or rays):
        map_file = _map_beside(Path(sumo).expanduser())
        notes.append(f"The buildings are those of {map_file}.")
    files = {
        "city.map": map_file,
        "city.rays": rays,
        "traffic.sumo": sumo,
        "traffic.trace": trace,
        "sites.table": sites,
    }
    scenario = Scenario(name=folder.resolve().name[:200]).changed(
        {key: file for key, file in files.items() if file}
    )
    if quick:
        scenario = scenario.changed(
            _QUICK | ({"sites.nearest": _QUICK_SITES} if sites or rays else _QUICK_GRID)
        )
    with tempfile.TemporaryDirectory() as scratch:
        inputs = Inputs(scenario, Cache(user_folder()), Path(scratch))
        if center is not None:
            scenario = scenario.changed({"area.center": _latitude_longitude(center)})
        if _is_around_zero(inputs, scenario):
            scenario = scenario.changed({"city.origin": scenario.area.center})
            inputs = Inputs(scenario, inputs.cache, inputs.scratch)
            notes.append("The point x = y = 0 of the scene or study is taken to lie at --center.")
        for choose in (_centre, _for_study, _for_sites, _for_traffic):
            scenario = scenario.changed(choose(inputs, scenario))
        world = make_world(inputs, scenario)
        snapshot_grid(scenario, world)
        notes += review(inputs, scenario, world)
    written = {
        "scenario.toml": commented_toml(scenario, folder).encode(),
        "preview.png": preview_png(scenario, world),
    }
    earlier = folder / "scenario.toml"
    if earlier.is_file() and earlier.read_bytes() != written[earlier.name]:
        name = next(n for k in count(1) if not (folder / (n := f"scenario.{k}.toml")).exists())
        written[name] = earlier.read_bytes()
        notes.append(f"The earlier scenario.toml is kept as {name}.")
    write_files(folder, written)
    return Initialised(scenario, folder, tuple(notes))


def _map_beside(sumo: Path) -> Path:
    require_format(sumo, "--sumo", "SUMO network", "SUMO configuration")
    if found := find_map(sumo):
        return found
    raise InputError(f"{sumo}: it names no buildings, and none lie beside it. Give them (--map).")


def _latitude_longitude(center: str | tuple[float, float]) -> tuple[float, ...]:
    if not isinstance(center, str):
        return center
    number = r"([+-]?\d+(?:[.,]\d+)??)"
    if not (found := re.fullmatch(rf"\s*{number}\s*[,;\s]\s*{number}\s*", center)):
        raise InputError(f"--center {center}: write it as LAT,LON, as in 42.3631,-71.0897.")
    lat, lon = (float(text.replace(",", ".")) for text in found.groups())
    if abs(lat) > 85 or abs(lon) > 180:
        raise InputError(f"--center {center}: no such place. Are latitude and longitude swapped?")
    return lat, lon


def _is_around_zero(inputs: Inputs, scenario: Scenario) -> bool:
    """Whether the map or study has its own origin, which only `--center` can put on the globe."""
    city, center = scenario.city, scenario.area.center
    is_scene = city.map is not None and format_of(city.map) == "Sionna scene"
    if not (is_scene or city.rays):
        if center and (inputs.built_in or inputs.map_coordinates.crs is None):
            raise InputError(
                "The files have no geography: leave out --center, and edit area.center_m."
            )
        return False
    map_has_geography = city.map and not is_scene and inputs.map_coordinates.crs
    if not (inputs.network_coordinates.crs or map_has_geography):
        return center is not None
    # A network's metres begin at its south-west corner, and a scene's in its middle.
    low, high = np.percentile(inputs.landmarks()[0], [10, 90], axis=0)
    own = bool((low < 0).all() and (high > 0).all()) or not inputs.network_coordinates.crs
    if own and center is None:
        raise InputError(
            f"{city.rays or city.map}: its x and y count from its own origin. Give that point's "
            "latitude and longitude (--center), so that it can be laid over the other files."
        )
    return own


def _centre(inputs: Inputs, scenario: Scenario) -> Changes:
    """On the traffic that the user's sites can serve, unless they count from the centre."""
    area, table = scenario.area, inputs.site_table
    if area.center or inputs.built_in:
        return {}
    origin = origin_of(inputs, area)
    if table:
        reading, coordinates = inputs.site_reading(table, origin)
        if reading != FROM_CENTRE:
            sites = table.sites.position_m[:, :2], coordinates
            origin = middle_of_traffic(inputs, area.radius_m, sites)
    return _as_settings(origin)


def _as_settings(origin: Origin) -> Changes:
    if origin.frame:
        return {"area.center": (origin.frame.lat_deg, origin.frame.lon_deg)}
    return {"area.center_m": origin.center_m}


def _for_study(inputs: Inputs, scenario: Scenario) -> Changes:
    """The study's own signal, and an area that holds all of it."""
    if inputs.study is None:
        return {}
    study = inputs.study.local(inputs.unstated, origin_of(inputs, scenario.area))
    changes: Changes = {
        "radio.carrier_ghz": study.carrier_ghz,
        "radio.bandwidth_mhz": study.bandwidth_mhz,
    }
    if scenario.sites.nearest is None:
        farthest_m = np.linalg.norm(study.receivers_m[study.reached(), :2], axis=1).max()
        changes["area.radius_m"] = min(10.0 * math.ceil(farthest_m / 10) + 20, MAX_RADIUS_M)
    return {key: value for key, value in changes.items() if value}


def _for_sites(inputs: Inputs, scenario: Scenario) -> Changes:
    """An area no larger than the sites serve, and of a long table the sites that serve it."""
    table, area = inputs.site_table, scenario.area
    if table is None or scenario.sites.nearest:
        return {}
    origin = origin_of(inputs, area)
    coordinates = inputs.site_reading(table, origin)[1]
    sites_m = place_sites(table.sites, coordinates, origin).position_m[:, :2]
    farthest_m = np.linalg.norm(sites_m, axis=1).max()
    radius_m = min(50.0 * math.ceil(farthest_m / 50) + 100, area.radius_m)
    changes: Changes = {"area.radius_m": max(radius_m, 150.0)}
    if len(sites_m) > _MANY_SITES:
        changes["sites.nearest"] = int(within(sites_m, radius_m + _HEARD_M).sum())
    return changes


def _for_traffic(inputs: Inputs, _: Scenario) -> Changes:
    """A few drives make no survey. Where there are roads, SUMO drives one."""
    few = inputs.recorded and inputs.scan.vehicles < _FEW_VEHICLES
    return {"traffic.own_survey": False} if few and inputs.roads[0] else {}
