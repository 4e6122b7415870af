"""Footprints to the meshes that a ray tracer needs."""

from collections.abc import Sequence
from itertools import pairwise
from typing import cast

import numpy as np
import shapely
from shapely import Polygon

from scenarios.city.buildings import Buildings, polygons
from scenarios.city.mesh import Mesh

# Floors lie under the ground, so that no ray bends around the foot of a wall.
FLOOR_M = -1.0
_STRAIGHT_M = 0.05


def city_meshes(buildings: Buildings, reach_m: float) -> tuple[Mesh, ...]:
    """The ground, then all buildings as one mesh of closed prisms."""
    footprints = np.array(buildings.footprints, dtype=object)
    prisms = []
    for height_m in np.unique(buildings.heights_m):
        merged = shapely.union_all(footprints[buildings.heights_m == height_m], grid_size=0.001)
        for block in polygons(merged):
            prisms.append(_prism(cast(Polygon, block.simplify(_STRAIGHT_M)), float(height_m)))
    return (ground(reach_m), join(prisms)) if prisms else (ground(reach_m),)


def ground(reach_m: float) -> Mesh:
    """A square whose edges are too far away to matter."""
    corners = np.array([[-1, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0]], dtype=np.float64)
    return Mesh(corners * (reach_m + 500), np.array([[0, 1, 2], [0, 2, 3]], dtype=np.int64))


def join(meshes: Sequence[Mesh]) -> Mesh:
    """Meshes of one material as one."""
    first = np.cumsum([0, *(len(mesh.vertices_m) for mesh in meshes[:-1])])
    return Mesh(
        np.concatenate([mesh.vertices_m for mesh in meshes]),
        np.concatenate([mesh.faces + start for mesh, start in zip(meshes, first, strict=True)]),
        meshes[0].material,
    )


def _prism(footprint: Polygon, height_m: float) -> Mesh:
    footprint = shapely.orient_polygons(footprint)
    index: dict[tuple[float, ...], int] = {}
    sides: list[tuple[int, int]] = []
    for ring in (footprint.exterior, *footprint.interiors):
        corners = [index.setdefault(point, len(index)) for point in ring.coords]
        sides += pairwise(corners)
    triangles = shapely.get_parts(shapely.constrained_delaunay_triangles(footprint))
    corners_m = shapely.get_coordinates(shapely.orient_polygons(triangles)).reshape(-1, 4, 2)
    cap = np.array([[index[tuple(point)] for point in three] for three in corners_m[:, :3]])
    top = len(index)
    a, b = np.array(sides).T
    walls = [np.column_stack([a, b, b + top]), np.column_stack([a, b + top, a + top])]
    levels = [np.column_stack([list(index), np.full(top, z)]) for z in (FLOOR_M, height_m)]
    return Mesh(
        np.round(np.concatenate(levels), 3) + 0.0,
        np.concatenate([*walls, cap + top, cap[:, ::-1]]).astype(np.int64),
    )
