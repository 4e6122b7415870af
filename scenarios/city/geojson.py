"""Buildings from GeoJSON."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from scenarios.city.buildings import Map, Outline, tagged_outline
from scenarios.city.frame import DEGREES, Coordinates, is_known
from scenarios.errors import InputError
from scenarios.formats import MAX_MB
from scenarios.unpacking import unpacked

MAX_BYTES = MAX_MB["GeoJSON"] << 20  # unpacked
# An export of everything in OpenStreetMap holds polygons that are not buildings.
_OTHER_AREAS = ("landuse", "leisure", "natural", "highway", "boundary", "waterway", "place")


def read_geojson(path: Path) -> Map:
    """Every polygon is a building, unless its properties say that it is something else."""
    document = _load(path)
    try:
        is_collection = document["type"] == "FeatureCollection"
        features = list(document["features"]) if is_collection else [document]
        crs = (document.get("crs") or {}).get("properties", {}).get("name")
    except KeyError, TypeError, AttributeError:
        raise InputError(f"{path}: this JSON is not a GeoJSON FeatureCollection.") from None
    if crs is not None and not is_known(str(crs)):
        raise InputError(f"{path}: PROJ does not know its crs, {str(crs)[:80]}.")
    found: list[tuple[Outline, dict[str, Any]]] = []
    broken = 0
    for number, feature in enumerate(features, 1):
        try:
            properties = feature.get("properties") or {}
            parts = _rings(feature.get("geometry", feature))
            shapes = [shapely.Polygon(rings[0], rings[1:]) for rings in parts if rings]
            if shapes:
                found.append((tagged_outline(shapely.MultiPolygon(shapes), properties), properties))
            broken += bool(parts) and not shapes
        except KeyError, TypeError, ValueError, AttributeError, IndexError:
            raise InputError(f"{path}, feature {number}: not a valid GeoJSON feature.") from None
    from_osm = any(properties.get("building") for _, properties in found)
    outlines = tuple(o for o, properties in found if not (from_osm and _is_other(properties)))
    if crs is None and outlines:
        _require_degrees(path, outlines)
    return Map(outlines, Coordinates(str(crs)) if crs else DEGREES, broken)


def _load(path: Path) -> Any:
    try:
        with unpacked(path) as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise InputError(f"{path}: over the limit of {MAX_BYTES >> 20} MB. Cut out the area.")
        return json.loads(data)
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: not valid JSON: {error.msg}.") from None
    except RecursionError:
        raise InputError(f"{path}: the JSON is nested too deeply.") from None
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: cannot be read: {error}.") from None


def _rings(geometry: Any) -> list[list[Any]]:
    """Each polygon's shell and holes, or no rings for one whose shell has no area."""
    kind = geometry["type"] if geometry else None
    if kind == "GeometryCollection":
        return [rings for member in geometry["geometries"] for rings in _rings(member)]
    if kind not in ("Polygon", "MultiPolygon"):
        return []
    parts = [geometry["coordinates"]] if kind == "Polygon" else geometry["coordinates"]
    return [
        [
            np.asarray_chkfinite([point[:2] for point in ring], dtype=np.float64)
            for ring in part
            if len(ring) >= 3 and len(part[0]) >= 3
        ]
        for part in parts
    ]


def _is_other(properties: dict[str, Any]) -> bool:
    if building := properties.get("building"):
        return bool(building == "no")
    return any(properties.get(key) for key in (*_OTHER_AREAS, "amenity"))


def _require_degrees(path: Path, outlines: tuple[Outline, ...]) -> None:
    x, y = np.abs(shapely.get_coordinates([outline.shape for outline in outlines])).max(axis=0)
    if x <= 90 < y <= 180:
        raise InputError(
            f"{path}: a latitude of {y:.4f} is impossible, so latitude and longitude are swapped. "
            "GeoJSON puts longitude first."
        )
    if x > 180 or y > 90:
        raise InputError(
            f"{path}: coordinates reach {x:.0f}, {y:.0f}, which are not degrees, and the file "
            "names no crs. Export it as WGS84 (EPSG:4326)."
        )
