"""SUMO's floating car data as XML, in blocks."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from scenarios.traffic.records import Records
from scenarios.xmlstream import Tag, tags

MAX_NAME = 200
_BLOCK = 4000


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
    given = [tag.attributes for tag in vehicles]

    def numbers(key: str) -> NDArray[np.float64]:
        try:
            return np.asarray_chkfinite([each[key] for each in given], dtype=np.float64)
        except KeyError, ValueError:
            return np.array([tag.number(key) for tag in vehicles])  # which names the tag at fault

    def optional(key: str) -> NDArray[np.float64]:
        return numbers(key) if all(key in each for each in given) else np.full(len(given), np.nan)

    names = [each.get("id", "") for each in given]
    if not all(names):
        raise vehicles[names.index("")].error("has no id")
    if len(longest := max(names, key=len)) > MAX_NAME:
        raise vehicles[names.index(longest)].error(f"has an id over {MAX_NAME} characters long")
    lanes = [(each.get("lane") or each.get("edge", ""))[:MAX_NAME] for each in given]
    return Records(
        vehicle=np.array(names),
        time_s=np.array(times_s),
        xy=np.column_stack([numbers("x"), numbers("y")]),
        heading_deg=optional("angle"),
        speed_mps=optional("speed"),
        street=np.array(lanes),
    )
