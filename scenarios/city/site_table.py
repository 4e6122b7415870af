"""Real sites from a CSV: a row for each sector, or for each site with the default sectors."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from scenarios.city.frame import DEGREES, METRES, Coordinates, Origin, Points
from scenarios.city.placing import looks_like_degrees, metre_readings
from scenarios.city.sites import Sites
from scenarios.errors import InputError
from scenarios.numerals import parse_number
from scenarios.settings import MAX_RADIUS_M, MAX_SITES, SiteSettings
from scenarios.tables import DEGREE_UNITS, METRE_UNITS, Table, read_table

MAX_MB = 20
MAX_NAME = 200
FROM_CENTRE = "metres from the centre"
LATITUDE = ("latitude", "lat", "site latitude")
LONGITUDE = ("longitude", "lon", "lng", "long", "site longitude")
_NAME = ("name", "site name", "site", "site id", "id", "cell name", "cell", "cell id", "label")
_HEIGHT = ("height", "antenna height", "height above ground", "height agl", "mast height", "z", "h")
_BEARING = (
    "bearing",
    "compass bearing",
    "azimuth",
    "antenna azimuth",
    "az",
    "direction",
    "heading",
)
_TILT = ("tilt", "downtilt", "total tilt", "antenna tilt")
_TILT_PARTS = (("mechanical tilt", "mtilt", "mech tilt"), ("electrical tilt", "etilt", "elec tilt"))


@dataclass(frozen=True)
class SiteTable:
    """Sites whose x and y are still the file's."""

    path: Path
    sites: Sites
    axes: Literal["degrees", "x and y", "east and north"]
    notes: tuple[str, ...]

    def reading(
        self, network: Coordinates, origin: Origin, landmarks_m: Callable[[], Points]
    ) -> tuple[str, Coordinates]:
        """What the table's positions mean, in words and as coordinates.

        An x and y are SUMO's or UTM if that puts the sites on the map, of which `landmarks_m` gives
        local points. Otherwise small ones count from the centre.
        """
        xy, from_centre = self.sites.position_m[:, :2], (FROM_CENTRE, origin.coordinates)
        if self.axes == "east and north":
            return from_centre
        if origin.frame is None:
            if self.axes == "degrees":
                raise InputError(
                    f"{self.path}: it gives latitudes and longitudes, but the map and the roads "
                    "have no geography. Give x and y."
                )
            return "the map's metres", METRES
        # One site at x = 0, y = 0 is small enough to pass for degrees.
        if self.axes == "degrees" or (looks_like_degrees(xy) and (xy % 1).any()):
            return "degrees", DEGREES
        low_m, high_m = np.quantile(landmarks_m(), [0, 1], axis=0)

        def on_map(reading: tuple[str, Coordinates]) -> int:
            xy_m = origin.to_local(xy, reading[1])
            return int(((low_m <= xy_m) & (xy_m <= high_m)).all(axis=1).sum())

        best = max(metre_readings(network, origin).items(), key=on_map)
        small = np.abs(xy).max() <= 2 * MAX_RADIUS_M
        return from_centre if small and 2 * on_map(best) < len(xy) else best


def read_sites(path: Path, settings: SiteSettings) -> SiteTable:
    """Rows at the same place and height are the sectors of one site."""
    if path.stat().st_size > MAX_MB << 20:
        raise InputError(f"{path}: a table of sites is over the limit of {MAX_MB} MB.")
    table = read_table(path)
    if not len(table):
        raise InputError(f"{path}: the table has a header, but no sites.")
    axes, xy, used = _places(table)
    name, height, bearing = (table.find(*aliases) for aliases in (_NAME, _HEIGHT, _BEARING))
    tilts = [table.find(*_TILT)]
    tilts = [table.find(*aliases) for aliases in _TILT_PARTS] if tilts == [None] else tilts
    height_m = _bounded(table, height, METRE_UNITS, 0.1, 1000)
    parts_deg = np.array([_bounded(table, column, DEGREE_UNITS, -90, 90) for column in tilts])
    tilt_deg = np.where(np.isnan(parts_deg).all(axis=0), np.nan, np.nansum(parts_deg, axis=0))
    bearings_deg = [_bearings(table, row, bearing) for row in range(len(table))]
    defaults = {
        f"a height of {settings.height_m:g} m": int(np.isnan(height_m).sum()),
        f"{len(settings.bearings_deg)} sectors": bearings_deg.count(()),
        f"a tilt of {settings.tilt_deg:g} degrees": int(np.isnan(tilt_deg).sum()),
    }
    taken = ", ".join(f"{what} ({n} of {len(table)} rows)" for what, n in defaults.items() if n)
    notes = [f"{path.name}: defaults fill in for what it lacks: {taken}."] if taken else []
    used += [name, height, bearing, *tilts]
    if unused := [text[:40] for n, text in enumerate(table.names) if text and n not in used]:
        notes.append(f"{path.name}: these columns are not used: {', '.join(unused[:20])}.")
    sites = _group(
        table.text(name) if name is not None else [""] * len(table),
        np.column_stack([xy, np.round(np.nan_to_num(height_m, nan=settings.height_m), 3)]),
        [each or settings.bearings_deg for each in bearings_deg],
        np.nan_to_num(tilt_deg, nan=settings.tilt_deg),
    )
    return SiteTable(path, sites, axes, tuple(notes))


def place_sites(sites: Sites, coordinates: Coordinates, origin: Origin) -> Sites:
    """The sites in the local frame."""
    xy_m = np.clip(origin.to_local(sites.position_m[:, :2], coordinates), -1e8, 1e8)
    position_m = np.column_stack([xy_m, sites.position_m[:, 2]]).round(3) + 0.0
    return replace(sites, position_m=position_m)


def nearest_sites(sites: Sites, count: int | None, subject: object) -> NDArray[np.int64]:
    """Which sites to keep, in their own order."""
    order = np.argsort(np.linalg.norm(sites.position_m[:, :2], axis=1), kind="stable")[:count]
    if len(order) > MAX_SITES:
        raise InputError(
            f"{subject}: {len(order):,} sites are over the limit of {MAX_SITES}. Set sites.nearest."
        )
    return np.sort(order)


def _places(
    table: Table,
) -> tuple[Literal["degrees", "x and y", "east and north"], NDArray[np.float64], list[int | None]]:
    if table.find(*LATITUDE) is not None or table.find(*LONGITUDE) is not None:
        lon, lat = table.require(*LONGITUDE), table.require(*LATITUDE)
        xy = np.column_stack([table.numbers(lon), table.numbers(lat)])
        if (beyond := np.argwhere(np.abs(xy) > (180, 90))).size:
            row, axis = beyond[0]
            cause = "is off the globe. Are latitude and longitude swapped, or is a mark missing"
            raise table.error(row, (lon, lat)[axis], cause)
        return "degrees", xy, [lon, lat]
    local = table.find("east") is not None
    if not local and table.find("x", "easting") is None:
        table.require("latitude and longitude, or x and y")
    x, y = table.require("east", "x", "easting"), table.require("y", "north", "northing")
    xy = np.column_stack([table.numbers(n) * table.scale(n, METRE_UNITS) for n in (x, y)])
    return "east and north" if local else "x and y", xy, [x, y]


def _bounded(
    table: Table, column: int | None, units: dict[str, float], low: float, high: float
) -> NDArray[np.float64]:
    """A column that may be missing, or have empty cells: NaN there."""
    if column is None:
        return np.full(len(table), np.nan)
    values = table.optional_numbers(column) * table.scale(column, units)
    if (outside := np.flatnonzero((values < low) | (values > high))).size:
        raise table.error(outside[0], column, f"is not between {low:g} and {high:g}")
    return values


def _bearings(table: Table, row: int, column: int | None) -> tuple[float, ...]:
    """None, one, or several as in `0/120/240`."""
    if column is None:
        return ()
    parts = filter(str.strip, re.split(r"[/;]", table.columns[column][row].replace("°", "")))
    try:
        values = [parse_number(p, table.mark) * table.scale(column, DEGREE_UNITS) for p in parts]
    except InputError:
        raise
    except ValueError as error:
        raise table.error(row, column, str(error)) from None
    if any(abs(value) > 360 for value in values):
        raise table.error(row, column, "is not between -360 and 360")
    return tuple(values)


def _group(
    names: list[str],
    position_m: NDArray[np.float64],
    bearings_deg: list[tuple[float, ...]],
    tilt_deg: NDArray[np.float64],
) -> Sites:
    masts: dict[tuple[float, ...], list[int]] = {}
    for row, place in enumerate(position_m.tolist()):
        masts.setdefault(tuple(place), []).append(row)
    # A name keys its site's random draws, so no two are alike.
    unique: dict[str, None] = {}
    stations: dict[tuple[int, float, float], None] = {}
    for site, rows in enumerate(masts.values()):
        name = "".join(filter(str.isprintable, " ".join(names[rows[0]].split())))[:MAX_NAME]
        name = name or f"site {site}"
        while name in unique:
            name = f"{name} ({site})"
        unique[name] = None
        for row in rows:
            stations |= {(site, each % 360, tilt_deg[row]): None for each in bearings_deg[row]}
    station_site, bearing_deg, station_tilt_deg = np.array(list(stations)).T.copy()
    return Sites(
        tuple(unique),
        np.array(list(masts)),
        station_site.astype(np.int64),
        bearing_deg,
        station_tilt_deg,
    )
