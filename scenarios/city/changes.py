"""A city that has changed since its survey."""

import numpy as np
import shapely
from numpy.typing import NDArray

from scenarios.city.buildings import Buildings, polygons
from scenarios.errors import InputError
from scenarios.seeds import keyed

_BESIDE_M = 20.0
_MIN_AREA_M2 = 100.0
_SET_BACK_M = 2.5


def change_buildings(
    buildings: Buildings,
    count: int,
    traffic_m: NDArray[np.float64],
    sites_m: NDArray[np.float64],
    seed: int,
) -> Buildings:
    """Remove or rebuild, in turn, buildings beside the traffic that carry no site.

    A rebuilt one stands back from its old walls, at another height. A larger count changes the
    same buildings and more.
    """
    tree = shapely.STRtree(buildings.footprints)
    beside = tree.query(shapely.points(traffic_m[:, :2]), "dwithin", _BESIDE_M)[1]
    carrying = tree.query(shapely.points(sites_m[:, :2]), "intersects")[1]
    candidates = np.setdiff1d(beside, carrying)
    candidates = candidates[shapely.area(tree.geometries[candidates]) >= _MIN_AREA_M2]
    if count > len(candidates):
        raise InputError(
            f"city.changed_buildings is {count}, but {len(candidates)} stand beside the traffic."
        )
    chosen = keyed(seed, "changed").permutation(candidates)[:count]
    kept = np.setdiff1d(np.arange(len(buildings.footprints)), chosen)
    footprints = [buildings.footprints[index] for index in kept]
    heights_m = list(buildings.heights_m[kept])
    for index in chosen[1::2]:
        inner = buildings.footprints[index].buffer(-_SET_BACK_M, join_style="mitre")
        for part in polygons(shapely.set_precision(inner, 0.001)):
            footprints.append(part)
            factor = keyed(seed, "rebuilt", index).uniform(0.7, 1.8)
            heights_m.append(round(float(buildings.heights_m[index]) * factor, 3))
    return Buildings(tuple(footprints), np.array(heights_m, dtype=np.float64))
