"""The built-in district's buildings: offices, terraces around courtyards, towers and parks."""

from collections.abc import Iterator

import numpy as np
import shapely
from shapely import Polygon
from shapely.geometry.base import BaseGeometry

from scenarios.builtin.streets import LANE_WIDTH_M, Link
from scenarios.city.buildings import Map, Outline, Road, polygons
from scenarios.city.frame import METRES
from scenarios.seeds import keyed

_PAVEMENT_M = 7.5  # with parking and trees
_SMALLEST_BLOCK_M2 = 1500.0  # anything less is a square
_SMALLEST_BUILDING_M2 = 120.0
_PARK_SHARE = 0.09
_TERRACE_SHARE = 0.45
_LARGEST_TERRACE_M2 = 16_000.0
_VACANT_SHARE = 0.2
_TOWER_SHARE = 0.07


def district_map(links: list[Link], seed: int) -> Map:
    """The buildings of every block between the streets."""
    lines = np.array([shapely.LineString(link.line_m) for link in links])
    half_width_m = [link.lanes * LANE_WIDTH_M + _PAVEMENT_M for link in links]
    paved = shapely.union_all(shapely.buffer(lines, half_width_m, quad_segs=1, join_style="mitre"))
    outlines: list[Outline] = []
    for face in polygons(shapely.polygonize(list(lines))):
        rng = keyed(seed, "block", round(face.centroid.x), round(face.centroid.y))
        kind = rng.random()
        for block in polygons(face.difference(paved).simplify(0.8)):
            if block.area > _SMALLEST_BLOCK_M2 and kind > _PARK_SHARE:
                terraced = kind > 1 - _TERRACE_SHARE and block.area < _LARGEST_TERRACE_M2
                build = _terrace if terraced else _offices
                outlines += build(block, rng)
    kept = tuple(outline for outline in outlines if outline.shape.area > _SMALLEST_BUILDING_M2)
    return Map(kept, METRES, roads=tuple(Road(link.line_m) for link in links))


def _terrace(block: Polygon, rng: np.random.Generator) -> Iterator[Outline]:
    """Houses wall to wall around a courtyard, with a few gaps."""
    ring = block.difference(_inset(block, rng.uniform(13, 18)))
    usual_m = rng.uniform(10, 18)
    for lot in _lots(block, 1100, rng):
        if rng.random() > _VACANT_SHARE:
            for house in polygons(_rounded_off(ring.intersection(lot))):
                yield Outline(house, round(usual_m + rng.uniform(-3, 5), 1))


def _offices(block: Polygon, rng: np.random.Generator) -> Iterator[Outline]:
    """Free-standing buildings, some with a corner cut out, and taller towards the centre."""
    usual_m = 12 + 8 * np.exp(-((block.centroid.distance(shapely.Point(0, 0)) / 450) ** 2))
    for lot in _lots(block, rng.uniform(2200, 5500), rng):
        kind = rng.random()
        if kind < _VACANT_SHARE:
            continue
        tower = kind > 1 - _TOWER_SHARE
        shape = _inset(lot, rng.uniform(6, 10) if tower else rng.uniform(1.5, 6))
        if not tower and rng.random() < 0.45:
            pieces = list(_lots(lot, lot.area / 3, rng))
            shape = shape.difference(_inset(pieces[rng.integers(len(pieces))], -0.1))
        height_m = rng.uniform(45, 85) if tower else usual_m * rng.lognormal(0, 0.35)
        for part in polygons(_rounded_off(shape)):
            yield Outline(part, round(max(float(height_m), 6.0), 1))


def _lots(block: Polygon, largest_m2: float, rng: np.random.Generator) -> Iterator[Polygon]:
    """Cut across the longer side, again and again."""
    if block.area <= largest_m2:
        yield block
        return
    corners = shapely.get_coordinates(shapely.oriented_envelope(block))[:3]
    across, along = sorted(np.diff(corners, axis=0), key=lambda side: float(side @ side))
    middle = (corners[0] + corners[2]) / 2 + rng.uniform(-0.13, 0.13) * along
    half = Polygon([middle + a * across + b * along for a, b in ((-1, 0), (1, 0), (1, 1), (-1, 1))])
    for part in (*polygons(block.intersection(half)), *polygons(block.difference(half))):
        yield from _lots(part, largest_m2, rng)


def _inset(shape: BaseGeometry, by_m: float) -> BaseGeometry:
    return shapely.buffer(shape, -by_m, join_style="mitre", mitre_limit=2)


def _rounded_off(shape: BaseGeometry) -> BaseGeometry:
    """Without the slivers that no one would build."""
    return shapely.simplify(_inset(_inset(shape, 3), -3), 0.3)
