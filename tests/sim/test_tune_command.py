"""`tune` and `predict` from end to end."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from bnn.tuning import parallel
from bnn.tuning.regression import Regression
from bnn.tuning.space import Range, Space
from bnn.tuning.strategies import RandomSearch
from bnn.tuning.study import Limits, Study
from run_sim import app
from scenarios.errors import InputError
from sim.cluster.pool import open_pool
from sim.experiments.predict import load_model, predict
from sim.experiments.tune import tune
from sim.experiments.tuning.journal import open_journal, read_journal
from sim.files.cluster_settings import ClusterSettings
from sim.files.scenario import load_scenario

STORED = Path(__file__).parent / "stored" / "tuning"
QUICK = [
    "cluster.backend=local",
    "search.epochs=16",
    "search.final_epochs=40",
    "space.units_1=[12,32]",
    "space.units_2=[12,32]",
]


def ranges(rows, seed):
    """Ranges to four anchors in a square of 10 m, ten times noisier in the east."""
    random = np.random.default_rng(seed)
    places = random.uniform(0, 10, (rows, 2))
    true = np.linalg.norm(places[:, None] - [[0, 0], [10, 0], [0, 10], [10, 10]], axis=2)
    noise = random.normal(size=true.shape) * (0.05 + 0.045 * places[:, :1])
    table = pd.DataFrame(np.hstack([true + noise, places]), columns=[*"abcd", "x", "y"])
    return table.assign(walk=[f"walk {row // 20}" for row in range(rows)])


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")
    ranges(1000, 0).to_csv(folder / "data.csv", index=False)
    ranges(400, 1).to_csv(folder / "test.csv", index=False)
    return folder


def tuned(files, out, trials, *changes, **options):
    changes = [*QUICK, f"search.max_trials={trials}", *changes]
    options = {"target": ["x", "y"], "group": "walk", "test": files / "test.csv", **options}
    return tune(files / "data.csv", out, changes=changes, **options)


def test_the_commands_write_a_model_that_predicts_as_scored(files, tmp_path):
    words = ["tune", files / "data.csv", "--target", "x,y", "--group", "walk", "--out", tmp_path]
    words += [
        "--test",
        files / "test.csv",
        *(f"--set={c}" for c in [*QUICK, "search.max_trials=70", "search.epochs=64"]),
    ]
    result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    summary = json.loads((tmp_path / "tune.json").read_text())
    trials = pd.read_csv(tmp_path / "trials.csv")
    winner = trials.loc[trials["error_m"].idxmin()]
    assert "70 trials" in result.stdout and summary["trials"] == len(trials) == 70
    assert summary["best"] == pytest.approx(dict(winner[list(summary["best"])]))
    assert summary["error_m"]["validation"] < winner["error_m"] * 1.001
    assert max(summary["error_m"].values()) < 0.7  # the mean would be 3.8 m off
    assert all(
        title in (tmp_path / "report.html").read_text() for title in ("Tuning curve", "mattered")
    )

    words = ["predict", tmp_path / "model.onnx", files / "test.csv", "--out", tmp_path]
    CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    table, truth = pd.read_csv(tmp_path / "predictions.csv"), ranges(400, 1)
    error_m = np.hypot(table["est_x"] - truth["x"], table["est_y"] - truth["y"])
    assert error_m.mean() == pytest.approx(summary["error_m"]["test"])

    truth[["d", "c", "b", "a"]].assign(x="", y="").to_csv(tmp_path / "new.csv", index=False)
    blind = predict(tmp_path, tmp_path / "new.csv", tmp_path)
    assert blind.error_m is None and np.allclose(blind.table["est_x"], table["est_x"])


def test_the_test_rows_change_nothing_but_the_test_error(files, tmp_path):
    (ranges(50, 2).drop(columns="walk") * 100).assign(walk="w").to_csv(tmp_path / "wild.csv")
    usual = tuned(files, tmp_path / "a", 14)
    wild = tuned(files, tmp_path / "b", 14, test=tmp_path / "wild.csv")
    assert (tmp_path / "a/model.onnx").read_bytes() == (tmp_path / "b/model.onnx").read_bytes()
    assert wild.error_m.test > 10 * usual.error_m.test


def test_a_bayesian_model_is_calibrated_and_wider_where_the_data_is_noisier(files, tmp_path):
    fixed = ["learning_rate=0.01", "dropout_1=0", "dropout_2=0", "scaler=standard", "components=4"]
    changes = [f"space.{change}" for change in fixed]
    result = tuned(files, tmp_path, 2, *changes, bayesian=True, method="random")
    table = predict(tmp_path, files / "test.csv", tmp_path).table
    assert result.error_m.test < 0.5 and 0.89 < result.coverage_95 < 0.99
    east = table["true_x"] > 5
    assert table["sigma_y"][east].mean() > 1.3 * table["sigma_y"][~east].mean()
    assert np.allclose(table["cov_x_x"], table["aleatoric_x"] ** 2 + table["epistemic_x"] ** 2)
    near, far = load_model(tmp_path)(np.array([[7.0] * 4, [2.0, 14, 14, 2]])).epistemic
    assert np.trace(far) > 2 * np.trace(near) > 0


def test_an_interrupted_study_resumes_and_another_leaves_it_alone(files, tmp_path, monkeypatch):
    whole = Regression.__call__

    def interrupted(self, config, seed):
        if seed == 5:
            raise KeyboardInterrupt
        return whole(self, config, seed)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Regression, "__call__", interrupted)
        tuned(files, tmp_path, 8)
    (journal,) = tmp_path.iterdir()
    before = read_journal(journal)
    journal.write_bytes(journal.read_bytes() + b'{"number": 5, "conf')
    assert tuned(files, tmp_path, 8).trials == 8
    assert tuned(files, tmp_path, 2, "seed=1").trials == 2
    after = read_journal(journal)
    assert len(before) == 5 and after[:5] == before and [t.number for t in after] == [*range(8)]


def test_when_every_trial_diverges_the_message_says_so(files, tmp_path):
    with pytest.raises(InputError, match=r"None of 3 trials .* It diverged"):
        tuned(files, tmp_path, 3, "space.learning_rate=1e12", "space.weight_decay=10")


def test_a_study_is_run_by_one_command_at_a_time(tmp_path):
    with (
        open_journal(tmp_path, "a"),
        pytest.raises(InputError, match="another"),
        open_journal(tmp_path, "a"),
    ):
        pass


def test_a_stored_study_still_resumes_and_a_stored_model_still_predicts(tmp_path):
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    assert predict(tmp_path, tmp_path / "data.csv", tmp_path).error_m == pytest.approx(
        1.28389, rel=1e-4
    )
    (journal,) = tmp_path.glob("study-*.jsonl")
    stored = read_journal(journal)
    assert tuned(tmp_path, tmp_path, 5, test=None).trials == 5
    assert len(stored) == 4 and read_journal(journal)[:4] == stored


@pytest.mark.parametrize(
    "text,message",
    [
        ('{"format_version": 2}\n{"new": 1}\n', "newer"),
        ('{"format_version": 1}\n{"number": "x"}\n', "line 2: damaged"),
        ("", "line 1: damaged"),
    ],
)
def test_a_study_that_cannot_be_read_is_kept(tmp_path, text, message):
    (tmp_path / "study-a.jsonl").write_text(text)
    with pytest.raises(InputError, match=message), open_journal(tmp_path, "a"):
        pass
    assert (tmp_path / "study-a.jsonl").read_text() == text


def test_predict_refuses_what_is_no_model_and_a_table_without_its_columns(files, tmp_path):
    with pytest.raises(InputError, match=r"not a model\.onnx"):
        predict(files / "data.csv", files / "data.csv", tmp_path)
    ranges(5, 0).drop(columns="c").to_csv(tmp_path / "few.csv", index=False)
    with pytest.raises(InputError, match="no column is named c"):
        predict(STORED, tmp_path / "few.csv", tmp_path)


def test_on_ray_trials_share_workers_and_the_study_outlives_one():
    class Mortal:
        """Its errors are its process's id."""

        rungs = (1, 2)

        def warm_up(self):
            pass

        def __call__(self, config, seed):
            if seed == 3:
                os._exit(1)
            yield from (None, 1 / (seed - 5) ** 2 * 0 + os.getpid(), os.getpid())

    space = Space({"a": Range(0, 1, (0, 1))})
    study = Study(RandomSearch(space, None, 0), Mortal.rungs, Limits(1e6, max_trials=12))
    with open_pool(ClusterSettings()) as pool:
        pool.start()
        parallel.search(study, Mortal(), workers=2)
    failed = {trial.number: trial.note[:16] for trial in study.trials if trial.state != "complete"}
    assert failed == {3: "Its process died", 5: "ZeroDivisionErro"} and len(study.trials) == 12
    workers = {error for trial in study.trials for error in trial.errors}
    assert len(workers) <= 3 and os.getpid() not in workers


def test_a_scenario_is_tuned_without_its_test_vehicles(small, tmp_path, monkeypatch):
    from sim.build.builder import Builder

    rays, asked = Builder.rays, set()
    monkeypatch.setattr(Builder, "rays", lambda self, split: asked.add(split) or rays(self, split))
    poor = small.changed({"training.steps": 1, "training.student_steps": 5})
    (tmp_path / "scenario.toml").write_text(poor.to_toml())
    changes = ["search.stations=1", "search.max_trials=2", "space.training.steps=[100,150]"]
    result = tune(tmp_path, tmp_path / "out", changes=changes)
    better = load_scenario(tmp_path / "out")
    assert better == poor.changed(result.best) and better.training.steps >= 100
    assert asked == {"survey", "calibration"} and result.error_m.test is None
    with pytest.raises(InputError, match="would replace yours"):
        tune(tmp_path, tmp_path)


def test_averaged_networks_are_no_worse_than_the_winner_and_predict_as_scored(files, tmp_path):
    alone = tuned(files, tmp_path, 30)
    several = tuned(files, tmp_path, 30, "search.members=5")
    assert several.best == alone.best
    assert several.error_m.validation <= alone.error_m.validation
    assert predict(tmp_path, files / "test.csv", tmp_path).error_m == several.error_m.test
    with pytest.raises(InputError, match="one network"):
        tuned(files, tmp_path, 30, "search.members=5", bayesian=True)
