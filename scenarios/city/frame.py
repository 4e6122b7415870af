"""The local frame, and the ways in which files give positions."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from scenarios.xmlstream import Tag, tags

if TYPE_CHECKING:
    from pyproj import Transformer

Points = NDArray[np.float64]  # [..., x y]
WGS84 = "EPSG:4326"


@cache
def _transformer(source: str, target: str) -> Transformer:
    from pyproj import Transformer  # The built-in scenario has no geography, and starts faster.

    return Transformer.from_crs(source, target, always_xy=True)


def _transform(xy: Points, source: str, target: str) -> Points:
    flat = np.asarray(xy, dtype=np.float64)[..., :2].reshape(-1, 2)
    # One more row keeps pyproj from taking a single point for a scalar.
    x, y = np.vstack([flat, np.full((2, 2), np.nan)]).T
    moved = np.column_stack(_transformer(source, target).transform(x, y))[:-2]
    return moved.reshape(*np.shape(xy)[:-1], 2)


def is_known(crs: str) -> bool:
    """Whether PROJ can turn this reference system into degrees."""
    from pyproj.exceptions import ProjError

    try:
        _transformer(crs, WGS84)
    except ProjError:
        return False
    return True


@dataclass(frozen=True)
class Frame:
    """Metres east and true north of a point on the WGS84 ellipsoid."""

    lat_deg: float
    lon_deg: float

    @property
    def crs(self) -> str:
        """The frame as PROJ writes it. Its scale is right to 1 mm within 5 km."""
        return f"+proj=tmerc +lat_0={self.lat_deg} +lon_0={self.lon_deg} +datum=WGS84 +units=m"

    def to_lonlat(self, xy_m: Points) -> Points:
        """[..., east north] to [..., longitude latitude]. An unknown position stays NaN."""
        lonlat = _transform(xy_m, self.crs, WGS84)
        return np.where(np.isfinite(lonlat), lonlat, np.nan)


@dataclass(frozen=True)
class Coordinates:
    """What a file's x and y mean: a reference system's own, plus an offset."""

    crs: str | None = None  # None for metres without geography
    offset: tuple[float, float] = (0.0, 0.0)

    def to_lonlat(self, xy: Points) -> Points:
        """Degrees, for coordinates that have geography."""
        assert self.crs is not None
        return _transform(xy - self.offset, self.crs, WGS84)


METRES = Coordinates()
DEGREES = Coordinates(WGS84)


def sumo_location(tag: Tag) -> Coordinates:
    """The coordinates that a SUMO <location> declares."""
    projection = tag.attributes.get("projParameter", "!")
    if projection in ("!", "-", ""):
        return METRES
    if not is_known(projection):
        raise tag.error(f'has projParameter="{projection[:80]}", which PROJ does not know')
    offset = tag.points("netOffset")
    if len(offset) != 1:
        raise tag.error("has a netOffset that is not one x,y point")
    return Coordinates(projection, (float(offset[0, 0]), float(offset[0, 1])))


def read_location(path: Path) -> Coordinates:
    """The coordinates that a SUMO network or poly file declares, before its first shape."""
    first = next((tag for tag in tags(path) if tag.name in ("location", "edge", "poly")), None)
    return sumo_location(first) if first and first.name == "location" else METRES


@dataclass(frozen=True)
class Origin:
    """The scenario's centre, on the globe and in the files that have no geography."""

    frame: Frame | None = None
    center_m: tuple[float, float] = (0.0, 0.0)

    @property
    def coordinates(self) -> Coordinates:
        """Those of a file that counts metres east and north from the centre."""
        east_m, north_m = self.center_m
        return Coordinates(self.frame.crs) if self.frame else Coordinates(None, (-east_m, -north_m))

    def to_local(self, xy: Points, coordinates: Coordinates) -> Points:
        """A file's positions in the local frame."""
        if self.frame is None or coordinates.crs is None:
            return xy - coordinates.offset - self.center_m
        return _transform(xy - coordinates.offset, coordinates.crs, self.frame.crs)
