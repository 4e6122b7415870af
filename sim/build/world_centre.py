"""The centre of a scenario: as its file gives it, or else in the middle of the traffic."""

import numpy as np
import shapely

from scenarios.city.frame import Coordinates, Frame, Origin, Points
from scenarios.city.placing import busiest_place, moved, origin_at, why_apart, within
from scenarios.errors import InputError
from scenarios.settings import AreaSettings
from sim.build.world_inputs import Inputs
from sim.files.cache import Arrays

_AMONG_BUILDINGS_M = 100.0
_SERVED_M = 250.0
_ROAD_STEP_M = 10.0


def origin_of(inputs: Inputs, area: AreaSettings) -> Origin:
    """The origin of the local frame. The sites have no say in it, so layouts can be compared."""
    if area.center or area.center_m or inputs.built_in:
        return Origin(area.center and Frame(*area.center), area.center_m or (0.0, 0.0))

    def make() -> Arrays:
        found = middle_of_traffic(inputs, area.radius_m)
        frame = (found.frame.lat_deg, found.frame.lon_deg) if found.frame else ()
        return {"frame": np.array(frame), "center_m": np.array(found.center_m)}

    keys = inputs.map_key, inputs.study_key, inputs.roads_key, inputs.recorded_key
    stored = inputs.stage("centre", (*keys, area.radius_m), make)
    frame = Frame(*stored["frame"].tolist()) if len(stored["frame"]) else None
    return Origin(frame, tuple(stored["center_m"].tolist()))


def middle_of_traffic(
    inputs: Inputs, radius_m: float, sites: tuple[Points, Coordinates] | None = None
) -> Origin:
    """The centre of the disc with the most traffic among buildings, and near any given sites."""
    xy, coordinates = inputs.landmarks()
    origin = origin_at(np.median(xy, axis=0), coordinates)
    landmarks_m = np.clip(origin.to_local(xy, coordinates), -1e8, 1e8)
    if inputs.recorded:
        reach_m = np.linalg.norm(landmarks_m, axis=1).max() + _AMONG_BUILDINGS_M
        xy, coordinates = inputs.scan.xy, inputs.recorded_coordinates(origin, reach_m)
        traffic_m = origin.to_local(xy, coordinates)
    elif inputs.study and not inputs.network_file:
        return moved(origin, (landmarks_m.min(axis=0) + landmarks_m.max(axis=0)) / 2)
    else:
        inputs.require_roads()
        roads, coordinates = inputs.roads
        xy = np.concatenate(roads)
        lines_m = np.split(
            origin.to_local(xy, coordinates), np.cumsum([len(r) for r in roads])[:-1]
        )
        lines = [shapely.LineString(line_m) for line_m in lines_m if within(line_m, 2e5).all()]
        traffic_m = shapely.get_coordinates(shapely.segmentize(lines, _ROAD_STEP_M))
    traffic_m = _near(traffic_m[within(traffic_m, 2e5)], landmarks_m, _AMONG_BUILDINGS_M)
    if not len(traffic_m):
        raise InputError(
            f"{inputs.recorded or inputs.network_file or inputs.city.map}: its roads do not "
            f"overlap {inputs.city.rays or inputs.city.map}: {why_apart(xy, coordinates, origin)}"
        )
    if sites:
        traffic_m = _near(traffic_m, origin.to_local(*sites), _SERVED_M)
        if not len(traffic_m):
            cause = why_apart(*sites, origin)
            raise InputError(f"{inputs.sites.table}: no site is near the traffic: {cause}")
    return moved(origin, busiest_place(traffic_m, radius_m))


def _near(xy_m: Points, places_m: Points, reach_m: float) -> Points:
    tree = shapely.STRtree(np.asarray(shapely.points(np.clip(places_m, -1e8, 1e8))))
    return np.asarray(xy_m[tree.query_nearest(shapely.points(xy_m), reach_m, all_matches=False)[0]])
