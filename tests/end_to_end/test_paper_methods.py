"""The baselines, the figures and the examples of plugging in, on the small traced scenario."""

import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from scenarios.errors import InputError
from sim.build.builder import Builder
from sim.cluster.pool import open_pool
from sim.experiments.baselines.fixes import Fixes, Heard
from sim.experiments.figures import plane
from sim.experiments.figures.tracking import LIKE_PAPER, papers_conditions
from sim.experiments.methods import METHODS
from sim.experiments.reproduce import reproduce, write_figure
from sim.files.scenario import Scenario
from sim.results.scores import errors_m, score

EXAMPLES = Path(__file__).parents[2] / "examples"
BRIEF = {
    "cluster.backend": "local",
    "model.tcn.width": 4,
    "model.tcn.steps": 20,
    "model.tcn.batch": 16,
    "model.autoencoder.width": 1,
    "model.autoencoder.steps": 3,
    "model.autoencoder.student_steps": 2,
    "model.autoencoder.batch": 8,
    "model.autoencoder.thin": 1,
    "model.autoencoder.max_snapshots": 100,
}


@pytest.fixture(scope="module")
def scenario(small):
    return small.changed(BRIEF)


def builder_of(scenario, changes=()):
    with open_pool(scenario.cluster) as pool:  # a local pool holds nothing open
        return Builder(scenario.changed(changes), pool)


@pytest.fixture(scope="module")
def trials(scenario):
    builder = builder_of(scenario)
    return {name: method(builder) for name, method in METHODS.items()}


def test_every_method_is_scored_on_the_same_positions_and_says_what_it_is(trials):
    columns = ["time_s", "vehicle", "x_m", "y_m"]
    for name, trial in trials.items():
        pd.testing.assert_frame_equal(trial.tracks[columns], trials["bbk"].tracks[columns])
        assert score(trial.tracks).availability > 0.9
        assert trial.inference_ms > 0 or name == "gnss"
    assert "width 1 (the paper: 64)" in trials["autoencoder"].note
    assert "20 steps of 16" in trials["tcn"].note


def test_tracking_improves_on_raw_gnss_and_stays_honest(trials):
    scores = score(trials["gnss"].tracks)
    assert 0.5 < scores.p50_m < 2 * np.sqrt(2 * np.log(2))  # the median of the readings
    assert scores.coverage_95 > 0.8


def test_the_ekfs_are_well_under_a_metre_with_three_sites_in_sight():
    builder = builder_of(Scenario().changed({"cluster.backend": "local", "sites.count": 7}))
    three = sum(rays.line_of_sight() for rays in builder.rays("test")) >= 3
    assert three.sum() >= 20
    assert np.median(errors_m(METHODS["ekf"](builder).tracks)[three]) < 0.4
    assert np.median(errors_m(METHODS["ekf_range"](builder).tracks)[three]) < 0.25


def test_time_differences_do_not_need_the_vehicles_clock(scenario, trials):
    adrift = METHODS["ekf"](builder_of(scenario, {"radio.clock_error_ns": 20}))
    assert score(adrift.tracks).p50_m < 1.5 * score(trials["ekf"].tracks).p50_m


def test_neighbours_beat_gnss_and_the_default_beats_them(trials):
    median_m = {name: score(trial.tracks).p50_m for name, trial in trials.items()}
    assert median_m["bbk"] < median_m["knn"] < 0.6 * median_m["gnss"]


def test_a_baseline_is_cached_and_tuned_without_the_test_vehicles(scenario, trials):
    again = METHODS["knn"](builder_of(scenario))
    pd.testing.assert_frame_equal(again.tracks, trials["knn"].tracks)
    assert again.training_s == trials["knn"].training_s
    other = METHODS["ekf"](builder_of(scenario, {"seed": 5, "replay.vehicles": 1}))
    assert other.note == trials["ekf"].note
    assert other.tracks["vehicle"].nunique() == 1


def test_the_nearest_station_is_the_best_sector_of_the_first_site_to_hear():
    station, nothing = np.array([0, 1, 3, 2]), np.zeros((4, 3))
    fixes = Fixes(np.array([7, 7, 7, 9]), station, nothing, np.zeros((4, 3, 3)))
    heard = Heard(fixes, power=np.array([30, 50, 900, 40]), tap=np.array([10, 12, 80, 5]))
    assert heard.nearest(np.array([0, 0, 1, 1])).station.tolist() == [1, 2]
    assert heard.strongest().station.tolist() == [3, 2]


def numbers(scenario, figure, out):
    summary = str(reproduce(figure, scenario, out=out))
    (page,) = out.glob("*.html")
    assert str(page) in summary
    assert "plotly" in page.read_text()
    return pd.read_csv(page.with_suffix(".csv"), index_col="quantity", dtype={"paper": str})


def test_figures_5_and_6_on_a_short_budget(tmp_path):
    builder = builder_of(Scenario().changed({**BRIEF, "training.teacher_samples": 10}))
    budget = replace(plane.BUDGET, steps=700, student_steps=100, thin=2)
    aleatoric, epistemic = plane.figure_5(builder, budget), plane.figure_6(builder, budget)
    assert all(number.ours < 10 for number in aleatoric.numbers)
    ours = epistemic.table.set_index("quantity")["ours"]
    assert ours["BBK, cached teacher: correlation with the teacher's sigma"] > 0.9
    write_figure("fig6", epistemic, tmp_path)
    assert "about 0.5" in (tmp_path / "fig6.csv").read_text()


def test_figure_7_has_the_papers_values_beside_ours(scenario, tmp_path):
    table = numbers(scenario, "Figure 7", tmp_path)
    assert table["paper"]["L = 40: mean error (m)"] == "about 0.6"
    assert table["ours"].between(0, 300).all()


def test_figure_8_counts_every_heard_position(scenario, trials, tmp_path):
    table = numbers(scenario, "8", tmp_path)
    counted = table.index.str.extract(r"(\d+) positions")[0].dropna().astype(int).sum()
    assert counted == trials["bbk"].tracks["epistemic_m"].notna().sum()


def test_the_papers_conditions():
    changed = papers_conditions(Scenario(), surveyed=10_372)
    assert changed.traffic.survey_share * 10_372 == pytest.approx(2593)
    assert (changed.training.snapshots, changed.training.displaced_copies) == (36, 0)
    assert (changed.fusion.motion, changed.fusion.rule) == ("random_walk", "product")
    assert changed.radio.tx_power_dbm == 44


def test_figures_9_and_10_agree_with_the_methods(scenario, trials, tmp_path, monkeypatch):
    # Training again under the paper's conditions would take a minute.
    walking = scenario.changed({"fusion.motion": "random_walk"})
    monkeypatch.setattr("sim.experiments.figures.tracking.papers_conditions", lambda *_: walking)
    nine, ten = (numbers(scenario, name, tmp_path / name) for name in ("fig9", "fig10"))
    tracks = trials["bbk"].tracks
    assert nine["ours"]["Mean sites in line of sight"] == pytest.approx(tracks["los_sites"].mean())
    assert ten["ours"]["bbk: median error (m)"] == pytest.approx(np.median(errors_m(tracks)))
    assert ten["paper"].dropna().to_dict() == {
        f"{LIKE_PAPER}: median error (m)": "0.46",
        f"{LIKE_PAPER}: within 1 m (%)": "87",
    }


def test_an_unknown_figure_is_refused_before_any_work(tmp_path):
    with pytest.raises(InputError, match=r"'fig4' is none of fig5"):
        reproduce("fig4", out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_the_example_model_learns(scenario):
    changes = {
        "model.kind": f"{EXAMPLES}/own_model.py:train",
        "training.steps": 150,
        "training.student_steps": 10,
        "training.teacher_samples": 3,
    }
    assert score(METHODS["bbk"](builder_of(scenario, changes)).tracks).p50_m < 5


def test_the_example_students_find_a_vehicle_in_sight(scenario, tmp_path):
    (tmp_path / "scenario.toml").write_text(scenario.to_toml())
    runpy.run_path(str(EXAMPLES / "own_student.py"))["main"](tmp_path / "students", tmp_path)
    tracks = METHODS["bbk"](builder_of(scenario, {"model.kind": str(tmp_path / "students")})).tracks
    assert np.median(errors_m(tracks[tracks["los_sites"] >= 2])) < 3


def test_the_example_rule_tracks(scenario):
    changes = {"fusion.rule": f"{EXAMPLES}/own_rule.py:one_vote_a_site"}
    assert score(METHODS["bbk"](builder_of(scenario, changes)).tracks).p50_m < 0.3
