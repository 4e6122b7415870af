"""Surfaces from a Sionna scene: Mitsuba's XML, with PLY or OBJ meshes."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import shapely
from numpy.typing import NDArray

from scenarios.city.buildings import Map, Outline
from scenarios.city.extrude import join
from scenarios.city.mesh import Mesh
from scenarios.errors import InputError
from scenarios.xmlstream import Tag, tags

MAX_MESH_BYTES = 200 << 20
MAX_SHAPES = 50_000
_MATERIAL = re.compile(
    r"concrete|brick|plasterboard|plywood|wood|glass|ceiling_board|chipboard|marble|floorboard"
    r"|metal|very_dry_ground|medium_dry_ground|wet_ground"
)
_LOWEST_ROOF_M = 2.0

Matrix = NDArray[np.float64]  # [4, 4]


@dataclass
class _Shape:
    tag: Tag
    file: Path | None = None
    material: str = ""  # the id of a <bsdf>
    to_world: Matrix = field(default_factory=lambda: np.eye(4))


def scene_files(path: Path) -> list[Path]:
    """The mesh files that a scene names."""
    return [shape.file for shape in _parse(path)[0] if shape.file]


def read_scene(path: Path) -> Map:
    """One mesh for each material, and each roof as a building's outline. Up is z, from ground 0."""
    shapes, materials = _parse(path)
    named = [_MATERIAL.search(materials.get(s.material, s.material).lower()) for s in shapes]
    meshes = [_load(s, n[0] if n else "concrete") for s, n in zip(shapes, named, strict=True)]
    joined = tuple(
        _welded(join([mesh for mesh in meshes if mesh.material == material]))
        for material in sorted({mesh.material for mesh in meshes})
    )
    if not joined:
        return Map((), None)
    corners_m = np.concatenate([mesh.vertices_m[mesh.faces] for mesh in joined])
    from_above = np.asarray(shapely.polygons(corners_m[:, :, :2]))
    area_m2 = np.asarray(shapely.area(from_above))
    low = corners_m[:, :, 2].max(axis=1) < _LOWEST_ROOF_M
    roofs = (area_m2 > 0.01) & (corners_m[:, :, 2].min(axis=1) >= _LOWEST_ROOF_M)
    note = f"{named.count(None):,} shapes name no ITU material, and are taken as concrete."
    return Map(
        _outlines(corners_m[roofs], from_above[roofs]),
        None,
        meshes=joined,
        # The floors of closed buildings cover no more than their roofs do.
        has_ground=bool(area_m2[low].sum() > 1.2 * area_m2[roofs].sum()),
        notes=(note,) if None in named else (),
    )


def _parse(path: Path) -> tuple[list[_Shape], dict[str, str]]:
    """The shapes, and for each <bsdf> the text that names its material."""
    shapes: list[_Shape] = []
    materials: dict[str, str] = {}
    bsdf, shape = "", None
    for tag in tags(path):
        get = tag.attributes.get
        shape = None if tag.depth <= 1 else shape
        if tag.name == "include":
            raise tag.error("is not followed. Put the shapes in this file")
        if tag.name == "shape":
            if get("type") not in ("ply", "obj", "rectangle", "cube"):
                raise tag.error("is not a ply, obj, rectangle or cube. Export it as a mesh")
            shapes.append(shape := _Shape(tag))
            if len(shapes) > MAX_SHAPES:
                raise tag.error(f"is past the limit of {MAX_SHAPES:,} shapes. Merge or cut them")
        elif tag.name == "bsdf" and tag.depth == (2 if shape else 1):
            bsdf = get("id") or f"line {tag.line}"
            if shape:
                shape.material = bsdf
        elif tag.name == "string" and get("name") == "type":
            materials[bsdf] = tag.text("value")
        elif shape and tag.name == "ref":
            shape.material = tag.text("id")
        elif shape and tag.name == "string" and get("name") == "filename" and tag.depth == 2:
            shape.file = path.parent / tag.text("value").replace("\\", "/")
            if not shape.file.is_file():
                raise tag.error(f"names {shape.file}, and there is no such file")
        elif shape and tag.name in ("translate", "scale", "rotate", "matrix", "lookat"):
            shape.to_world = _step(tag) @ shape.to_world
    if sum(shape.file.stat().st_size for shape in shapes if shape.file) > MAX_MESH_BYTES:
        raise InputError(f"{path}: its meshes are over the limit of {MAX_MESH_BYTES >> 20} MB.")
    return shapes, materials


def _step(tag: Tag) -> Matrix:
    """One step of a Mitsuba <transform>."""
    from trimesh import transformations  # Only scenes need it, and it takes a second to import.

    default = "1" if tag.name == "scale" else "0"
    text = tag.attributes.get("value") or " ".join(tag.attributes.get(a, default) for a in "xyz")
    try:
        values = np.asarray_chkfinite(text.replace(",", " ").split(), dtype=np.float64)
        if tag.name == "matrix":
            return values.reshape(4, 4)
        vector = np.broadcast_to(values, 3)
    except ValueError:
        raise tag.error("does not hold the numbers that it should") from None
    if tag.name == "scale":
        return np.diag([*vector, 1.0])
    if tag.name == "translate":
        return np.asarray(transformations.translation_matrix(vector))
    if not vector.any():
        raise tag.error("is not read. Write it as a matrix")
    return np.asarray(transformations.rotation_matrix(np.radians(tag.number("angle")), vector))


def _load(shape: _Shape, material: str) -> Mesh:
    import trimesh

    kind = shape.tag.text("type")
    if kind == "cube":
        mesh = trimesh.creation.box((2, 2, 2))
    elif kind == "rectangle":
        corners = [[-1, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0]]
        mesh = trimesh.Trimesh(corners, [[0, 1, 2], [0, 2, 3]])
    elif shape.file is None:
        raise shape.tag.error("names no file")
    else:
        try:
            mesh = trimesh.load_mesh(shape.file, kind, process=False, skip_materials=True)
            np.asarray_chkfinite(mesh.triangles)
        except Exception as error:  # trimesh has no error type of its own
            raise InputError(f"{shape.file}: not a valid {kind} mesh ({error}).") from None
    mesh.apply_transform(shape.to_world)
    return Mesh(np.array(mesh.vertices), np.array(mesh.faces, np.int64).reshape(-1, 3), material)


def _welded(mesh: Mesh) -> Mesh:
    """Exporters repeat a vertex for each face, which hides the edges that rays bend around."""
    vertices_m, index = np.unique(np.round(mesh.vertices_m, 4) + 0.0, axis=0, return_inverse=True)
    faces = index.reshape(-1)[mesh.faces]
    return Mesh(vertices_m, faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)], mesh.material)


def _outlines(
    corners_m: NDArray[np.float64], from_above: NDArray[np.object_]
) -> tuple[Outline, ...]:
    """Triangles that share corners are one roof."""
    from trimesh.graph import connected_component_labels

    if not len(corners_m):
        return ()
    _, vertex = np.unique(corners_m.reshape(-1, 3), axis=0, return_inverse=True)
    faces = vertex.reshape(-1, 3)
    sides = np.vstack([faces[:, :2], faces[:, 1:]])
    roof = connected_component_labels(sides, faces.max() + 1)[faces[:, 0]]
    order = np.argsort(roof, kind="stable")
    return tuple(
        Outline(shapely.union_all(from_above[rows]), float(corners_m[rows, :, 2].max()))
        for rows in np.split(order, np.flatnonzero(np.diff(roof[order])) + 1)
    )
