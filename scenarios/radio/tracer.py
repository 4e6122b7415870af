"""Rays from Sionna RT, for one site and many positions.

Sionna's solver has three stages: shoot rays to find candidate chains of surfaces, solve each chain
exactly by the image method, and compute the field. The first costs the most, as it tests every
bounce against every receiver, yet receivers a few metres apart get nearly the same candidates. So
it runs for a sparse set of scouts, and every position tries the candidates of the scouts around it.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import drjit as dr
import mitsuba as mi
import numpy as np
import sionna.rt as rt
from numpy.typing import NDArray
from scipy.spatial import KDTree
from sionna.rt.constants import InteractionType
from sionna.rt.path_solvers.field_calculator import FieldCalculator
from sionna.rt.path_solvers.image_method import ImageMethod
from sionna.rt.path_solvers.sb_candidate_generator import SBCandidateGenerator

from scenarios.city.mesh import Mesh
from scenarios.errors import InputError
from scenarios.radio.rays import LIGHT_MPS, Rays, starts
from scenarios.radio.settings import TracingSettings
from scenarios.radio.unfolding import Unfolded, unfold

SCOUT_SPACING_M = 8.0
SCOUTS_EACH = 4
SCOUT_RANGE_M = 14.0
# Sionna drops candidates whose hashes collide, so its table stays far larger than what it holds.
SCOUTS_A_CALL = 16
CANDIDATES_A_SAMPLE = 1
CHAINS_A_CALL = 500_000
# Paths this far below a link's strongest vanish under its sidelobes.
DYNAMIC_RANGE_DB = 45.0
# Metres of material: thick enough that a wall's far side adds no echo.
THICKNESS_M = 1.0
# Sionna samples edges at random. Another seed finds about a tenth of the paths differently.
SEED = 1


def make_scene(meshes: Sequence[Mesh], carrier_hz: float) -> Any:
    """A Sionna scene of these surfaces, with a vertically polarised isotropic antenna each end."""
    scene = rt.load_scene()
    objects = []
    for index, mesh in enumerate(meshes):
        shape = mi.Mesh(f"mesh{index}", len(mesh.vertices_m), len(mesh.faces))
        buffers = mi.traverse(shape)
        buffers["vertex_positions"] = mi.Float(mesh.vertices_m.astype(np.float32).ravel())
        buffers["faces"] = mi.UInt(mesh.faces.astype(np.uint32).ravel())
        buffers.update()
        material = rt.ITURadioMaterial(f"material{index}", mesh.material, THICKNESS_M)
        objects.append(rt.SceneObject(shape, name=f"object{index}", radio_material=material))
    try:
        scene.frequency = carrier_hz
        scene.edit(add=objects)
    except ValueError as error:
        raise InputError(f"radio.carrier_ghz does not suit the map's materials: {error}") from error
    scene.tx_array = rt.PlanarArray(num_rows=1, num_cols=1, pattern="iso", polarization="V")
    scene.rx_array = scene.tx_array
    return scene


def trace(
    meshes: Sequence[Mesh],
    site_m: NDArray[np.float64],
    positions_m: NDArray[np.float64],
    carrier_hz: float,
    reach_m: float,
    settings: TracingSettings,
) -> Rays:
    """The paths, up to `reach_m` long, between a site and each position [position, 3]."""
    # With more threads, which of two like candidates Sionna keeps depends on timing.
    dr.set_thread_count(1)
    near = np.linalg.norm(positions_m - site_m, axis=1) < reach_m
    targets_m, target = np.unique(positions_m[near], axis=0, return_inverse=True)
    paths = np.empty((0, 11))
    if len(targets_m):
        solver = _Solver(make_scene(meshes, carrier_hz), site_m, targets_m, settings)
        paths = np.concatenate([solver.solve(chains) for chains in solver.candidates(reach_m)])
    rays = _tidy(paths[paths[:, 1] * LIGHT_MPS < reach_m], len(targets_m) + 1, carrier_hz)
    rows = np.full(len(positions_m), len(targets_m))  # the extra, empty link
    rows[near] = target
    return rays.take(rows)


class _Solver:
    """Sionna's three stages, for one site."""

    def __init__(
        self,
        scene: Any,
        site_m: NDArray[np.float64],
        targets_m: NDArray[np.float64],
        settings: TracingSettings,
    ) -> None:
        self.scene, self.targets_m, self.settings = scene, targets_m, settings
        self.site, self.targets = _points(site_m[None]), _points(targets_m)
        self.site_m, self.generate = site_m, SBCandidateGenerator()
        self.normals = {
            each.object_id: _face_normals(each.mi_mesh) for each in scene.objects.values()
        }

    def candidates(self, reach_m: float) -> Iterator[Any]:
        """Buffers of chains, each chain paired with a target: the direct paths, then the rest."""
        yield self._shoot(self.targets, depth=0, room=len(self.targets_m))
        if self.settings.depth == 0:
            return
        scouts_m = _scouts(self.targets_m)
        _, nearest = KDTree(scouts_m).query(
            self.targets_m, list(range(1, SCOUTS_EACH + 1)), distance_upper_bound=SCOUT_RANGE_M
        )
        room = SCOUTS_A_CALL * CANDIDATES_A_SAMPLE * self.settings.samples
        tried = np.empty(0, np.int64)
        for first in range(0, len(scouts_m), SCOUTS_A_CALL):
            scouts = _points(scouts_m[first : first + SCOUTS_A_CALL])
            found = self._shoot(scouts, self.settings.depth, room)
            if found.buffer_size == 0:
                continue
            scout, unfolded = first + found.target_indices.numpy(), self._unfold(found)
            every = np.arange(len(scout))
            hopeful = unfolded.may_reach(every, scouts_m[scout], reach_m, SCOUT_RANGE_M)
            pairs = [
                np.meshgrid(every[hopeful & (scout == each)], np.nonzero(nearest == each)[0])
                for each in np.unique(scout)
            ]
            chain, target = np.hstack([np.reshape(pair, (2, -1)) for pair in pairs])
            tries, once = np.unique(unfolded.identity()[chain] + target, return_index=True)
            once, tried = once[~np.isin(tries, tried, assume_unique=True)], tries
            once = once[
                unfolded.may_reach(chain[once], self.targets_m[target[once]], reach_m, 0.01)
            ]
            for at in range(0, len(once), CHAINS_A_CALL):
                part = np.sort(once[at : at + CHAINS_A_CALL])
                chains = found.gather(mi.UInt(chain[part].astype(np.uint32)))
                rows = dr.arange(mi.UInt, chains.buffer_size)
                dr.scatter(chains.target_indices, mi.UInt(target[part].astype(np.uint32)), rows)
                chains.schedule()
                dr.eval()
                yield chains

    def _unfold(self, found: Any) -> Unfolded:
        kinds = found.interaction_types.numpy()
        axes = (found.vertices_x, found.vertices_y, found.vertices_z)
        points_m = np.stack([axis.numpy() for axis in axes], axis=-1, dtype=np.float64)
        normals = np.zeros_like(points_m)
        shapes, faces = found.shapes.numpy(), found.primitives.numpy()
        for shape, face_normals in self.normals.items():
            reflects = (kinds == InteractionType.SPECULAR) & (shapes == shape)
            normals[reflects] = face_normals[faces[reflects]]
        edges = np.zeros((len(kinds), 7))
        if self.settings.diffraction:
            wedges = found.diffracting_wedges
            edges[:] = np.vstack([wedges.o.numpy(), wedges.e_hat.numpy(), wedges.length.numpy()]).T
        return unfold(self.site_m, points_m, normals, kinds == InteractionType.DIFFRACTION, edges)

    def solve(self, chains: Any) -> NDArray[np.float64]:
        """The chains that are real paths: [path, (target, delay, direct, gain, two directions)]."""
        bends = self.settings.diffraction and chains.max_depth > 0
        if chains.max_depth > 0:
            chains = ImageMethod()(
                self.scene.mi_scene, chains, bends, True, self.site, self.targets
            )
        if chains.buffer_size > 0:
            chains.discard_invalid()
        if chains.buffer_size == 0:
            return np.empty((0, 11))
        patterns = self.scene.tx_array.antenna_pattern.patterns
        paths = FieldCalculator()(
            wavelength=self.scene.wavelength,
            paths=chains,
            samples_per_src=self.settings.samples,
            diffraction=bends,
            src_positions=self.site,
            tgt_positions=self.targets,
            src_orientations=dr.zeros(mi.Point3f, 1),
            tgt_orientations=dr.zeros(mi.Point3f, len(self.targets_m)),
            src_antenna_patterns=patterns,
            tgt_antenna_patterns=patterns,
        )
        paths.schedule()
        dr.eval()
        gain = paths.a[0][0]
        direct = np.full(paths.buffer_size, paths.max_depth == 0)
        columns = [paths.target_indices, paths.tau, direct, gain.real, gain.imag]
        table = np.column_stack([np.array(c) for c in [*columns, *paths.k_tx, *paths.k_rx]])
        return np.asarray(table[paths.valid.numpy()], np.float64)

    def _shoot(self, targets: Any, depth: int, room: int) -> Any:
        found = self.generate(
            mi_scene=self.scene.mi_scene,
            src_positions=self.site,
            tgt_positions=targets,
            samples_per_src=self.settings.samples,
            max_num_paths_per_src=room,
            max_depth=depth,
            los=depth == 0,
            specular_reflection=True,
            diffuse_reflection=False,
            refraction=False,
            diffraction=self.settings.diffraction and depth > 0,
            edge_diffraction=False,
            seed=SEED,
        )
        found.schedule()
        dr.eval()
        found.shrink()
        return found


def _points(positions_m: NDArray[np.float64]) -> Any:
    points = mi.Point3f(np.ascontiguousarray(positions_m.T, np.float32))
    dr.make_opaque(points)  # or each new value compiles a new kernel
    return points


def _face_normals(mesh: Any) -> NDArray[np.float64]:
    vertices_m = mesh.vertex_positions_buffer().numpy().reshape(-1, 3).astype(np.float64)
    a, b, c = vertices_m[mesh.faces_buffer().numpy().reshape(-1, 3).T]
    normals = np.cross(b - a, c - a)
    return np.asarray(normals / (np.linalg.norm(normals, axis=1, keepdims=True) + 1e-30))


def _scouts(targets_m: NDArray[np.float64]) -> NDArray[np.float64]:
    """Targets such that every other lies within 0.7 spacings of one of them."""
    tree = KDTree(targets_m)
    covered = np.zeros(len(targets_m), bool)
    chosen = []
    for index, target_m in enumerate(targets_m):
        if not covered[index]:
            chosen.append(index)
            covered[tree.query_ball_point(target_m, 0.7 * SCOUT_SPACING_M)] = True
    return targets_m[chosen]


def _tidy(paths: NDArray[np.float64], targets: int, carrier_hz: float) -> Rays:
    """Order by target and delay, keep each path once, and drop those too faint to matter."""
    paths = paths[np.isfinite(paths).all(axis=1)]
    paths = paths[np.lexsort((paths[:, 1], paths[:, 0]))]
    # Two scouts find the same path, to within rounding: a millimetre and a thousandth of a radian.
    place = np.column_stack([paths[:, 0], paths[:, 1] * LIGHT_MPS, paths[:, 5:]])
    repeats = KDTree(place).query_pairs(1e-3, p=np.inf, output_type="ndarray")[:, 1]
    paths = np.delete(paths, repeats, axis=0)
    target, delay_s = paths[:, 0].astype(np.int64), paths[:, 1]
    gain = (paths[:, 3] + 1j * paths[:, 4]) * np.exp(-2j * np.pi * carrier_hz * delay_s)
    strongest = np.zeros(targets)
    np.maximum.at(strongest, target, np.abs(gain))
    rays = Rays(
        start=starts(np.bincount(target, minlength=targets)),
        gain=gain.astype(np.complex64),
        delay_s=delay_s,
        at_site=paths[:, 5:8].astype(np.float32),
        at_vehicle=paths[:, 8:11].astype(np.float32),
        direct=paths[:, 2] > 0,
    )
    return rays.keep(np.abs(gain) > strongest[target] * 10 ** (-DYNAMIC_RANGE_DB / 20))
