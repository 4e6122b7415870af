"""Any map, by its format."""

from pathlib import Path

from scenarios.city.buildings import MAX_BUILDINGS, Map
from scenarios.city.geojson import read_geojson
from scenarios.city.osm import read_osm
from scenarios.city.poly import read_poly
from scenarios.city.scene import read_scene, scene_files
from scenarios.errors import InputError
from scenarios.formats import Format, require_format

MAP_FORMATS: tuple[Format, ...] = ("OpenStreetMap", "GeoJSON", "SUMO polygons", "Sionna scene")
_READERS = dict(zip(MAP_FORMATS, (read_osm, read_geojson, read_poly, read_scene), strict=True))


def read_map(path: Path) -> Map:
    """What the file holds, which may be no building at all."""
    found = _READERS[require_format(path, "a map", *MAP_FORMATS)](path)
    if len(found.outlines) > MAX_BUILDINGS:
        raise InputError(
            f"{path}: over the limit of {MAX_BUILDINGS:,} buildings. Cut out the area."
        )
    return found


def map_files(path: Path) -> list[Path]:
    """Every file that `read_map` reads."""
    is_scene = require_format(path, "a map", *MAP_FORMATS) == "Sionna scene"
    return [path, *(scene_files(path) if is_scene else ())]


def describe_map(found: Map, default_height_m: float) -> list[str]:
    """What a user should know of how the map was read."""
    tagged, from_levels, neither = found.height_sources()
    notes = [
        f"The map has {len(found.outlines):,} buildings: {tagged:,} with a height, {from_levels:,} "
        f"with levels, and {neither:,} at the default of {default_height_m:g} m."
    ]
    if found.broken:
        notes.append(f"{found.broken:,} more are clipped or do not close, and are left out.")
    if open_air := sum(not outline.solid for outline in found.outlines):
        notes.append(f"{open_air:,} are canopies or lie underground, and block nothing.")
    return [" ".join(notes), *found.notes]
