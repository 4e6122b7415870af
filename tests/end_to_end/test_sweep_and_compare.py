import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from scenarios.errors import InputError
from sim.experiments.compare import compare
from sim.experiments.run import run
from sim.experiments.sweep import sweep
from sim.files.scenario import Scenario
from sim.replay.play import ReplayJob
from sim.results.results import load_results

EXAMPLES = Path(__file__).parents[2] / "examples"
RULE = """
from nodes.tracking.gaussian import Gaussian

def rule(prior, likelihoods):
    used = [prior, *likelihoods[:{}]]
    return Gaussian(sum(each.information for each in used), sum(each.vector for each in used))
"""


@pytest.fixture(scope="module")
def plain_run(small):
    return run(small)


@pytest.fixture
def plays(monkeypatch):
    """The seed of each replay that a sweep makes in this process. Seed 13 is cut off, once."""
    seeds, play = [], ReplayJob.__call__

    def counted(job):
        seeds.append(job.scenario.seed)
        if seeds.count(13) == 1 and seeds[-1] == 13:
            raise KeyboardInterrupt
        return play(job)

    monkeypatch.setattr(ReplayJob, "__call__", counted)
    return seeds


def example(name, scenario, folder, monkeypatch, *options):
    (folder / "scenario.toml").write_text(scenario.to_toml())
    monkeypatch.chdir(folder)
    monkeypatch.setattr(sys, "argv", [name, "scenario.toml", *options])
    runpy.run_path(str(EXAMPLES / name), run_name="__main__")


def test_a_sweep_on_ray_gives_the_tracks_of_a_plain_run(small, plain_run, tmp_path):
    sweep(small.changed({"cluster.backend": "ray"}), ["backhaul.loss=0.9,0"], out=tmp_path)
    lossy, clean = pd.read_csv(tmp_path / "sweep.csv").to_dict("records")
    assert (lossy["backhaul.loss"], clean["backhaul.loss"]) == (0.9, 0)
    assert lossy["p50_m"] > clean["p50_m"] == pytest.approx(plain_run.summary.error_m.p50)
    stored = load_results(tmp_path / clean["run"]).tracks
    pd.testing.assert_frame_equal(
        stored.drop(columns="latency_ms"), plain_run.tracks.drop(columns="latency_ms")
    )


def test_an_interrupted_sweep_resumes(small, tmp_path, plays):
    brief = small.changed({"replay.duration_s": 5})
    with pytest.raises(KeyboardInterrupt):
        sweep(brief, ["seed=1,13"], out=tmp_path)
    assert not (tmp_path / "sweep.csv").exists()
    swept = sweep(brief, ["seed=13,1,2"], out=tmp_path)
    assert plays == [1, 13, 13, 2]
    seeds = [load_results(tmp_path / each).summary.seed for each in swept.table["run"]]
    assert seeds == swept.table["seed"].tolist() == [13, 1, 2]


def test_an_edited_plug_in_is_swept_again(small, tmp_path, plays):
    medians_m = []
    for likelihoods in (1, 9):
        (tmp_path / "mine.py").write_text(RULE.format(likelihoods))
        mine = small.changed({"fusion.rule": f"{tmp_path}/mine.py:rule", "replay.duration_s": 5})
        medians_m.append(sweep(mine, ["seed=0"], out=tmp_path).table["p50_m"][0])
    assert plays == [0, 0]
    assert medians_m[0] != medians_m[1]


def test_rules_are_compared_on_the_likelihoods_of_a_plain_run(small, plain_run, tmp_path):
    text = str(compare(small, out=tmp_path, rules=["robust", "product"]))
    table = pd.read_csv(tmp_path / "compare.csv", index_col="method")
    summary, robust = plain_run.summary, table.loc["robust"]
    assert robust["p50_m"] == pytest.approx(summary.error_m.p50)
    assert robust["log_likelihood"] == pytest.approx(summary.log_likelihood)
    assert table.loc["product", "log_likelihood"] != robust["log_likelihood"]
    assert "Log-likelihood" in text and "Differences from robust" in text


def test_methods_are_compared_on_the_same_positions(small, plain_run, tmp_path):
    compare(small, out=tmp_path, methods=["BBK", "gnss"])
    header = "method,p50_m,p95_m,under_1m,coverage_95,inference_ms,training_s"
    assert (tmp_path / "compare.csv").read_text().startswith(header)
    errors = pd.read_csv(tmp_path / "errors.csv")
    assert len(errors) == plain_run.summary.positions
    assert errors["bbk_m"].median() == pytest.approx(plain_run.summary.error_m.p50)
    gap = pd.read_csv(tmp_path / "intervals.csv", index_col=[0, 1]).loc["gnss", "p50_m"]
    assert gap["difference"] == pytest.approx(errors["gnss_m"].median() - errors["bbk_m"].median())
    assert gap["difference_low"] > 0


@pytest.mark.parametrize(
    ("chosen", "message"),
    [
        ({"methods": ["bbk", "gnns"]}, "--methods: 'gnns' is none of .* nearest method is gnss"),
        ({"rules": ["robust", "produkt"]}, "--rules: 'produkt' is none of robust, product"),
        ({"methods": ["bbk"], "rules": ["robust"]}, "give one of them"),
    ],
)
def test_a_bad_comparison_is_refused_before_any_work(tmp_path, chosen, message):
    with pytest.raises(InputError, match=message):
        compare(Scenario(), out=tmp_path / "out", **chosen)
    assert not (tmp_path / "out").exists()


def test_the_tutorial_on_site_counts_runs(small, plain_run, tmp_path, monkeypatch, capsys):
    example("how_many_sites.py", small, tmp_path, monkeypatch)
    table = pd.read_csv(tmp_path / "results/sites/sweep.csv")
    assert table["stations"].tolist() == [6, 9]
    assert table["positions"].tolist() == [plain_run.summary.positions] * 2
    assert "90% of positions within 1 m." in capsys.readouterr().out


def test_the_robustness_page_makes_the_clean_run_once(small, tmp_path, monkeypatch, plays, capsys):
    example("robustness.py", small, tmp_path, monkeypatch, "--only", "blockers,wrong-station")
    table = pd.read_csv(tmp_path / "results/robustness/robustness.csv")
    assert table["value"].tolist() == ["0.0", "0.3", "1.0", "[]", "[0]"]
    assert len(plays) == table["run"].nunique() == 4
    assert np.isfinite(table["coverage_95"]).all()
    assert "station 0 is one of six or more" in capsys.readouterr().out


def test_every_disturbance_is_a_valid_sweep_that_starts_from_the_defaults():
    script = runpy.run_path(str(EXAMPLES / "robustness.py"))
    for name in script["DISTURBANCES"]:
        clean, *disturbed = script["grid_of"](name, Scenario()).scenarios
        base = script["three_sites"](Scenario()) if name in script["TRAINED"] else Scenario()
        assert clean.model_dump() == base.model_dump() and disturbed
