"""What kind of file a user has given, judged by what is in it."""

from pathlib import Path
from typing import Literal

from scenarios.errors import InputError
from scenarios.unpacking import unpacked
from scenarios.xmlstream import tags

Format = Literal[
    "OpenStreetMap",
    "GeoJSON",
    "SUMO polygons",
    "Sionna scene",
    "SUMO network",
    "SUMO configuration",
    "SUMO routes",
    "floating car data",
    "table",
    "ray study",
]

_ROOTS: dict[str, Format] = {
    "osm": "OpenStreetMap",
    "additional": "SUMO polygons",
    "shapes": "SUMO polygons",
    "polygons": "SUMO polygons",
    "scene": "Sionna scene",
    "net": "SUMO network",
    "configuration": "SUMO configuration",
    "sumoConfiguration": "SUMO configuration",
    "routes": "SUMO routes",
    "trips": "SUMO routes",
    "fcd-export": "floating car data",
}
MAX_MB: dict[Format, int] = {"GeoJSON": 200, "floating car data": 20_000, "table": 20_000}
_USUAL_MAX_MB = 1000
_STUDY_SUFFIXES = (".p2m", ".setup", ".txrx")


def format_of(path: Path) -> Format:
    """The format, from the file's first bytes. A file past that format's limit is refused."""
    found = _sniff(path)
    if path.stat().st_size > (limit_mb := MAX_MB.get(found, _USUAL_MAX_MB)) << 20:
        raise InputError(
            f"{path}: over the limit of {limit_mb:,} MB for this format ({found}). Cut out a "
            "smaller area or a shorter time."
        )
    return found


def _sniff(path: Path) -> Format:
    if not (path.is_file() or path.is_dir()):
        raise InputError(f"{path}: no such file.")
    if path.is_dir() or path.suffix.lower() in _STUDY_SUFFIXES:
        return "ray study"
    with unpacked(path) as file:
        head = file.read(4096)
    start = head.lstrip(b"\xef\xbb\xbf\xff\xfe\x00 \t\r\n")
    if not start:
        raise InputError(f"{path}: the file is empty.")
    if b"OSMHeader" in head[:32]:
        return "OpenStreetMap"
    if start.startswith(b"{"):
        return "GeoJSON"
    if head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"BZh9", b"\x1f\x8b")):
        raise InputError(
            f"{path}: this is an archive or a workbook. Unpack it, or save it as CSV. Only files "
            "whose names end in .gz are read packed."
        )
    if not start.startswith(b"<"):
        return "table"
    root = next(tags(path))
    if root.name not in _ROOTS:
        raise root.error("begins no map, network, configuration or trace that bbk-sim reads")
    return _ROOTS[root.name]


def require_format(path: Path, role: str, *formats: Format) -> Format:
    """The format, which must be one of those that can play this role."""
    found = format_of(path)
    if found not in formats:
        what = "a folder" if path.is_dir() else found
        raise InputError(f"{path}: {role} must be {' or '.join(formats)}, but this is: {what}.")
    return found
