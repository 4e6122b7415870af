"""A user's trace, XML or CSV, read as a stream: what it holds, and its part in the area."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from scenarios.city.frame import Coordinates, Origin, Points
from scenarios.city.placing import within
from scenarios.city.site_table import LATITUDE, LONGITUDE
from scenarios.errors import InputError
from scenarios.formats import Format, require_format
from scenarios.radio.keys import name_key
from scenarios.tables import DEGREE_UNITS, METRE_UNITS, Table, table_blocks
from scenarios.traffic.fcd import MAX_NAME, seconds, xml_blocks
from scenarios.traffic.records import Records, concatenate

TRACE_FORMATS: tuple[Format, ...] = ("floating car data", "table")
MAX_VEHICLES = 1_000_000
MAX_DRIVE_S = 3600
TIME = ("time", "timestep time", "t", "timestep", "timestamp", "seconds", "datetime", "step")
VEHICLE = (
    "vehicle id",
    "vehicle",
    "id",
    "veh id",
    "veh",
    "vid",
    "car id",
    "car",
    "track id",
    "name",
)
_ON_FOOT = ("person", "pedestrian", "container", "default_pedtype", "default_containertype")
_SAMPLE = 20_000


@dataclass(frozen=True)
class Scan:
    """What one pass over a trace finds."""

    vehicles: int
    records: int
    duration_s: float
    xy: Points  # an even sample of the records


def trace_blocks(path: Path) -> Iterator[Records]:
    """The vehicles' records, in the file's coordinates."""
    kind = require_format(path, "a trace", *TRACE_FORMATS)
    return (
        filter(len, map(_csv_records, table_blocks(path))) if kind == "table" else xml_blocks(path)
    )


def scan(blocks: Iterable[Records], subject: object) -> Scan:
    """Count and sample, in bounded memory."""
    vehicles: set[str] = set()
    sample, stride, records = np.empty((0, 2)), 1, 0
    first_s, last_s = np.inf, -np.inf
    for block in blocks:
        vehicles.update(block.vehicle.tolist())
        if len(vehicles) > MAX_VEHICLES:
            raise InputError(f"{subject}: over the limit of {MAX_VEHICLES:,} vehicles.")
        sample = np.vstack([sample, block.xy[-records % stride :: stride]])
        records += len(block)
        while len(sample) > _SAMPLE:
            sample, stride = sample[::2], 2 * stride
        first_s, last_s = min(first_s, block.time_s.min()), max(last_s, block.time_s.max())
    return Scan(len(vehicles), records, float(max(last_s - first_s, 0)), sample)


def gather(
    blocks: Iterable[Records], coordinates: Coordinates, origin: Origin, radius_m: float, room: int
) -> Records:
    """Whole vehicles' records inside the area, at most one a second, in the local frame.

    Past `room` records, vehicles drop out in an order that depends on their names alone, so the
    result does not depend on the order of the file's rows.
    """
    parts: list[Records] = []
    last_rank = np.iinfo(np.uint64).max
    for block in blocks:
        block = block.take(_ranks(block.vehicle) <= last_rank)
        block = replace(block, xy=np.round(origin.to_local(block.xy, coordinates), 4))
        parts.append(block.take(within(block.xy, radius_m)))
        if sum(map(len, parts)) > 2 * room:
            kept, last_rank = _within_room(concatenate(parts), room, last_rank)
            parts = [kept]
    return _with_motion(_within_room(concatenate(parts), room, last_rank)[0])


def _ranks(vehicle: NDArray[np.str_]) -> NDArray[np.uint64]:
    names = vehicle.tolist()
    rank = {name: name_key("trace", name)[0] for name in set(names)}
    return np.array([rank[name] for name in names], np.uint64)


def _within_room(records: Records, room: int, last_rank: int) -> tuple[Records, int]:
    """The records that fit, and the last rank of a vehicle that may still come in."""
    rank = _ranks(records.vehicle)
    order = np.lexsort((records.time_s, rank))
    rank, second = rank[order], np.floor(records.time_s[order] + 1e-6)
    fresh = np.r_[True, (rank[1:] != rank[:-1]) | (second[1:] != second[:-1])][: len(order)]
    order, rank = order[fresh], rank[fresh]
    early = np.arange(len(rank)) - np.searchsorted(rank, rank) < MAX_DRIVE_S
    order, rank = order[early], rank[early]
    if len(rank) > room:
        last_rank = int(rank[room]) - 1
    return records.take(order[rank <= last_rank]), last_rank


def _with_motion(records: Records) -> Records:
    """Headings and speeds from positions alone, so that a drive reads the same in any format."""
    heading_deg, speed_mps = np.zeros((2, len(records)))
    for rows in records.by_vehicle():
        xy_m = records.xy[rows]
        steps_m = np.linalg.norm(np.diff(xy_m, axis=0), axis=1)
        along_m = np.r_[0, np.cumsum(steps_m)]
        # A chord of some metres: a slow vehicle's last step is mostly rounding.
        chord_m = [
            np.interp(along_m + 3, along_m, x) - np.interp(along_m - 3, along_m, x) for x in xy_m.T
        ]
        heading_deg[rows] = np.degrees(np.arctan2(chord_m[0], chord_m[1]))
        step_mps = steps_m / np.diff(records.time_s[rows])
        speed_mps[rows] = np.r_[step_mps[:1], step_mps] if len(rows) > 1 else 0
    return replace(records, heading_deg=np.round(heading_deg, 2), speed_mps=np.round(speed_mps, 3))


def _csv_records(table: Table) -> Records:
    """xml2csv gives persons and empty steps rows too, with the vehicle's cells empty."""
    time, vehicle = table.require(*TIME), table.require(*VEHICLE)
    x = table.require("x", "vehicle x", "pos x", "easting", *LONGITUDE)
    y = table.require("y", "vehicle y", "pos y", "northing", *LATITUDE)
    lane = table.find("lane", "vehicle lane", "lane id", "edge", "vehicle edge", "street")
    names = table.text(vehicle)
    units = METRE_UNITS | {unit: 1.0 for unit, scale in DEGREE_UNITS.items() if scale == 1}
    if table.ends_short and table.text(time)[-1] and names[-1]:
        raise table.error(-1, time, "begins a row that lacks cells, so the file is cut off")
    xy = np.column_stack([table.optional_numbers(n) * table.scale(n, units) for n in (x, y)])
    missing = np.column_stack([np.array(names, np.str_) == "", np.isnan(xy)])
    if (partial := np.argwhere(missing & ~missing.all(axis=1, keepdims=True))).size:
        row, which = partial[0]
        raise table.error(row, (vehicle, x, y)[which], "leaves the record incomplete")
    if len(longest := max(names, key=len, default="")) > MAX_NAME:
        raise table.error(names.index(longest), vehicle, f"is over {MAX_NAME} characters long")
    lanes = [""] * len(table) if lane is None else [text[:MAX_NAME] for text in table.text(lane)]
    unknown = np.full(len(table), np.nan)
    records = Records(
        np.array(names, np.str_),
        _times_s(table, time),
        xy,
        unknown,
        unknown,
        np.array(lanes, np.str_),
    )
    kind = table.find("kind", "type", "vehicle type")
    walks = kind is not None and np.isin([text.lower() for text in table.text(kind)], _ON_FOOT)
    return records.take(~(missing[:, 0] | walks))


def _times_s(table: Table, column: int) -> NDArray[np.float64]:
    """Seconds, hh:mm:ss, or ISO 8601."""
    if not any(":" in cell for cell in table.columns[column][:1]):
        return table.numbers(column) * table.scale(column, {"s": 1, "sec": 1, "ms": 1e-3})
    time_s = np.empty(len(table))
    for row, text in enumerate(table.text(column)):
        try:
            if "-" in text:
                moment = datetime.fromisoformat(text)
                time_s[row] = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
            else:
                time_s[row] = seconds(text.replace(",", "."))
        except ValueError:
            raise table.error(row, column, "is not seconds, hh:mm:ss or an ISO 8601 time") from None
    return time_s
