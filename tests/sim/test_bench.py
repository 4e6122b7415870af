"""What the benchmark measures and writes. How fast anything is, it alone says."""

import json

import numpy as np
import pytest

from sim.experiments import bench
from sim.experiments.benches import loads
from tests.network_toys import marked, random_rounds

LITTLE = bench.Effort(30, 1, (1, 4, 57), 3, (2, 500), 1, 1, (4,), 1)


@pytest.fixture(scope="module")
def result(small, tmp_path_factory):
    faulty = small.changed({"backhaul.loss": 0.5, "faults.kill": ["0@1"]})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(bench, "QUICK", LITTLE)
        return bench.bench(faulty, tmp_path_factory.mktemp("bench"), quick=True)


@pytest.fixture(scope="module")
def written(result):
    return json.loads((result.folder / "bench.json").read_text())


def test_the_ratios_come_from_the_medians_beside_them(written):
    rounds, inference = written["rounds"], written["inference"]
    mesh, serving = (rounds[name]["latency_ms"]["p50"] for name in ("mesh", "serving"))
    assert written["ratios"] == pytest.approx(
        {
            "vs_ray_calls": rounds["ray_calls_ms"]["p50"] / min(mesh, serving),
            "mesh_vs_ray_calls": rounds["ray_calls_ms"]["p50"] / mesh,
            "vs_floor": mesh / rounds["mesh"]["floor_ms"]["p50"],
            "vs_paper_network": inference["paper_network_ms"] / inference["student_ms"],
        }
    )
    assert sum(rounds["mesh"]["parts_ms"].values()) == pytest.approx(mesh)


def test_every_design_gives_the_same_tracks(written):
    assert written["rounds"]["same_tracks"]
    assert written["rounds"]["mesh"]["messages"] > written["rounds"]["serving"]["messages"] > 0


def test_every_size_is_measured(written, result):
    assert [row["stations"] for row in written["by_detecting"]] == [1, 4, 9]
    assert [(row["vehicles"], row["batch"]) for row in written["by_vehicles"]] == 2 * [
        (2, 2),
        (500, loads.BATCH),
    ]
    assert [row["workers"] for row in written["by_workers"]] == [1]
    small, larger = written["by_sites"]
    assert (small["stations"], larger["stations"]) == (9, 12)
    assert small["messages"] == larger["messages"]
    assert "Plain Ray / ours" in str(result)
    assert "no interference between vehicles" in (result.folder / "report.html").read_text()


def test_a_fleet_has_every_vehicle_once_a_second_with_its_snapshots():
    seconds = loads.fleet(4 * loads.BATCH, 3, list(random_rounds(0, 6, 10)))
    for second, rounds in enumerate(seconds):
        assert [each for step in rounds for each in step.vehicles] == list(range(4 * loads.BATCH))
        for step in rounds:
            expected = marked(second, step.vehicles, step.rosters)
            assert step.time_s == second
            np.testing.assert_equal(step.snapshots, expected.snapshots)


def test_a_wider_network_shares_the_vehicles_out_and_keeps_each_in_one_copy():
    rounds = list(random_rounds(0, 6, 10, vehicles=6))
    wider = loads.widened(6, 20, rounds)
    copies = {(step.vehicles[0], s // 6) for step in wider for s in step.rosters[0]}
    assert sorted(copies) == [(vehicle, vehicle % 3) for vehicle in range(6)]
    assert [tuple(s % 6 for s in step.rosters[0]) for step in wider] == [
        step.rosters[0] for step in rounds
    ]
