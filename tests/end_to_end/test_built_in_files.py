"""The files that ship for the built-in scenario. `make builtin` renews them when these fail."""

import json
import subprocess
import sys

import numpy as np
import pytest

from bnn.runtime.student import Student
from scenarios.radio.packing import unpack
from sim.build.builder import Builder
from sim.build.training import Training
from sim.cluster.pool import open_pool
from sim.experiments.shipped import MOST_BYTES, Watched, build_all
from sim.files.cache import SHIPPED
from sim.files.scenario import Scenario
from sim.replay.calibrate import calibrate, calibration_key, fit_calibration
from sim.replay.sensed import sense

BUILT_IN = Scenario().changed({"cluster.backend": "local"})


class Frozen(Watched):
    def find(self, stage, key):
        path = super().find(stage, key)
        assert path is not None, f"no shipped {stage} fits: run `make builtin`"
        return path


@pytest.fixture
def builder(tmp_path):
    with open_pool(BUILT_IN.cluster) as pool:
        yield Builder(BUILT_IN, pool, Frozen(tmp_path))


def test_the_shipped_files_are_just_those_that_the_scenario_uses(tmp_path):
    cache, files = Frozen(tmp_path), list(SHIPPED.glob("*/*"))
    build_all(cache, BUILT_IN)
    assert cache.used == {(file.parent.name, file.stem) for file in files}
    assert sum(file.stat().st_size for file in files) <= MOST_BYTES


def test_todays_code_trains_the_shipped_student(builder):
    shipped = builder.students()
    station = sorted(range(57), key=lambda n: len(shipped[n]))[10]
    (again,) = Training.of(BUILT_IN.model, BUILT_IN.training).run([builder.survey(station)])
    air = builder.air("calibration")[station]
    adcpm = np.concatenate([each for _, each in air.detections(air.audible()[:300])])
    old, new = Student(shipped[station]), Student(again.onnx)
    # Another processor rounds differently, and training carries that forward.
    assert len(new.atlas.templates) == pytest.approx(len(old.atlas.templates), rel=0.02)
    apart_m = np.linalg.norm(old(adcpm).mean - new(adcpm).mean, axis=1)
    assert np.median(apart_m) < 0.05
    assert np.median(old(adcpm).core[:, 0, 0]) == pytest.approx(
        np.median(new(adcpm).core[:, 0, 0]), rel=0.25
    )


def test_todays_code_traces_the_shipped_rays(builder):
    shipped = builder.rays("test")
    site = int(np.argmin([len(rays.gain) or np.inf for rays in shipped]))
    again = unpack(builder._tracing("test").run(builder.world.sites.position_m[site]))
    assert len(again.gain) == pytest.approx(len(shipped[site].gain), rel=0.03)
    power = [np.bincount(r.owner, np.abs(r.gain) ** 2, len(r)) for r in (again, shipped[site])]
    assert np.mean(np.isclose(*power, rtol=0.05, atol=0)) > 0.98


def test_todays_code_fits_the_shipped_calibration(builder):
    again = fit_calibration(sense(builder, "calibration"), BUILT_IN.fusion)
    for name, shipped in vars(calibrate(builder).calibration).items():
        np.testing.assert_allclose(getattr(again, name), shipped, atol=0.1, err_msg=name)


@pytest.mark.parametrize(
    ("change", "stage"),
    [
        ({"radio.tx_power_dbm": 20}, "students"),
        ({"training.seed": 1}, "students"),
        ({"sites.tilt_deg": 10}, "students"),
        ({"fusion.rule": "product"}, "calibration"),
        ({"traffic.survey_seed": 5}, "traffic"),
    ],
)
def test_a_changed_setting_never_reuses_them(builder, change, stage):
    changed = Builder(BUILT_IN.changed(change), builder.pool, builder.cache)
    with pytest.raises(AssertionError, match=f"no shipped {stage}"):
        calibrate(changed)


def test_only_what_depends_on_a_setting_is_rebuilt(builder):
    def other(change):
        return Builder(BUILT_IN.changed(change), builder.pool, builder.cache)

    assert calibration_key(other({"seed": 9, "backhaul.loss": 0.1})) == calibration_key(builder)
    assert other({"radio.tx_power_dbm": 20}).ray_keys("test") == builder.ray_keys("test")
    assert not {*other({"radio.carrier_ghz": 26}).ray_keys("test")} & {*builder.ray_keys("test")}


def test_it_runs_and_is_accurate_without_sumo_sionna_or_torch(tmp_path):
    script = """
import sys
sys.modules.update(dict.fromkeys(["sionna", "mitsuba", "sumo", "sumolib"]))
import bbk_sim
bbk_sim.run(bbk_sim.load_scenario(None, ["cluster.backend=local"]), out="out")
assert "torch" not in sys.modules
"""
    (tmp_path / "run.py").write_text(script)
    subprocess.run([sys.executable, "run.py"], cwd=tmp_path, check=True)
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert (summary["stations"], summary["positions"], summary["vehicles"]) == (57, 2500, 20)
    assert summary["error_m"]["p50"] <= 0.05
    assert summary["under_1m"] >= 0.97
    assert 0.9 <= summary["coverage_95"] <= 0.98
