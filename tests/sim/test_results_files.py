import csv
import dataclasses
import errno
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyproj import Geod

from scenarios.city.frame import Frame
from scenarios.errors import InputError
from sim.files.scenario import Scenario
from sim.results.folder import csv_bytes, read_csv, write_files
from sim.results.results import load_results, make_results
from sim.results.write import check_results_folder, write_results
from tests.sim import made_up

STORED = Path(__file__).with_name("stored") / "results-1"
NAMES = ["=1+1", "007", "NA", "<script>\x1b[2J", 'a,"b"']
DRIVES = made_up.drives(NAMES, 30)
LIKELIHOODS = pd.DataFrame({"time_s": [0.0], "vehicle": ["=1+1"], "station": [4]})
CONTRACT = (
    "time_s,vehicle,x_m,y_m,z_m,est_x_m,est_y_m,est_z_m,cov_xx,cov_xy,cov_yy,cov_zz,stations,"
    "sites,los_sites,latency_ms,protection_m"
)


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    world = made_up.world(DRIVES, Frame(60.17, 24.94), ["\x1b[31mA", "B", "C", "D"], ["Flat."])
    record = made_up.record(DRIVES, likelihoods=LIKELIHOODS, silent_stations=(1,))
    return write_results(record, world, Scenario(), tmp_path_factory.mktemp("é x") / "out")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_the_summary_is_what_anyone_computes_from_the_table(written):
    assert (written.folder / "tracks.csv").read_text().startswith(CONTRACT)
    tracks = pd.read_csv(written.folder / "tracks.csv")
    summary = json.loads((written.folder / "summary.json").read_text())
    error_m = np.hypot(tracks.x_m - tracks.est_x_m, tracks.y_m - tracks.est_y_m).fillna(np.inf)
    assert len(tracks) == len(DRIVES) and np.isinf(error_m).any()
    assert summary["error_m"]["p50"] == pytest.approx(np.median(error_m))
    assert summary["error_m"]["mean"] is None
    assert summary["under_1m"] == pytest.approx((error_m < 1).mean())
    assert summary["availability"] == pytest.approx(tracks.est_x_m.notna().mean())
    assert summary["latency_ms"]["p99"] == pytest.approx(tracks.latency_ms.quantile(0.99))
    exceeded = (error_m > tracks.protection_m).sum() / tracks.est_x_m.count()
    assert summary["protection_m"]["exceeded"] == pytest.approx(exceeded)
    assert (summary["stations"], summary["messages"], summary["bytes"]) == (12, 900, 81_000)
    assert summary["settings"]["radio"]["carrier_ghz"] == 28
    assert summary["hardware"]["cores"] > 0 and "numpy" in summary["versions"]


def test_degrees_lie_where_a_geodesic_puts_them(written):
    tracks = written.tracks.dropna(subset="est_x_m")
    centre = np.full(len(tracks), 24.94), np.full(len(tracks), 60.17)
    bearing, _, distance_m = Geod(ellps="WGS84").inv(*centre, tracks.est_lon, tracks.est_lat)
    assert np.allclose(distance_m * np.sin(np.radians(bearing)), tracks.est_x_m, atol=1e-3)
    assert np.allclose(distance_m * np.cos(np.radians(bearing)), tracks.est_y_m, atol=1e-3)


def test_geojson_holds_every_point_and_never_bridges_a_gap(written):
    features = json.loads((written.folder / "tracks.geojson").read_text())["features"]
    for kind, columns in [("true", ["lon", "lat"]), ("estimated", ["est_lon", "est_lat"])]:
        expected = written.tracks.set_index(["vehicle", "time_s"])[columns].dropna()
        lines = [each for each in features if each["properties"]["track"] == kind]
        assert sum(len(each["properties"]["time_s"]) for each in lines) == len(expected)
        for each in lines:
            vehicle, times_s = each["properties"]["vehicle"], each["properties"]["time_s"]
            assert set(np.diff(times_s)) <= {1.0}
            points = np.reshape(each["geometry"]["coordinates"], (-1, 2))
            assert np.allclose(points, expected.loc[vehicle].loc[times_s], rtol=0, atol=1e-8)


def test_names_stay_text_in_a_spreadsheet_and_a_terminal(written):
    with (written.folder / "tracks.csv").open(newline="") as file:
        assert {row["vehicle"] for row in csv.DictReader(file)} == {"'=1+1", *NAMES[1:]}
    assert "\x1b" not in str(written)
    assert "Flat." in str(written) and "silent, with too little survey" in str(written)


def test_results_are_read_back_to_the_bit(written):
    loaded = load_results(str(written.folder))
    pd.testing.assert_frame_equal(loaded.tracks, written.tracks, check_exact=True)
    pd.testing.assert_frame_equal(loaded.likelihoods, LIKELIHOODS)
    assert loaded.summary == written.summary
    assert str(loaded) == str(written)


@settings(max_examples=60)
@given(st.lists(st.text("=+-@'\",;\t\r\n 1.aé", max_size=5), min_size=1, max_size=4))
def test_any_name_is_harmless_and_comes_back(tmp_path_factory, names):
    path = tmp_path_factory.getbasetemp() / "names.csv"
    path.write_bytes(csv_bytes(pd.DataFrame({"number": -1.5, "name": names})))
    assert read_csv(path, ["name"]).to_numpy().tolist() == [[-1.5, name] for name in names]
    with path.open(newline="", encoding="utf-8") as file:
        for row in csv.DictReader(file):
            if row["name"].lstrip().startswith(tuple("=+-@")):
                assert np.isfinite(float(row["name"]))


def test_the_first_format_still_opens():
    results = load_results(STORED)
    error_m = np.hypot(*(results.tracks[f"est_{x}_m"] - results.tracks[f"{x}_m"] for x in "xy"))
    assert results.summary.format_version == 1
    assert results.summary.error_m.p50 == pytest.approx(np.median(error_m.fillna(np.inf)))
    assert set(results.tracks["vehicle"]) == {"007", "=1+1"}
    assert "2 test vehicles" in str(results)
    assert len(results.plot().data[0].x) == error_m.count()
    assert [line.name for line in results.plot_tracks().data] == ["True", "Estimated"]
    assert results.plot_over_time().data and results.plot_calibration().data


@pytest.mark.parametrize(
    ("name", "edit", "message"),
    [
        ("summary.json", lambda text: text.replace('version": 1', 'version": 9', 1), "newer"),
        ("summary.json", lambda text: text[:200], "not JSON"),
        ("summary.json", lambda text: "[]", "not the summary of a run"),
        ("summary.json", lambda text: text.replace('"rounds"', '"r"'), "rounds: Field required"),
        ("tracks.csv", lambda text: "\n".join(text.splitlines()[:4]), "cut off"),
        ("tracks.csv", lambda text: text.replace(",", ";"), "not a table that bbk-sim wrote"),
        ("tracks.csv", lambda text: "", "not a table that bbk-sim wrote"),
    ],
)
def test_a_damaged_result_is_refused_by_name(tmp_path, name, edit, message):
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    (tmp_path / name).write_text(edit((tmp_path / name).read_text()))
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        load_results(tmp_path)


def test_a_folder_without_results_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"holds no summary\.json"):
        load_results(tmp_path)


def test_a_new_run_leaves_nothing_of_the_old_one_and_keeps_the_users_files(written, tmp_path):
    shutil.copytree(written.folder, tmp_path, dirs_exist_ok=True)
    (tmp_path / "mine.txt").write_text("keep")
    write_results(made_up.record(DRIVES), made_up.world(DRIVES), Scenario(), tmp_path)
    assert set(contents(tmp_path)) == {"mine.txt", "report.html", "summary.json", "tracks.csv"}
    assert "lon" not in load_results(tmp_path).tracks


def test_a_full_disk_leaves_the_earlier_results(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    write_files(tmp_path, {"a": b"old", "b": b"old"})
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(InputError, match=r"No space left.*Earlier results are unchanged"):
        write_files(tmp_path, {"a": b"new", "b": b"new"})
    assert contents(tmp_path) == {"a": b"old", "b": b"old"}


@pytest.mark.parametrize("moves", range(4))
def test_ctrl_c_after_any_rename_leaves_the_earlier_results(tmp_path, monkeypatch, moves):
    write_files(tmp_path, {"a": b"old", "b": b"old"})
    replace, made = Path.replace, []

    def interrupted(source, target):
        made.append(replace(source, target))
        if len(made) == moves + 1:
            raise KeyboardInterrupt

    monkeypatch.setattr(Path, "replace", interrupted)
    with pytest.raises(KeyboardInterrupt):
        write_files(tmp_path, {"a": b"new", "b": b"new"})
    assert contents(tmp_path) == {"a": b"old", "b": b"old"}


def test_a_file_in_the_folders_place_is_refused_before_any_work(tmp_path):
    (tmp_path / "taken").write_text("mine")
    with pytest.raises(InputError, match="taken is not a folder"):
        check_results_folder(tmp_path / "taken" / "out")


def test_the_backhaul_delay_is_added_where_the_budget_is_quoted():
    record = made_up.record(DRIVES)
    record = dataclasses.replace(record, tracks=record.tracks.assign(latency_ms=1.25))
    scenario = Scenario().changed({"backhaul.delay_ms": 2})
    text = str(make_results(record, made_up.world(DRIVES), scenario))
    assert "backhaul: 3.25 ms" in text and "came free" in text
