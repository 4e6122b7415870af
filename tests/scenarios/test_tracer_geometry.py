import numpy as np
import pytest
import trimesh

from scenarios.city.extrude import ground
from scenarios.city.mesh import Mesh
from scenarios.radio.rays import LIGHT_MPS
from scenarios.radio.settings import TracingSettings
from scenarios.radio.tracer import trace
from scenarios.radio.unfolding import unfold

SITE_M = np.array([0.0, 0.0, 19.5])
OPEN, SHADOWED, FAR = range(3)
POSITIONS_M = np.array([[24.0, 0, 1.5], [5, 45, 1.5], [400, 0, 1.5]])


@pytest.fixture(scope="module")
def rays():
    # A wall faces the site along y = 12, from x = -30 to 30.
    box = trimesh.creation.box(bounds=[[-30, 12, -1], [30, 30, 25]])
    block = Mesh(np.array(box.vertices), np.array(box.faces))
    return trace([ground(500), block], SITE_M, POSITIONS_M, 28e9, 264.0, TracingSettings())


def link(rays, position):
    return rays.take(np.array([position]))


def test_a_direct_path_of_30_m_lands_at_100_07_ns_with_friis_gain(rays):
    paths = link(rays, OPEN)
    assert paths.direct.tolist() == [True] + [False] * (len(paths.direct) - 1)
    assert paths.delay_s[0] * 1e9 == pytest.approx(100.07, abs=0.005)
    assert abs(paths.gain[0]) == pytest.approx(LIGHT_MPS / 28e9 / (4 * np.pi * 30), rel=1e-3)
    assert paths.at_site[0] == pytest.approx([0.8, 0, -0.6], abs=1e-4)
    assert paths.at_vehicle[0] == pytest.approx([-0.8, 0, 0.6], abs=1e-4)


@pytest.mark.parametrize("image_m", [[0, 0, -19.5], [0, 24, 19.5], [0, 24, -19.5]])
def test_each_reflection_comes_once_from_the_sites_image(rays, image_m):
    paths, to_image_m = link(rays, OPEN), image_m - POSITIONS_M[OPEN]
    length_m = np.linalg.norm(to_image_m)
    (path,) = np.flatnonzero(np.abs(paths.delay_s * LIGHT_MPS - length_m) < 1e-3)
    assert paths.at_vehicle[path] == pytest.approx(to_image_m / length_m, abs=1e-3)


def test_no_path_goes_through_a_building_or_past_the_window(rays):
    around = link(rays, SHADOWED).delay_s * LIGHT_MPS
    assert (around > np.linalg.norm(POSITIONS_M[SHADOWED] - SITE_M) + 1).all()
    assert len(link(rays, FAR).gain) == 0
    assert rays.line_of_sight().tolist() == [True, False, False]


def test_an_unfolded_chain_is_as_long_as_its_shortest_bent_path():
    # Around an upright edge at (30, 20), then off a wall along x = 50.
    points_m, normals = (
        np.array([[[30, 20, 5.0], [50, 0, 0]]]),
        np.array([[[0, 0, 0.0], [1, 0, 0]]]),
    )
    edge = np.array([[30, 20, 0, 0, 0, 1, 25.0]])
    chain = unfold(SITE_M, points_m, normals, np.array([[True, False]]), edge)
    bends_m = np.column_stack([np.full(2501, 30), np.full(2501, 20), np.linspace(0, 25, 2501)])
    legs_m = [np.linalg.norm(bends_m - end_m, axis=1) for end_m in (SITE_M, [60, 40, 1.5])]
    shortest_m, first, target_m = np.add(*legs_m).min(), np.array([0]), np.array([[40, 40, 1.5]])
    assert chain.may_reach(first, target_m, shortest_m + 0.01, 0.0)
    assert not chain.may_reach(first, target_m, shortest_m - 0.01, 0.0)
    assert not chain.may_reach(first, np.array([[40, 40, 90.0]]), 1000, 0.0)
