"""A user's .sumocfg, run for its traffic alone.

SUMO never sees the user's own configuration, routes or additional files, only filtered copies. The
originals may name outputs, which would overwrite the user's files, and ports, which would wait.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from xml.sax.saxutils import quoteattr

from scenarios.errors import InputError
from scenarios.formats import format_of, require_format
from scenarios.traffic.fcd import seconds
from scenarios.traffic.programs import run_program
from scenarios.xmlstream import Tag, tags

MAX_DURATION_S = 3600
MAX_FILE_MB = 1000
_FILES = {
    "net-file": ("net-file", "net", "n"),
    "route-files": ("route-files", "routes", "r"),
    "additional-files": ("additional-files", "additional", "a"),
}
_BEHAVIOUR = re.compile(
    r"step-length|step-method\.ballistic|seed|scale|lateral-resolution|max-num-vehicles"
    r"|max-depart-delay|ignore-route-errors|ignore-junction-blocker|junction-taz|no-internal-links"
    r"|time-to-teleport(\.\w+)?|time-to-impatience|default\.[\w-]+|routing-algorithm|eager-insert"
    r"|lanechange\.(duration|overtake-right)|collision\.(action|stoptime|check-junctions)"
    r"|device\.rerouting\.(probability|period|pre-period|adaptation-\w+)|tls\.all-off"
    r"|carfollow\.model|random-depart-offset"
)
_TRAFFIC = re.compile(
    r"(vType|route)(Distribution)?|vehicle|flow|trip|interval|person(Flow)?|container(Flow)?|taz"
    r"|(bus|train|container)Stop|parkingArea|chargingStation|tlLogic|WAUT|wautJunction|rerouter"
    r"|variableSpeedSign|calibrator"
)
_NAMES_A_FILE = re.compile(r"(.*\.)?(file|output|dest)", re.IGNORECASE)


@dataclass(frozen=True)
class Configuration:
    """The parts of a .sumocfg that shape its traffic."""

    network: Path
    routes: tuple[Path, ...]
    additional: tuple[Path, ...]
    options: tuple[tuple[str, str], ...]

    def has_traffic(self) -> bool:
        """Whether any file defines a vehicle."""
        files = (*self.routes, *self.additional)
        return any(t.name in ("vehicle", "trip", "flow") for file in files for t in tags(file))

    def run(self, folder: Path, subject: object) -> Path:
        """Drive the routes, for an hour at most, and return the floating car data."""
        options = dict(self.options)
        for key, files in (("route-files", self.routes), ("additional-files", self.additional)):
            names = [f"{key}-{number}.xml" for number in range(len(files))]
            for file, name in zip(files, names, strict=True):
                with (folder / name).open("w", encoding="utf-8") as copy:
                    copy.writelines(_filtered(file))
            options |= {key: ",".join(names)} if names else {}
        options |= {
            "net-file": str(self.network.resolve()),
            "xml-validation.net": "never",
            "xml-validation.routes": "never",
            "fcd-output": "fcd.xml",
            "fcd-output.attributes": "x,y,lane",
            "device.fcd.period": "1",
            "precision": "4",
        }
        run_program("sumo", [f"--{key}={value}" for key, value in options.items()], folder, subject)
        return folder / "fcd.xml"


def read_configuration(path: Path) -> Configuration:
    """The files, which must exist, and the options that are safe to pass on."""
    given = {tag.name: tag for tag in tags(path) if {"value", "v"} & tag.attributes.keys()}
    network, routes, additional = (
        next((_files(given[name]) for name in names if name in given), ())
        for names in _FILES.values()
    )
    if len(network) != 1:
        raise InputError(f"{path}: this SUMO configuration does not name one net-file.")
    require_format(network[0], "a net-file", "SUMO network")
    options = {name: _value(tag) for name, tag in given.items() if _BEHAVIOUR.fullmatch(name)}
    begin_s = _time_s(given["begin"]) if "begin" in given else _first_departure_s(routes)
    end_s = _time_s(given["end"]) if "end" in given else -1
    end_s = min(end_s if end_s >= 0 else float("inf"), begin_s + MAX_DURATION_S)
    options |= {"begin": f"{begin_s:.3f}", "end": f"{end_s:.3f}"}
    return Configuration(network[0], routes, additional, tuple(sorted(options.items())))


def find_map(sumo: Path) -> Path | None:
    """The buildings that belong to a configuration or a network.

    The OSM Web Wizard's download comes first: it has the heights and courtyards that polygons lack.
    """
    stem = sumo.name.partition(".")[0]

    def beside(*names: str) -> list[Path]:
        files = (sumo.with_name(stem + name + packed) for name in names for packed in ("", ".gz"))
        return [file for file in files if file.is_file()]

    is_configuration = format_of(sumo) == "SUMO configuration"
    named = (
        file
        for file in (read_configuration(sumo).additional if is_configuration else ())
        if any(tag.attributes.get("type", "").startswith("building") for tag in tags(file))
    )
    return next(
        chain(beside("_bbox.osm.xml"), named, beside(".osm.xml", ".osm", ".poly.xml")), None
    )


def _value(tag: Tag) -> str:
    return tag.attributes.get("value") or tag.attributes.get("v", "")


def _time_s(tag: Tag) -> float:
    try:
        return seconds(_value(tag))
    except ValueError:
        raise tag.error("has no time in seconds or as hh:mm:ss") from None


def _first_departure_s(routes: tuple[Path, ...]) -> float:
    """Routes are sorted by time, and may start in the morning of a day."""

    def first_s(file: Path) -> Iterator[float]:
        for tag in tags(file):
            if tag.name in ("vehicle", "trip", "flow"):
                text = tag.attributes.get("depart") or tag.attributes.get("begin", "0")
                yield seconds(text) if re.fullmatch(r"(\d+:\d+:)?\d+(\.\d*)?", text) else 0.0
                return

    return float(int(min((time_s for file in routes for time_s in first_s(file)), default=0)))


def _files(tag: Tag) -> tuple[Path, ...]:
    names = (name.strip().replace("\\", "/") for name in _value(tag).split(","))
    files = tuple(tag.path.parent / name.replace("%20", " ") for name in names if name)
    for file in files:
        if not file.is_file():
            raise tag.error(f"names {file}, and there is no such file")
        if file.stat().st_size > MAX_FILE_MB << 20:
            raise tag.error(f"names {file}, which is over the limit of {MAX_FILE_MB} MB")
    return files


def _filtered(path: Path) -> Iterator[str]:
    """The elements that shape traffic, without anything that names a file."""
    opened: list[str] = []
    for tag in tags(path):
        if tag.name == "include":
            raise tag.error("is not followed. List that file in the configuration")
        while len(opened) > tag.depth:
            yield f"</{opened.pop()}>"
        wanted = tag.depth != 1 or _TRAFFIC.fullmatch(tag.name)
        names_a_file = _NAMES_A_FILE.fullmatch(tag.attributes.get("key", ""))
        if len(opened) == tag.depth and wanted and not names_a_file:
            kept = (
                f" {key}={quoteattr(value)}"
                for key, value in tag.attributes.items()
                if ":" not in key and not _NAMES_A_FILE.fullmatch(key)
            )
            yield f"\n<{tag.name}{''.join(kept)}>"
            opened.append(tag.name)
    yield "".join(f"</{name}>" for name in reversed(opened))
