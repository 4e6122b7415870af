"""Buildings and roads from OpenStreetMap: XML, gzipped XML or PBF, in any order of ids.

osmium parses, and shapely closes the outlines: osmium's own area builder refuses unsorted files.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import osmium
import shapely
from osmium.filter import KeyFilter
from osmium.osm import NODE, RELATION, WAY

from scenarios.city.buildings import MAX_BUILDINGS, Map, Outline, Road, tagged_outline
from scenarios.city.frame import DEGREES
from scenarios.errors import InputError
from scenarios.xmlstream import tags

MAX_MB = {"pbf": 50, "osm.gz": 100, "osm": 1000}  # each about the same city
MAX_SPAN_DEG = 2.0
_CLASSES = ("motorway", "trunk", "primary", "secondary", "tertiary")
_DRIVEN = {"residential", "unclassified", "living_street", *_CLASSES}
_DRIVEN |= {f"{name}_link" for name in _CLASSES}

Place = tuple[float, float]


@dataclass(frozen=True)
class _Way:
    tags: dict[str, str]
    nodes: list[int]
    places: list[Place]  # of each node, where the way states them, as Overpass's `out geom` does


def read_osm(path: Path) -> Map:
    """Buildings are ways and multipolygons with a `building` tag. Roads are those for cars."""
    source = _open(path)
    try:
        relations = [
            (dict(relation.tags), [member.ref for member in relation.members if member.type == "w"])
            for relation in _objects(source, RELATION, "building")
            if relation.tags.get("type") == "multipolygon" and _is_building(relation.tags)
        ]
        ways = _ways(source, {way for _, members in relations for way in members}, path)
        places = _places(source, {node for way in ways.values() for node in way.nodes})
        for way in ways.values():
            places.update(zip(way.nodes, way.places, strict=False))
        lights = {
            node.id
            for node in _objects(source, NODE, "highway")
            if node.tags["highway"] == "traffic_signals"
        }
    except (RuntimeError, ValueError, osmium.InvalidLocationError) as error:
        raise InputError(f"{path}: cut off, or not valid OpenStreetMap data: {error}") from None
    drawn: list[tuple[dict[str, str], list[_Way | None]]]
    drawn = [(way.tags, [way]) for way in ways.values() if _is_building(way.tags)]
    drawn += [(labels, [ways.get(way) for way in members]) for labels, members in relations]
    outlines = tuple(filter(None, (_outline(labels, parts, places) for labels, parts in drawn)))
    _require_one_city(outlines, path)
    driven = [way for way in ways.values() if way.tags.get("highway") in _DRIVEN]
    surface = [way for way in driven if way.tags.get("tunnel") != "yes"]
    notes = [f"{len(driven) - len(surface):,} stretches of road in tunnels are left out."]
    return Map(
        outlines,
        DEGREES,
        broken=len(drawn) - len(outlines),
        roads=tuple(road for way in surface for road in _roads(way, places, lights)),
        notes=tuple(notes) if len(surface) < len(driven) else (),
    )


def _open(path: Path) -> Any:
    with path.open("rb") as file:
        kind = "pbf" if b"OSMHeader" in file.read(32) else "osm"
    kind = "osm.gz" if path.suffix.lower() == ".gz" else kind
    if path.stat().st_size > MAX_MB[kind] << 20:
        raise InputError(
            f"{path}: over the limit of {MAX_MB[kind]} MB for this format. Cut out the area, as "
            "with: osmium extract --bbox WEST,SOUTH,EAST,NORTH"
        )
    if kind != "pbf":
        next(tags(path))  # refuses entities, which are declared before the first tag
    return osmium.io.File(str(path.absolute()), kind)


def _objects(source: Any, kind: Any, key: str) -> Iterator[Any]:
    return iter(osmium.FileProcessor(source, kind).with_filter(KeyFilter(key)))


def _is_building(labels: Any) -> bool:
    return bool(labels.get("building", "no") != "no")


def _ways(source: Any, members: set[int], path: Path) -> dict[int, _Way]:
    """Buildings, roads and the members of relations, in order of id."""
    ways = {}
    way: Any
    for way in osmium.FileProcessor(source, WAY):
        if way.id in members or _is_building(way.tags) or way.tags.get("highway") in _DRIVEN:
            nodes = list(way.nodes)
            stated = nodes if nodes and nodes[0].location.valid() else []
            places = [(node.lon, node.lat) for node in stated]
            ways[way.id] = _Way(dict(way.tags), [node.ref for node in nodes], places)
            if len(ways) > 2 * MAX_BUILDINGS:
                raise InputError(
                    f"{path}: over the limit of {2 * MAX_BUILDINGS:,} buildings and roads. Cut out "
                    "the area."
                )
    return dict(sorted(ways.items()))


def _places(source: Any, wanted: set[int]) -> dict[int, Place]:
    """Longitude and latitude of the wanted nodes that the file holds."""
    places = {}
    node: Any
    for node in osmium.FileProcessor(source, NODE):
        if (number := node.id) in wanted and (location := node.location).valid():
            places[number] = location.lon, location.lat
    return places


def _outline(
    labels: dict[str, str], ways: list[_Way | None], places: dict[int, Place]
) -> Outline | None:
    """The area inside an odd number of the rings that the ways make."""
    whole = [w.nodes for w in ways if w and len(w.nodes) > 1 and all(n in places for n in w.nodes)]
    if len(whole) < len(ways):  # An extract has clipped it.
        return None
    lines = [[places[node] for node in nodes] for nodes in whole]
    if len(lines) == 1 and len(lines[0]) > 3 and lines[0][0] == lines[0][-1]:
        return tagged_outline(shapely.Polygon(np.array(lines[0])), labels)
    area = shapely.build_area(shapely.union_all([shapely.LineString(line) for line in lines]))
    return None if area.is_empty else tagged_outline(area, labels)


def _roads(way: _Way, places: dict[int, Place], lights: set[int]) -> Iterator[Road]:
    """The parts of a way that an extract has kept."""
    for present, run in groupby(way.nodes, places.__contains__):
        nodes = tuple(run)
        if present and len(nodes) > 1:
            line = np.array([places[node] for node in nodes])
            yield Road(line, nodes, frozenset(lights.intersection(nodes)), way.tags)


def _require_one_city(outlines: tuple[Outline, ...], path: Path) -> None:
    if outlines:
        west, south, east, north = shapely.total_bounds([outline.shape for outline in outlines])
        if (span_deg := max(east - west, north - south)) > MAX_SPAN_DEG:
            raise InputError(
                f"{path}: its buildings span {span_deg:.1f} degrees, over the limit of "
                f"{MAX_SPAN_DEG:g}. Cut out the area."
            )
