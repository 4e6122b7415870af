"""The report's map with its time slider. `assets/viewer.js` draws what this module packs."""

import base64
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import shapely
from markupsafe import Markup
from numpy.typing import ArrayLike

from scenarios.world import World
from sim.results.geojson import time_step_s
from sim.results.maps import SCALE, error_range_m, outlines
from sim.results.page import TEMPLATES
from sim.results.record import Record

MAX_POSITIONS = 120_000  # a larger run is shown by some of its vehicles


def viewer(record: Record, world: World, radius_m: float) -> Markup:
    """The map, the close-up and their controls, with their data inside."""
    rows = _drawn_rows(record.tracks)
    tracks = record.tracks.iloc[rows]
    rosters = [() if record.rosters is None else record.rosters[row] for row in rows]
    data = {
        "radius_m": radius_m,
        "scale": SCALE,
        "error_range_m": error_range_m(record.tracks),
        "site_names": world.sites.names,
        "silent": [int(station) for station in record.silent_stations],
        "step_s": time_step_s(tracks),
        **_city(world),
        **_tracks(tracks, rosters),
    }
    page = TEMPLATES.get_template("viewer.html")
    return Markup(page.render(data=data, drawn=len(rows), positions=len(record.tracks)))


def _drawn_rows(tracks: pd.DataFrame) -> np.typing.NDArray[np.int64]:
    """Vehicle by vehicle in their order of appearance, each in time order."""
    vehicle, _ = pd.factorize(tracks["vehicle"])
    return np.lexsort([tracks["time_s"].to_numpy(), vehicle])[:MAX_POSITIONS]


def _city(world: World) -> dict[str, Any]:
    rings, building = shapely.get_rings(outlines(world), return_index=True)
    sites = world.sites
    return {
        "corners": _pack(shapely.get_coordinates(rings), "f4"),
        "ring_sizes": _pack(shapely.get_num_coordinates(rings), "u4"),
        "ring_heights": _pack(world.heights_m[building], "f4"),
        "road_points": _pack(np.vstack([np.empty((0, 2)), *world.roads]), "f4"),
        "road_sizes": _pack([len(road) for road in world.roads], "u4"),
        "site_points": _pack(sites.position_m[:, :2], "f4"),
        "station_site": _pack(sites.station_site, "u4"),
        "bearing": _pack(sites.bearing_deg, "f4"),
    }


def _tracks(tracks: pd.DataFrame, rosters: Sequence[Sequence[int]]) -> dict[str, Any]:
    vehicle, vehicles = pd.factorize(tracks["vehicle"])
    street, streets = pd.factorize(tracks["street"])
    times_s, step = np.unique(tracks["time_s"].to_numpy(float), return_inverse=True)
    xx, xy, yy = tracks[["cov_xx", "cov_xy", "cov_yy"]].to_numpy(float).T
    middle, swing = (xx + yy) / 2, np.hypot((xx - yy) / 2, xy)
    measures = {
        "x": tracks["x_m"],
        "y": tracks["y_m"],
        "dx": tracks["est_x_m"] - tracks["x_m"],
        "dy": tracks["est_y_m"] - tracks["y_m"],
        "major": np.sqrt(np.maximum(middle + swing, 0)),
        "minor": np.sqrt(np.maximum(middle - swing, 0)),
        "angle": np.arctan2(2 * xy, xx - yy) / 2,
        "protection": tracks["protection_m"],
        "speed": tracks["speed_mps"],
    }
    counts: dict[str, ArrayLike] = {
        "vehicle": vehicle,
        "street": street,
        "step": step,
        "stations": tracks["stations"],
        "sites": tracks["sites"],
        "los_sites": tracks["los_sites"],
        "roster_sizes": [len(roster) for roster in rosters],
        "rosters": [station for roster in rosters for station in roster],
    }
    return {
        "vehicle_names": [str(name) for name in vehicles],
        "street_names": [str(name) for name in streets],
        "times": _pack(times_s, "f8"),
        **{name: _pack(values, "f4") for name, values in measures.items()},
        **{name: _pack(values, "u4") for name, values in counts.items()},
    }


def _pack(values: ArrayLike, kind: str) -> dict[str, str]:
    """An array as deflated bytes, which a browser unpacks far faster than it parses numbers."""
    packed = zlib.compress(np.asarray(values).astype(f"<{kind}").tobytes(), 4)
    return {"kind": kind, "packed": base64.b64encode(packed).decode()}
