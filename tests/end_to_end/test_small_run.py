import json

import pandas as pd
import pytest

from sim.experiments.run import run


@pytest.fixture(scope="module")
def on_ray(small, tmp_path_factory):
    out = tmp_path_factory.mktemp("ray")
    run(small.changed({"cluster.backend": "ray"}), out=out, likelihoods=True)
    return out


def test_real_actors_track_the_small_district(on_ray, small_builder):
    summary = json.loads((on_ray / "summary.json").read_text())
    tracks = pd.read_csv(on_ray / "tracks.csv")
    assert len(tracks) == len(small_builder.world.test) == 120
    assert summary["stations"] == 9
    assert summary["error_m"]["p50"] < 0.15
    assert summary["under_1m"] > 0.8
    assert summary["coverage_95"] > 0.8
    assert summary["messages"] > 0
    assert (tracks["latency_ms"][tracks["stations"] > 0] > 0).all()
    assert (on_ray / "report.html").stat().st_size > 100_000


def test_both_backends_write_the_same_tracks(on_ray, small, tmp_path):
    run(small, out=tmp_path, likelihoods=True)
    ours, theirs = (pd.read_csv(out / "tracks.csv", dtype=str) for out in (tmp_path, on_ray))
    pd.testing.assert_frame_equal(
        ours.drop(columns="latency_ms"), theirs.drop(columns="latency_ms")
    )
    assert (tmp_path / "likelihoods.csv").read_bytes() == (on_ray / "likelihoods.csv").read_bytes()


def test_a_tilde_from_python_is_the_home_folder(small, tmp_path, monkeypatch):
    monkeypatch.setattr("os.path.expanduser", lambda text: text.replace("~", str(tmp_path), 1))
    run(small.changed({"replay.duration_s": 2}), out="~/mine")
    assert (tmp_path / "mine/tracks.csv").is_file()
