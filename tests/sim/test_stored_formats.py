"""Files as the first release stored them. Results and studies are opened beside their code."""

import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bbk_sim
from scenarios.radio.air import Air, Sector
from scenarios.radio.keys import moment_keys
from scenarios.radio.packing import unpack
from scenarios.radio.rays import LIGHT_MPS
from scenarios.radio.settings import RadioSettings
from scenarios.settings import SiteSettings
from scenarios.studies.reading import read_study
from sim.files.cache import Cache

STORED = Path(__file__).resolve().with_name("stored")
# One station of the built-in district, and twelve positions in its sight.
STATION = STORED / "station-1"
SITE_M, SECTOR = [0, -400, 25], Sector("stored", 180, 15)
POSITIONS_M = pd.read_csv(STATION / "positions.csv").to_numpy()


@pytest.fixture
def rays():
    return unpack(Cache(STATION, shipped=None).require("rays", "site"))


def test_a_scenario_keeps_every_setting():
    written = tomllib.loads((STORED / "scenario-1/scenario.toml").read_text())
    written["city"]["rays"] = str(STORED / "ray-tables-1")
    scenario = bbk_sim.load_scenario(STORED / "scenario-1").model_dump(mode="json")

    def compare(expected, found):
        for key, value in expected.items():
            if isinstance(value, dict):
                compare(value, found[key])
            else:
                assert found[key] == value, key

    compare(written, scenario)


def test_traced_rays_keep_their_lengths_and_directions(rays):
    line_m = POSITIONS_M - SITE_M
    length_m = np.linalg.norm(line_m, axis=1)
    np.testing.assert_allclose(rays.delay_s[rays.direct] * LIGHT_MPS, length_m, atol=1e-3)
    np.testing.assert_allclose(rays.at_site[rays.direct], line_m / length_m[:, None], atol=1e-3)
    free_space = LIGHT_MPS / 28e9 / (4 * np.pi * length_m)
    np.testing.assert_allclose(np.abs(rays.gain[rays.direct]), free_space, rtol=0.01)


def test_a_student_still_finds_its_vehicles(rays):
    keys = moment_keys(0, np.full(len(rays), "car"), np.arange(len(rays), dtype=float))
    air = Air(RadioSettings(), 352, SECTOR, rays, keys, 0 * POSITIONS_M)
    said = bbk_sim.load_student(STATION / "student.onnx")(air.adcpm(np.arange(len(rays))))
    assert np.median(np.linalg.norm(said.mean[:, :3] - POSITIONS_M, axis=1)) < 1


def test_ray_tables_keep_every_path():
    west, east = read_study(STORED / "ray-tables-1", SiteSettings()).rays
    assert np.diff(west.start).tolist() == np.diff(east.start).tolist() == [1, 1, 1, 0]
    assert west.delay_s[1] * LIGHT_MPS == pytest.approx(30)
    assert np.angle(west.gain[1], deg=True) == pytest.approx(-87.228, abs=0.01)
