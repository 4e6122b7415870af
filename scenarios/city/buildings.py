"""Buildings as a map gives them, and as they stand in the local frame."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely import Polygon
from shapely.geometry.base import BaseGeometry

from scenarios.city.frame import Coordinates, Origin, Points
from scenarios.city.mesh import Mesh
from scenarios.settings import CitySettings

MAX_BUILDINGS = 300_000
MAX_HEIGHT_M = 1000.0
_MIN_AREA_M2 = 1.0
_NUMBER = r"(\d+(?:[.,]\d+)?)"
_METRES = re.compile(rf"{_NUMBER}\s*(?:m|met(?:er|re)s?)?")
_FEET = re.compile(rf"{_NUMBER}\s*(?:'|ft|feet)\s*(?:{_NUMBER}\s*(?:\"|''|in))?")
_HEIGHT_KEYS = ("height", "height_m", "building:height", "building_height", "render_height")
_LEVEL_KEYS = ("building:levels", "building_levels", "levels", "num_floors", "floors", "storeys")


@dataclass(frozen=True)
class Outline:
    """One building of a map, in the map's coordinates."""

    shape: BaseGeometry
    height_m: float | None = None
    levels: float | None = None
    solid: bool = True  # False for a canopy or what lies underground: rays and cars pass


@dataclass(frozen=True)
class Road:
    """A road's centre line in the map's coordinates, with what OpenStreetMap says of it."""

    line: Points
    nodes: tuple[int, ...] = ()  # [point]
    lights: frozenset[int] = frozenset()  # the nodes that are traffic lights
    tags: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Map:
    """What a map file holds."""

    outlines: tuple[Outline, ...]
    coordinates: Coordinates | None  # None where they are the road network's
    broken: int = 0  # buildings whose outline does not close
    roads: tuple[Road, ...] = ()
    meshes: tuple[Mesh, ...] = ()  # a 3-D scene's own surfaces, of which outlines are the roofs
    has_ground: bool = False  # among the meshes
    notes: tuple[str, ...] = ()

    def height_sources(self) -> tuple[int, int, int]:
        """How many heights come from a height, from levels, and from the default."""
        tagged = sum(outline.height_m is not None for outline in self.outlines)
        neither = sum(o.height_m is None and o.levels is None for o in self.outlines)
        return tagged, len(self.outlines) - tagged - neither, neither


@dataclass(frozen=True)
class Buildings:
    """Prisms on flat ground, in the local frame."""

    footprints: tuple[Polygon, ...]
    heights_m: NDArray[np.float64]  # [footprint]

    def roof_m(self, xy_m: NDArray[np.float64]) -> NDArray[np.float64]:
        """The highest roof over each point, and zero in the open."""
        point, footprint = shapely.STRtree(self.footprints).query(
            shapely.points(xy_m[:, :2]), "intersects"
        )
        roof_m = np.zeros(len(xy_m))
        np.maximum.at(roof_m, point, self.heights_m[footprint])
        return roof_m


def length_m(text: str) -> float | None:
    """A height as mappers write it: `12`, `12 m`, `12,5`, `40'`, `7'4"`; the first of a list."""
    text = text.split(";")[0].strip().lower()
    if match := _METRES.fullmatch(text):
        value = float(match[1].replace(",", "."))
    elif match := _FEET.fullmatch(text):
        feet, inches = (float((part or "0").replace(",", ".")) for part in match.groups())
        value = 0.3048 * feet + 0.0254 * inches
    else:
        return None
    return value if 0 < value <= MAX_HEIGHT_M else None


def tagged_outline(shape: BaseGeometry, properties: Mapping[str, object]) -> Outline:
    """A building with OpenStreetMap's tags, or properties named like them."""
    tags = {key.lower(): str(value) for key, value in properties.items() if value is not None}

    def first(keys: tuple[str, ...]) -> float | None:
        return next(filter(None, (length_m(tags[key]) for key in keys if key in tags)), None)

    height_m, levels = first(_HEIGHT_KEYS), first(_LEVEL_KEYS)
    below = tags.get("location") == "underground" or (
        tags.get("layer", "").startswith("-") and height_m is None and levels is None
    )
    canopy = tags.get("building") in ("roof", "carport", "bridge")
    return Outline(shape, height_m, levels, solid=not (below or canopy))


def polygons(shape: BaseGeometry) -> list[Polygon]:
    """The parts of any geometry that have a building's area."""
    parts = shapely.get_parts(shapely.get_parts(shape))
    return [part for part in parts if isinstance(part, Polygon) and part.area >= _MIN_AREA_M2]


def place(
    source: Map, coordinates: Coordinates, origin: Origin, reach_m: float, settings: CitySettings
) -> Buildings:
    """The solid buildings within reach of the centre, with crossed outlines mended."""
    outlines = [outline for outline in source.outlines if outline.solid]
    shapes = shapely.transform(
        np.array([outline.shape for outline in outlines], dtype=object),
        lambda xy: np.clip(origin.to_local(xy, coordinates), -1e8, 1e8),
    )
    footprints, heights_m = [], []
    for index in np.flatnonzero(shapely.dwithin(shapes, shapely.Point(0, 0), reach_m)):
        outline = outlines[index]
        from_levels_m = outline.levels and outline.levels * settings.level_height_m
        height_m = outline.height_m or from_levels_m or settings.default_height_m
        mended = shapely.make_valid(shapes[index], method="structure", keep_collapsed=False)
        for part in polygons(shapely.set_precision(mended, 0.001)):
            footprints.append(part)
            heights_m.append(min(height_m, MAX_HEIGHT_M))
    return Buildings(tuple(footprints), np.array(heights_m, dtype=np.float64).round(3))
