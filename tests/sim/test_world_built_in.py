"""The built-in district's traffic, and the settings that change a world after its survey."""

import subprocess

import numpy as np
import pytest
import shapely
from scipy.spatial import KDTree

from scenarios.builtin.streets import street_plan
from scenarios.errors import InputError
from scenarios.traffic import programs
from sim.build.world import load_world
from sim.files.cache import Cache, fingerprint
from sim.files.scenario import Scenario

SMALL = {
    "sites.count": 3,
    "area.radius_m": 200,
    "traffic.survey_vehicles": 20,
    "traffic.survey_duration_s": 100,
    "traffic.calibration_vehicles": 3,
    "traffic.test_vehicles": 4,
    "traffic.drive_s": 50,
}


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    cache = Cache(tmp_path_factory.mktemp("world"), shipped=None)
    return lambda changes=(): load_world(Scenario().changed(SMALL | dict(changes)), cache)


def places(drives):
    return set(map(tuple, drives.position_m))


def test_the_survey_covers_the_streets_and_nobody_jumps_or_enters_a_building(load):
    world = load()
    streets = shapely.union_all([shapely.LineString(link.line_m) for link in street_plan(0)])
    inside = streets.intersection(shapely.Point(0, 0).buffer(195)).segmentize(5)
    surveyed = KDTree(world.survey.position_m[:, :2])
    assert surveyed.query(shapely.get_coordinates(inside))[0].max() < 8
    splits = (world.survey, world.calibration, world.test)
    assert [len(set(drives.vehicle)) for drives in splits] == [20, 3, 4]
    assert len({name for drives in splits for name in drives.vehicle}) == 27
    built = shapely.union_all(world.footprints)
    for drives in splits:
        assert not shapely.contains_xy(built, drives.position_m[:, :2]).any()
    for name in set(world.test.vehicle):
        one = world.test.take(world.test.vehicle == name)
        steps_m = np.linalg.norm(np.diff(one.position_m, axis=0), axis=1)
        assert len(one) == 50 and (steps_m / np.diff(one.time_s)).max() < 12


def test_a_cached_world_needs_no_sumo_and_a_new_one_says_how_to_install_it(load, monkeypatch):
    before = load()
    monkeypatch.setattr(programs.importlib.util, "find_spec", lambda name: None)
    after = load({"seed": 5})
    assert fingerprint(after.test, after.meshes) == fingerprint(before.test, before.meshes)
    with pytest.raises(InputError, match='-m pip install "eclipse-sumo'):
        load({"traffic.test_seed": 77})


def test_a_missing_system_library_gets_the_command_that_installs_it(monkeypatch, tmp_path):
    failed = subprocess.CompletedProcess([], 127, "", "error while loading shared libraries: libGL")
    monkeypatch.setattr(subprocess, "run", lambda *_, **__: failed)
    with pytest.raises(InputError, match=r"sudo apt-get install .*libgl1"):
        programs.run_program("sumo", [], tmp_path, "network")


def test_the_test_seed_and_the_sites_leave_the_survey_alone(load):
    before, after = load(), load({"traffic.test_seed": 3, "sites.count": 7})
    assert fingerprint(before.campaign, before.calibration) == fingerprint(
        after.campaign, after.calibration
    )
    assert not places(before.test) & places(after.test)


def test_the_grid_is_the_papers(load):
    sites_m = load({"sites.count": 19}).sites.position_m[:, :2]
    np.testing.assert_allclose(KDTree(sites_m).query(sites_m, [2])[0], 200, atol=0.002)
    bearings_deg = np.degrees(np.arctan2(*sites_m[1:7].T)) % 360
    np.testing.assert_allclose(bearings_deg, range(0, 360, 60), atol=0.001)


def test_a_share_of_the_survey_is_whole_vehicles_of_the_same_campaign(load):
    tenth, half = (load({"traffic.survey_share": share}) for share in (0.1, 0.5))
    assert [len(set(world.survey.vehicle)) for world in (tenth, half)] == [2, 10]
    assert places(tenth.survey) < places(half.survey)
    assert fingerprint(tenth.campaign) == fingerprint(load().campaign)


def test_held_out_streets_leave_the_survey_only(load):
    world = load({"traffic.held_out_streets": 3})
    assert set(world.campaign.street) - set(world.survey.street) == set(world.held_out_streets)
    assert len(world.held_out_streets) == 3 and len(world.test) == len(load().test)
    with pytest.raises(InputError, match="held_out_streets is 99"):
        load({"traffic.held_out_streets": 99})


def test_test_vehicles_alone_leave_their_lane(load):
    before, after = load(), load({"traffic.test_offset_m": 2})
    shift_m = np.linalg.norm(after.test.position_m - before.test.position_m, axis=1)
    np.testing.assert_allclose(shift_m, 2, atol=0.001)
    assert places(before.calibration) == places(after.calibration)


def test_test_vehicles_alone_meet_changed_buildings(load):
    before, after = load(), load({"city.changed_buildings": 1})
    assert fingerprint(after.meshes) == fingerprint(before.meshes)
    old, new = (set(map(tuple, m[1].vertices_m)) for m in (after.meshes, after.test_meshes))
    assert new < old
    gone_m = np.array(list(old - new))[:, :2]
    assert any(shapely.dwithin(f, shapely.points(gone_m), 0.01).all() for f in after.footprints)


@pytest.mark.parametrize("share", [0.5, 1.0])
def test_extra_positions_lie_near_the_given_places_or_at_random(load, share):
    base = {"traffic.survey_share": share}
    extra = base | {"traffic.extra_positions": 40}
    before, anywhere, near = (
        load(base),
        load(extra),
        load(extra | {"traffic.extra_near_m": [[0, 0]]}),
    )
    assert places(before.survey) <= places(near.survey) & places(anywhere.survey)
    added_m = [np.array(list(places(w.survey) - places(before.survey))) for w in (near, anywhere)]
    assert len(near.survey) == len(anywhere.survey) == len(before.survey) + 40
    assert (
        np.linalg.norm(added_m[0], axis=1).max()
        < 25
        < np.median(np.linalg.norm(added_m[1], axis=1))
    )
    assert (fingerprint(near.campaign) == fingerprint(before.campaign)) == (share < 1)
    assert (np.diff(near.campaign.time_s) >= 0).all()
