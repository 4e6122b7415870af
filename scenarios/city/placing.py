"""Where a file's positions lie: which coordinates they are in, and the middle of them."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from scenarios.city.frame import DEGREES, METRES, Coordinates, Frame, Origin, Points
from scenarios.errors import InputError

_EARTH_RADIUS_KM = 6371.0
_SAME_CITY_KM = 30.0
_ELSEWHERE = "Are they of another city, in another frame, or is the centre wrong?"
_CANDIDATES = 300


def looks_like_degrees(xy: Points) -> bool:
    """No traffic and no map fits into two metres, and no city needs more than two degrees."""
    low, high = np.percentile(xy, [5, 95], axis=0)
    return bool((high - low).max() <= 2 and np.abs([low, high]).max() <= 180)


def origin_at(xy: Points, coordinates: Coordinates) -> Origin:
    """The origin at a file's position, to about 10 m, so that rounding rarely moves it."""
    if coordinates.crs is None:
        return Origin(None, (round(float(xy[0]), -1) + 0.0, round(float(xy[1]), -1) + 0.0))
    lon, lat = coordinates.to_lonlat(xy)
    if not (abs(lat) <= 85 and abs(lon) <= 180):
        raise InputError(f"x {xy[0]:g}, y {xy[1]:g} is no place on the globe in {coordinates.crs}.")
    return Origin(Frame(round(float(lat), 4), round(float(lon), 4)))


def moved(origin: Origin, by_m: Points) -> Origin:
    """The origin at a place in another origin's local frame."""
    if origin.frame is None:
        return origin_at(by_m + origin.center_m, METRES)
    return origin_at(origin.frame.to_lonlat(by_m), DEGREES)


def metre_readings(network: Coordinates, origin: Origin) -> dict[str, Coordinates]:
    """What an x and y in metres may be, the likeliest first."""
    if origin.frame is None:
        return {"the map's metres": METRES}
    zone = int((origin.frame.lon_deg + 180) // 6) % 60 + 1
    utm = Coordinates(f"EPSG:{(32600 if origin.frame.lat_deg >= 0 else 32700) + zone}")
    if network.crs is None:
        return {f"UTM zone {zone}": utm}
    return {
        "the network's metres": network,
        "the network's projection, without its offset": Coordinates(network.crs),
        f"UTM zone {zone}": utm,
    }


def best_reading(
    xy: Points, choices: Mapping[str, Coordinates], origin: Origin, reach_m: float
) -> str | None:
    """The choice that puts most positions within reach of the origin, if any puts one there."""
    near = {
        name: within(origin.to_local(xy, each), reach_m).sum() for name, each in choices.items()
    }
    best = max(near, key=near.__getitem__, default=None)
    return best if best and near[best] else None


def within(xy_m: Points, reach_m: float) -> NDArray[np.bool_]:
    """Which local positions lie within reach of the centre."""
    return np.asarray(np.hypot(xy_m[:, 0], xy_m[:, 1]) <= reach_m)


def why_apart(xy: Points, coordinates: Coordinates, origin: Origin) -> str:
    """How far positions are from the origin, and the likely cause."""
    middle = np.median(xy, axis=0)
    if origin.frame is None or coordinates.crs is None:
        km = float(np.linalg.norm(origin.to_local(middle, coordinates))) / 1000
        return f"they lie {km:,.1f} km away. {_ELSEWHERE}"
    lonlat, there = coordinates.to_lonlat(middle), (origin.frame.lon_deg, origin.frame.lat_deg)
    if not np.isfinite(lonlat).all():
        return "their x and y are no place on the globe."
    km = _great_circle_km(lonlat, np.array(there))
    if _great_circle_km(lonlat[::-1], np.array(there)) < min(_SAME_CITY_KM, km / 10):
        return "latitude and longitude are swapped, in one or the other."
    return f"they lie {km:,.1f} km away, near {lonlat[1]:.4f},{lonlat[0]:.4f}. {_ELSEWHERE}"


def busiest_place(xy_m: Points, radius_m: float) -> Points:
    """The centre of the disc that holds the most street, counting what is near its middle most."""
    # A queue is no more street than an empty lane is.
    cells_m = np.unique(np.round(xy_m / 10), axis=0) * 10

    def weights(centre_m: Points) -> NDArray[np.float64]:
        return np.asarray((1 - ((cells_m - centre_m) ** 2).sum(axis=1) / radius_m**2).clip(0))

    candidates_m = cells_m[:: max(1, len(cells_m) // _CANDIDATES)]
    centre_m: Points = max(candidates_m, key=lambda candidate_m: weights(candidate_m).sum())
    for _ in range(30):
        centre_m = cells_m[weights(centre_m) > 0].mean(axis=0)
    return centre_m


def _great_circle_km(a_deg: Points, b_deg: Points) -> float:
    (lon_a, lat_a), (lon_b, lat_b) = np.radians([a_deg, b_deg])
    cosine = np.sin(lat_a) * np.sin(lat_b) + np.cos(lat_a) * np.cos(lat_b) * np.cos(lon_a - lon_b)
    return float(_EARTH_RADIUS_KM * np.arccos(np.clip(cosine, -1, 1)))
