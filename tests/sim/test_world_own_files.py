"""A user's files, laid over one another in one frame."""

import numpy as np
import pytest
import shapely

from scenarios.errors import InputError
from sim.build.world import load_world
from sim.files.cache import Cache
from sim.files.scenario import Scenario
from tests import study_files
from tests import town_files as town
from tests.town_files import write


@pytest.fixture
def load(tmp_path):
    files = {
        "city.map": town.geojson(tmp_path / "town.geojson"),
        "traffic.sumo": town.sketched_network(tmp_path / "town.net.xml"),
        "traffic.trace": town.fcd(tmp_path / "fcd.xml", town.drives()),
    }
    return lambda changes=(): load_world(
        Scenario().changed(town.FEW | files | dict(changes)), Cache(tmp_path / "cache")
    )


@pytest.mark.parametrize("place", [town.degrees, town.utm, town.network_metres])
@pytest.mark.parametrize(("save", "step_s"), [(town.fcd, 0.5), (town.fcd_csv, 1.0)])
def test_a_drive_is_in_the_same_place_in_any_frame_format_and_step(
    place, save, step_s, load, tmp_path
):
    trace = {"traffic.trace": save(tmp_path / "other", town.drives(step_s=step_s), place)}
    truth = {row[:2]: row[2:4] for row in town.drives()}
    test = load(trace | {"traffic.wander_m": 0}).test
    expected_m = [truth[key] for key in zip(test.time_s, test.vehicle, strict=True)]
    np.testing.assert_allclose(test.position_m[:, :2], expected_m, atol=0.002)
    assert len(test) == 40 and set(test.street) <= {"Street -80", "Street 0", "Street 80"}
    np.testing.assert_allclose(load(trace).test.position_m, load().test.position_m, atol=0.002)


def shifted(place, east_m, north_m):
    return lambda x, y: place(x + east_m, y + north_m)


@pytest.mark.parametrize(
    ("rows", "place", "changes", "message"),
    [
        ([], town.degrees, {}, "the traffic is empty"),
        (town.drives(2), town.degrees, {}, "only 2 of its vehicles"),
        (
            town.drives(),
            lambda *xy: town.degrees(*xy)[::-1],
            {},
            "latitude and longitude are swapped",
        ),
        (town.drives(), shifted(town.degrees, 0, 5e5), {}, r"(499|500)\.\d km away.*another city"),
        (town.drives(), shifted(town.network_metres, 0, 8), {}, "off the roads.*another city"),
        (town.drives(), shifted(town.degrees, 0, 40), {"traffic.sumo": None}, "inside buildings"),
        (town.drives(), town.network_metres, {"traffic.sumo": None}, "give that network"),
        (town.drives(), town.degrees, {"area.center": (town.LON, town.LAT)}, "are swapped"),
        (
            town.drives(),
            town.degrees,
            {"area.center": None, "area.center_m": (0, 0)},
            "has geography",
        ),
    ],
)
def test_files_that_do_not_fit_together_are_refused(rows, place, changes, message, load, tmp_path):
    with pytest.raises(InputError, match=message):
        load({"traffic.trace": town.fcd(tmp_path / "other.xml", rows, place)} | changes)


@pytest.mark.parametrize(
    ("header", "place"),
    [
        ("Longitude,Latitude", town.degrees),
        ("x,y", town.degrees),
        ("x,y", town.utm),
        ("x,y", town.network_metres),
        ("x,y", lambda *xy: xy),
        ("east,north", lambda *xy: xy),
    ],
)
def test_sites_in_any_frame_with_their_sectors_and_roofs(header, place, load, tmp_path):
    rows = [
        ("A", 0, 80, "30,10,4"),
        ("A", 0, 80, "30,-90,"),
        ("=1+1", 40, 40, "10,,"),
        ("A", -80, 0, ",0/180,2"),
    ]
    lines = ["{},{:.9f},{:.9f},{},x".format(name, *place(x, y), rest) for name, x, y, rest in rows]
    table = write(
        tmp_path / "s.csv", "\n".join([f"Name,{header},Height,Azimuth,Tilt,Owner", *lines])
    )
    world = load({"sites.table": table})
    sites = world.sites
    assert sites.names == ("A", "=1+1", "A (2)")
    np.testing.assert_allclose(
        sites.position_m, [(0, 80, 30), (40, 40, 21), (-80, 0, 25)], atol=0.002
    )
    assert sites.station_site.tolist() == [0, 0, 1, 1, 1, 2, 2]
    assert sites.bearing_deg.tolist() == [10, 270, 60, 180, 300, 0, 180]
    assert sites.tilt_deg.tolist() == [4, 15, 15, 15, 15, 2, 2]
    assert "above its roof: =1+1 (now 21.0 m)" in world.notes[-1]
    assert any("not used: Owner" in note for note in world.notes)
    assert load({"sites.table": table, "sites.nearest": 1}).sites.names == ("=1+1",)


def test_moving_a_site_changes_nothing_else_even_without_a_stated_centre(load, tmp_path):
    before, after = (
        load(
            {
                "area.center": None,
                "sites.table": write(tmp_path / "s.csv", f"lat,lon\n48.1,11.5\n{row}"),
            }
        )
        for row in ("48.1007,11.5", "48.1,11.499")
    )
    assert (before.sites.position_m != after.sites.position_m).any(axis=1).tolist() == [False, True]
    np.testing.assert_equal(vars(before.campaign), vars(after.campaign))
    np.testing.assert_equal(vars(before.meshes[1]), vars(after.meshes[1]))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("lat,lon\n11.5,48.1\n", "latitude and longitude are swapped"),
        ("lat,lon\n48.1,11.5\n11.5,48.1\n48.1,11.501\n", "site 1 is over 100 km away"),
        ("lat,lon\n121.5,25\n", "line 2, column lat.*swapped"),
        ("lat,lon\n", "no sites"),
        ("lat,lon,height\n48.1,11.5,-3\n", "line 2, column height"),
        ("name,height\nA,3\n", "no column is named latitude and longitude, or x and y"),
    ],
)
def test_a_bad_site_table_is_refused(text, message, load, tmp_path):
    with pytest.raises(InputError, match=message):
        load({"sites.table": write(tmp_path / "s.csv", text)})


def test_a_changed_file_is_read_again(load, tmp_path):
    assert set(load().heights_m) == {18}
    path = tmp_path / "town.geojson"
    write(path, path.read_text().replace('"height": 18', '"height": 19'))
    assert set(load().heights_m) == {19}


def test_a_scene_is_traced_as_it_is_over_ground(load, tmp_path):
    scene = {"city.map": town.scene(tmp_path / "scene.xml"), "city.origin": (town.LAT, town.LON)}
    world = load(scene)
    assert [(m.material, len(m.faces)) for m in world.meshes] == [("marble", 192), ("concrete", 2)]
    assert shapely.total_bounds(world.footprints).tolist() == [-148, -148, 148, 148]
    with pytest.raises(InputError, match="needs outlines"):
        load(scene | {"city.changed_buildings": 1})


def test_a_trace_through_imported_rays_moves_to_their_receivers(load, tmp_path):
    rows = [(t, f"v{n}", -70.0 + 6 * t, 1.0, "") for t in range(24) for n in range(10)]
    world = load(
        {
            "city.rays": study_files.ray_tables(tmp_path / "rays"),
            "city.origin": (town.LAT, town.LON),
            "radio.carrier_ghz": 3.5,
            "traffic.trace": town.fcd(tmp_path / "other.xml", rows),
        }
    )
    places_m = world.test.position_m
    assert set(map(tuple, places_m)) <= set(map(tuple, study_files.RECEIVERS_M))
    assert np.array_equal(world.imported(0, places_m).line_of_sight(), places_m[:, 0] < 50)
