"""`bbk-sim inspect`: what a file holds, as it is read here."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np
import shapely

from scenarios.city.frame import Coordinates, Points
from scenarios.city.maps import MAP_FORMATS, read_map
from scenarios.city.placing import looks_like_degrees
from scenarios.city.site_table import LATITUDE, read_sites
from scenarios.formats import Format, format_of
from scenarios.settings import SiteSettings
from scenarios.studies.reading import read_study
from scenarios.tables import table_blocks
from scenarios.traffic.configuration import find_map, read_configuration
from scenarios.traffic.network import read_network
from scenarios.traffic.trace import TIME, VEHICLE, scan, trace_blocks
from scenarios.xmlstream import tags

Facts = dict[str, object]


def inspect(file: Path | str) -> Facts:
    """The file's `kind` and `format`, then its counts, as values that JSON can hold.

    A map has `buildings`; a trace `vehicles` and `records`; a study `transmitters`, `receivers`
    and `paths`; a site table `sites`; a network `edges`.
    """
    path = Path(file).expanduser()
    found = format_of(path)
    readers: dict[Format, Callable[[Path], Facts]] = {
        **dict.fromkeys(MAP_FORMATS, _map),
        "SUMO network": _network,
        "SUMO configuration": _configuration,
        "SUMO routes": _routes,
        "floating car data": _trace,
        "ray study": _study,
        "table": _table,
    }
    facts = readers[found](path)
    return {"kind": facts["kind"], "format": found, **facts}


def _map(path: Path) -> Facts:
    found = read_map(path)
    tagged, from_levels, neither = found.height_sources()
    corners = shapely.get_coordinates([outline.shape for outline in found.outlines])
    return {
        "kind": "map",
        "buildings": len(found.outlines),
        "with_height": tagged,
        "with_levels": from_levels,
        "with_default_height": neither,
        "not_closed": found.broken,
        "roads": len(found.roads),
        **_extent(corners, found.coordinates),
    }


def _network(path: Path) -> Facts:
    network = read_network(path)
    lanes = [lane for edge in network.edges.values() for lane in edge.lanes.values()]
    return {
        "kind": "network",
        "edges": len(network.edges),
        "lanes": len(lanes),
        "lane_km": round(sum(lane.length_m for lane in lanes) / 1000, 1),
        **_extent(np.concatenate([lane.shape for lane in lanes]), network.coordinates),
    }


def _configuration(path: Path) -> Facts:
    configuration, buildings = read_configuration(path), find_map(path)
    return {
        **_network(configuration.network),
        **_routes(*configuration.routes),
        "kind": "configuration",
        "map": buildings and buildings.name,
    }


def _routes(*paths: Path) -> Facts:
    counts = Counter(tag.name for path in paths for tag in tags(path))
    return {"kind": "routes", "trips": counts["vehicle"] + counts["trip"], "flows": counts["flow"]}


def _trace(path: Path) -> Facts:
    found = scan(trace_blocks(path), path)
    facts: Facts = {"kind": "trace", "vehicles": found.vehicles, "records": found.records}
    if found.records:
        facts["duration_s"] = round(found.duration_s, 3)
        facts["units"] = "degrees" if looks_like_degrees(found.xy) else "metres"
        facts["median_xy"] = np.median(found.xy, axis=0).round(6).tolist()
    return facts


def _study(path: Path) -> Facts:
    study = read_study(path, SiteSettings())
    return {
        "kind": "study",
        "transmitters": len(study.sites.names),
        "receivers": len(study.receivers_m),
        "paths": sum(len(rays.gain) for rays in study.rays),
        "reached": int(study.reached().sum()),
        "carrier_ghz": study.carrier_ghz,
        "bandwidth_mhz": study.bandwidth_mhz,
    }


def _table(path: Path) -> Facts:
    head = next(table_blocks(path))
    has_time, has_places = (
        head.find(*x) is not None for x in (TIME, (*LATITUDE, "x", "east", "easting"))
    )
    if has_time and head.find(*VEHICLE) is not None:
        return _trace(path)
    if has_time or not has_places:
        rows = sum(map(len, table_blocks(path)))
        return {"kind": "table", "rows": rows, "columns": len(head.names)}
    table = read_sites(path, SiteSettings())
    sites = table.sites
    return {
        "kind": "sites",
        "sites": len(sites.names),
        "stations": len(sites.station_site),
        "axes": table.axes,
        "median_xy": np.median(sites.position_m[:, :2], axis=0).round(6).tolist(),
        "median_height_m": round(float(np.median(sites.position_m[:, 2])), 2),
        "median_tilt_deg": round(float(np.median(sites.tilt_deg)), 2),
    }


def _extent(xy: Points, coordinates: Coordinates | None) -> Facts:
    if not len(xy):
        return {}
    if coordinates is None or coordinates.crs is None:
        return {"bounds_m": np.round([xy.min(axis=0), xy.max(axis=0)], 1).ravel().tolist()}
    lonlat = np.nan_to_num(coordinates.to_lonlat(xy))
    return {
        "bounds_lon_lat": np.round([lonlat.min(axis=0), lonlat.max(axis=0)], 5).ravel().tolist()
    }
