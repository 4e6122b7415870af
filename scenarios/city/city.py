"""A map in the local frame, ready to trace and to draw, and as arrays to store."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from scenarios.city.buildings import Buildings, Map, place
from scenarios.city.extrude import city_meshes, ground
from scenarios.city.frame import Coordinates, Origin, Points
from scenarios.city.mesh import Mesh
from scenarios.settings import CitySettings

Arrays = Mapping[str, NDArray[Any]]


@dataclass(frozen=True)
class City:
    """What stands within reach of the centre."""

    buildings: Buildings
    meshes: tuple[Mesh, ...]
    notes: tuple[str, ...] = ()

    def to_arrays(self) -> Arrays:
        """For the cache. Stored meshes keep their bits whichever geometry library is installed."""
        shapes = shapely.to_wkb(np.array(self.buildings.footprints, dtype=object), hex=True)
        return {
            "footprints": np.frombuffer(" ".join(shapes).encode(), np.uint8),
            "heights_m": self.buildings.heights_m,
            "notes": np.array(self.notes, np.str_),
            "materials": np.array([mesh.material for mesh in self.meshes]),
            **{f"vertices_{n}": mesh.vertices_m for n, mesh in enumerate(self.meshes)},
            **{f"faces_{n}": mesh.faces for n, mesh in enumerate(self.meshes)},
        }

    @staticmethod
    def from_arrays(stored: Arrays) -> City:
        """The inverse of `to_arrays`."""
        footprints = shapely.from_wkb(stored["footprints"].tobytes().decode().split())
        meshes = (
            Mesh(stored[f"vertices_{n}"], stored[f"faces_{n}"], str(material))
            for n, material in enumerate(stored["materials"])
        )
        buildings = Buildings(tuple(footprints), stored["heights_m"])
        return City(buildings, tuple(meshes), tuple(stored["notes"].tolist()))


def make_city(
    source: Map, coordinates: Coordinates, origin: Origin, reach_m: float, settings: CitySettings
) -> City:
    """Extrude a map's outlines, or take a scene's own surfaces."""
    buildings = place(source, coordinates, origin, reach_m, settings)
    if not source.meshes:
        return City(buildings, city_meshes(buildings, reach_m))
    meshes = []
    for mesh in source.meshes:
        xy_m = origin.to_local(mesh.vertices_m[:, :2], coordinates)
        vertices_m = np.column_stack([xy_m, mesh.vertices_m[:, 2]]).round(4) + 0.0
        meshes.append(replace(mesh, vertices_m=vertices_m))
    return City(buildings, (*meshes, *(() if source.has_ground else (ground(reach_m),))))


def local_lines(
    lines: Sequence[Points], coordinates: Coordinates, origin: Origin, reach_m: float
) -> Arrays:
    """The lines within reach of the centre, end to end, with where each ends."""
    local = shapely.transform(
        np.array([shapely.LineString(line) for line in lines], dtype=object),
        lambda xy: np.clip(origin.to_local(xy, coordinates), -1e8, 1e8),
    )
    near = local[shapely.dwithin(local, shapely.Point(0, 0), reach_m)]
    ends = np.cumsum(shapely.get_num_coordinates(near), dtype=np.int64)
    return {"xy_m": np.round(shapely.get_coordinates(near), 2), "ends": ends}


def split_lines(stored: Arrays) -> tuple[Points, ...]:
    """The lines of `local_lines`, one by one."""
    return tuple(np.split(stored["xy_m"], stored["ends"])[:-1])
