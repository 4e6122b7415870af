import json
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from matplotlib.image import imread

from scenarios.city.maps import read_map
from scenarios.errors import InputError
from scenarios.traffic.osm_network import convert_roads
from sim.build.world import load_world
from sim.experiments.init import init
from sim.experiments.inspect import inspect
from sim.files.cache import Cache, user_folder
from sim.files.scenario import load_scenario
from tests import study_files
from tests import town_files as town
from tests.town_files import write

ROOT = Path(__file__).parents[2]


def world_of(made):
    assert load_scenario(made.folder) == made.scenario
    return load_world(made.scenario, Cache(user_folder()))


def test_the_tutorial_gets_from_a_map_and_sites_to_a_scenario(tmp_path):
    made = runpy.run_path(str(ROOT / "examples/your_own_city.py"))["prepare"](tmp_path / "a tówn")
    world, said = world_of(made), str(made)
    assert len(world.sites.names) == 3 and len(set(world.test.vehicle)) == 10
    assert all(words in said for words in ("flat", "above its roof", "with levels", "will take"))
    assert imread(made.folder / "preview.png").std() > 0.05
    moved = made.folder.rename(tmp_path / "moved")
    assert load_scenario(moved).city.map.parent == moved


def test_a_configuration_runs_its_own_routes_and_overwrites_none_of_its_outputs(tmp_path):
    roads = read_map(town.osm(tmp_path / "osm_bbox.osm.xml")).roads
    convert_roads(roads, False, tmp_path, "town").rename(tmp_path / "osm.net.xml")
    flow = '<flow id="=1+1" from="5#0" to="5#3" begin="28800" period="4" number="12"/>'
    write(tmp_path / "osm.rou.xml", f"<routes>{flow}</routes>")
    write(
        tmp_path / "osm.add.xml",
        f'<additional><edgeData id="e" file="{tmp_path}/edges.xml"/></additional>',
    )
    options = {
        "net-file": "osm.net.xml",
        "route-files": ".\\osm.rou.xml",
        "additional-files": "osm.add.xml",
        "step-length": "0.5",
        "tripinfo-output": "trips.xml",
    }
    lines = "".join(f'<{key} value="{value}"/>' for key, value in options.items())
    config = write(
        tmp_path / "osm.sumocfg", f"<configuration><input>{lines}</input></configuration>"
    )
    outputs = [write(tmp_path / name, "precious") for name in ("trips.xml", "edges.xml")]
    made = init(tmp_path / "city", sumo=config)
    world = world_of(made)
    assert [path.read_text() for path in outputs] == ["precious"] * 2
    names = [name for d in (world.survey, world.calibration, world.test) for name in set(d.vehicle)]
    assert sorted(names) == sorted(f"=1+1.{number}" for number in range(12))
    assert np.allclose(made.scenario.area.center, (town.LAT, town.LON), atol=2e-4)
    assert "will see no traffic: site 7, " in str(made) and "osm_bbox.osm.xml" in str(made)
    assert inspect(config)["flows"] == 1


def test_two_recorded_drives_are_tested_on_a_survey_that_sumo_drives(tmp_path):
    trace = town.fcd(tmp_path / "fcd.xml", town.drives(2))
    made = init(tmp_path / "city", map_file=town.osm(tmp_path / "map"), trace=trace, quick=True)
    world = world_of(made)
    assert set(world.test.vehicle) == {"car0", "car1"} and len(world.test) == 48
    assert len(set(world.survey.vehicle)) == 40 and "too few to share out" in str(made)


def test_rays_alone_give_routes_on_receivers_that_the_survey_never_saw(tmp_path):
    made = init(tmp_path / "city", rays=study_files.insite(tmp_path / "study"))
    world, radio = world_of(made), made.scenario.radio
    assert (radio.carrier_ghz, radio.bandwidth_mhz, world.frame) == (3.5, 100, None)
    splits = (world.survey, world.calibration, world.test)
    places = [set(map(tuple, drives.position_m)) for drives in splits]
    assert sum(map(len, places)) == len(set.union(*places)) > 130
    assert all(world.imported(1, drives.position_m).line_of_sight().all() for drives in splits)
    one = world.test.take(world.test.vehicle == world.test.vehicle[0])
    assert 3 < np.linalg.norm(np.diff(one.position_m, axis=0), axis=1).mean() < 12
    with pytest.raises(InputError, match=r"was traced at 3\.5 GHz"):
        load_world(made.scenario.changed({"radio.carrier_ghz": 28}), Cache(user_folder()))


def test_a_second_init_keeps_the_edited_scenario_and_its_comments_are_settings(tmp_path):
    files = {"map_file": town.poly(tmp_path / "p.xml"), "quick": True}
    files["trace"] = town.fcd_csv(tmp_path / "t.csv", town.drives(), town.network_metres)
    made = init(tmp_path / 'a "$x^$', **files)
    path = made.folder / "scenario.toml"
    header, _, body = path.read_text().partition("\n")
    assert load_scenario(write(path, body.replace("\n# ", "\n"))) == made.scenario
    assert "kept as scenario.1.toml" in str(init(made.folder, **files))
    assert path.read_text().startswith(header)
    assert (made.folder / "scenario.1.toml").read_text() == body.replace("\n# ", "\n")


def swapped(*xy):
    return town.degrees(*xy)[::-1]


def closed(path):
    return write(
        path, town.osm(path).read_text().replace("</way>", '<tag k="access" v="no"/></way>')
    )


BAD = {
    "none of its roads in the area is open": lambda p: {"map_file": closed(p)},
    "has no buildings": lambda p: {"map_file": town.osm(p, buildings=False)},
    "has no roads for cars": lambda p: {"map_file": town.osm(p, roads=False)},
    "Give a SUMO network": lambda p: {"map_file": town.geojson(p)},
    "names no buildings": lambda p: {"sumo": town.sketched_network(p)},
    "needs buildings too": lambda p: {"trace": town.fcd(p, town.drives())},
    "a map must be .* but this is: SUMO network": lambda p: {"map_file": town.sketched_network(p)},
    "no such file": lambda p: {"map_file": p},
    "write it as LAT,LON": lambda p: {"map_file": town.osm(p), "center": "Munich"},
    "centre: latitude and longitude are swapped": lambda p: {
        "map_file": town.osm(p),
        "center": "11,5; 48,1",
    },
    "do not overlap .*swapped": lambda p: {
        "map_file": town.geojson(p, swapped),
        "sumo": town.sketched_network(p.with_name("net")),
    },
    "near the traffic: latitude and longitude are swapped": lambda p: {
        "map_file": town.osm(p),
        "sites": write(p.with_name("sites"), "lat,lon\n11.5,48.1\n"),
    },
    "count from its own origin": lambda p: {
        "map_file": town.scene(p),
        "sumo": town.sketched_network(p.with_name("net")),
    },
}


@pytest.mark.parametrize("message", BAD)
def test_init_names_the_cause_and_writes_nothing(message, tmp_path):
    with pytest.raises(InputError, match=message):
        init(tmp_path / "city", **BAD[message](tmp_path / "input"))
    assert not (tmp_path / "city").exists()


def test_inspect_gives_the_kind_and_its_counts(tmp_path):
    sites = write(tmp_path / "sites.csv", "name;x;y;azimuth\nA;0;0;0\nA;0;0;180\nB;9;9;\n")
    for path, expected in [
        (town.osm(tmp_path / "a"), {"kind": "map", "buildings": 16, "roads": 10}),
        (
            town.fcd(tmp_path / "b", town.drives()),
            {"kind": "trace", "vehicles": 12, "records": 288},
        ),
        (town.fcd_csv(tmp_path / "c", []), {"kind": "trace", "vehicles": 0, "records": 0}),
        (study_files.insite(tmp_path / "d"), {"transmitters": 2, "receivers": 154, "paths": 280}),
        (write(tmp_path / "e", "rssi,range\n1,2\n"), {"kind": "table", "rows": 1, "columns": 2}),
        (sites, {"kind": "sites", "sites": 2, "stations": 5}),
    ]:
        assert expected.items() <= inspect(path).items()
    command = [sys.executable, ROOT / "run_sim.py", "inspect", sites, "--json"]
    assert json.loads(subprocess.check_output(command)) == inspect(sites)
