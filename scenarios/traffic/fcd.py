"""SUMO's floating car data as XML, in blocks."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from scenarios.traffic.records import Records
from scenarios.xmlstream import Tag, tags

MAX_NAME = 200
_BLOCK = 20_000


def xml_blocks(path: Path) -> Iterator[Records]:
    """The vehicles' records, in the file's coordinates. Persons and containers are passed over."""
    vehicles: list[Tag] = []
    times_s: list[float] = []
    time_s = None
    for tag in tags(path):
        if tag.name == "vehicle":
            if time_s is None:
                raise tag.error("is outside a <timestep>, so this is not floating car data")
            vehicles.append(tag)
            times_s.append(time_s)
            if len(vehicles) == _BLOCK:
                yield _block(vehicles, times_s)
                vehicles, times_s = [], []
        elif tag.name == "timestep":
            try:
                time_s = seconds(tag.text("time"))
            except ValueError:
                raise tag.error("has no time in seconds or as hh:mm:ss") from None
        elif tag.depth == 0 and tag.name != "fcd-export":
            raise tag.error("is not the <fcd-export> that begins SUMO's floating car data")
    if vehicles:
        yield _block(vehicles, times_s)


def seconds(text: str) -> float:
    """A time as SUMO writes it: seconds, or [days:]hours:minutes:seconds."""
    parts = [float(part) for part in reversed(text.split(":"))]
    if len(parts) not in (1, 3, 4) or not np.isfinite(parts).all():
        raise ValueError(text)
    return sum(part * unit for part, unit in zip(parts, (1, 60, 3600, 86400), strict=False))


def _block(vehicles: list[Tag], times_s: list[float]) -> Records:
    def numbers(key: str) -> list[float]:
        return [tag.number(key) for tag in vehicles]

    def optional(key: str) -> list[float]:
        return [tag.number(key) if key in tag.attributes else np.nan for tag in vehicles]

    names = [tag.text("id") for tag in vehicles]
    lanes = [tag.attributes.get("lane") or tag.attributes.get("edge", "") for tag in vehicles]
    for tag, name in zip(vehicles, names, strict=True):
        if len(name) > MAX_NAME:
            raise tag.error(f"has an id over the limit of {MAX_NAME} characters")
    return Records(
        vehicle=np.array(names),
        time_s=np.array(times_s),
        xy=np.column_stack([numbers("x"), numbers("y")]),
        heading_deg=np.array(optional("angle")),
        speed_mps=np.array(optional("speed")),
        street=np.array([lane[:MAX_NAME] for lane in lanes]),
    )
