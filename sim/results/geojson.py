"""Tracks as lines on the Earth, for a GIS."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pydantic_core
from numpy.typing import NDArray


@dataclass(frozen=True)
class Stretch:
    """Part of one vehicle's track, with no step and no estimate missing."""

    vehicle: str
    time_s: NDArray[np.float64]  # [point]
    points: NDArray[np.float64]  # [point, 2]


def time_step_s(tracks: pd.DataFrame) -> float:
    """The usual time between a vehicle's positions."""
    steps_s = tracks.sort_values("time_s").groupby("vehicle")["time_s"].diff().dropna()
    return float(steps_s.median()) if len(steps_s) else 1.0


def stretches(tracks: pd.DataFrame, columns: list[str]) -> Iterator[Stretch]:
    """The lines through two columns. A vehicle that leaves and returns is not joined up."""
    known = tracks.dropna(subset=columns).sort_values(["vehicle", "time_s"])
    vehicle, time_s = known["vehicle"].to_numpy(), known["time_s"].to_numpy(float)
    points = known[columns].to_numpy(float)
    breaks = (vehicle[1:] != vehicle[:-1]) | (np.diff(time_s) > 1.5 * time_step_s(tracks))
    for rows in np.split(np.arange(len(known)), np.flatnonzero(breaks) + 1):
        if len(rows):
            yield Stretch(str(vehicle[rows[0]]), time_s[rows], points[rows])


def geojson_bytes(tracks: pd.DataFrame) -> bytes:
    """A feature for each stretch of each true and each estimated track."""
    kinds = {"true": ["lon", "lat"], "estimated": ["est_lon", "est_lat"]}
    features = [
        {
            "type": "Feature",
            "properties": {"vehicle": each.vehicle, "track": kind, "time_s": each.time_s.tolist()},
            "geometry": _geometry(each.points.round(8)),  # a millimetre
        }
        for kind, columns in kinds.items()
        for each in stretches(tracks, columns)
    ]
    return pydantic_core.to_json({"type": "FeatureCollection", "features": features})


def _geometry(lonlat: NDArray[np.float64]) -> dict[str, object]:
    if len(lonlat) == 1:
        return {"type": "Point", "coordinates": lonlat[0].tolist()}
    return {"type": "LineString", "coordinates": lonlat.tolist()}
