"""Real actors on two Ray nodes: the same bits as in one process, through real deaths."""

import os
import signal
import sys
from dataclasses import dataclass

import numpy as np
import psutil
import pytest
import ray

from nodes.errors import StationError
from nodes.transport.actor import StationActor
from sim.cluster.crew import open_crew, spread
from sim.cluster.network import crew_network, open_network
from sim.cluster.pool import open_pool
from sim.files.cluster_settings import ClusterSettings
from sim.files.scenario import Scenario
from tests.network_toys import AGE, MARKS, POISON, Toy, marked, play_all, random_rounds, toy_network

SITES = [0, 0, 0, 1, 1, 1]
ALL = (0, 1, 2, 3, 4, 5)


class Telling(StationActor):
    def whereabouts(self):
        heavy = {"torch", "numba", "pandas", "scipy"} & sys.modules.keys()
        return os.getpid(), ray.get_runtime_context().get_node_id(), heavy


@dataclass(frozen=True)
class Crashing(Toy):
    """Its process dies on a poisoned snapshot, as after a fault in native code."""

    student: bytes = bytes(200_000)  # large enough for Ray to pass it through its object store

    def open(self):
        read, ledger = super().open()

        def sense(snapshots):
            if snapshots[0, 0, 0] == POISON:
                os.kill(os.getpid(), signal.SIGKILL)
            return read(snapshots)

        return sense, ledger


@pytest.fixture(scope="module")
def pool():
    with open_pool(ClusterSettings(workers=2)) as pool:
        yield pool


@pytest.fixture(scope="module")
def crew(pool):
    with open_crew(pool, [Crashing()] * 6, SITES, Telling) as crew:
        yield crew


def whereabouts(crew):
    return list(zip(*ray.get([actor.whereabouts.remote() for actor in crew.actors]), strict=True))


@pytest.mark.parametrize(
    ("changes", "batch"),
    [
        ({}, 1),
        ({"fusion.topology": "serving"}, 3),
        ({"backhaul.loss": 0.2, "backhaul.jitter_ms": 2}, 3),
        ({"backhaul.loss": 0.2, "fusion.topology": "serving"}, 1),
    ],
)
def test_both_backends_give_the_same_tracks_and_counts(crew, changes, batch):
    rounds = list(random_rounds(0, 6, 40, batch=batch))
    with toy_network(6, changes) as local:
        expected = play_all(local, rounds)
    with crew_network(crew, SITES, Scenario().changed(changes)) as network:
        np.testing.assert_array_equal(play_all(network, rounds), expected)
    assert network.messages == local.messages > 0
    assert (network.bytes, network.dropped) == (local.bytes, local.dropped)


def test_a_sites_sectors_share_a_node_and_import_nothing_heavy(crew):
    processes, nodes, heavy = whereabouts(crew)
    assert len(set(processes)) == 6
    assert len(set(nodes[:3])) == len(set(nodes[3:])) == 1
    assert nodes[0] != nodes[3]
    assert heavy == (set(),) * 6


def test_sites_are_spread_evenly():
    hosts = spread([station // 3 for station in range(57)], 4)
    assert np.bincount(hosts).tolist() == [15, 15, 15, 12]


def test_a_kill_ends_the_process_and_changes_no_bit(crew):
    changes = {"faults.kill": ["1@5", "4@5", "1@15.5"], "backhaul.loss": 0.1}
    rounds = list(random_rounds(1, 6, 25))
    with toy_network(6, changes) as local:
        expected = play_all(local, rounds)
    before = whereabouts(crew)[0]
    with crew_network(crew, SITES, Scenario().changed(changes)) as network:
        np.testing.assert_array_equal(play_all(network, rounds), expected)
        assert network.live == set(ALL)
    after = whereabouts(crew)[0]
    assert [station for station in ALL if before[station] != after[station]] == [1, 4]
    assert not psutil.pid_exists(before[1])
    assert network.messages == local.messages


def test_a_process_that_dies_in_a_round_is_fused_without_and_rejoins(crew, capsys):
    rounds = [marked(time_s, [0], [ALL]) for time_s in range(5)]
    rounds[1].snapshots[2][:] = POISON
    with crew_network(crew, SITES, Scenario()) as network:
        tracks = play_all(network, rounds)
    assert tracks[:, MARKS].tolist() == [63, 63 - 4, 63 - 4, 63, 63]
    assert tracks[:, AGE].tolist() == [1, 2, 3, 4, 5]
    assert "Station 2 died at 1 s." in capsys.readouterr().err


def test_a_process_that_keeps_dying_ends_the_run(pool, monkeypatch):
    monkeypatch.setattr("sim.cluster.remote.MAX_DEATHS", 2)
    scenario = Scenario().changed({"faults.down_s": 0})
    failure = pytest.raises(StationError, match="Station 0 died 2 times")
    with failure, open_network(pool, [Crashing()], [0], scenario) as network:
        for time_s in range(3):
            step = marked(time_s, [0], [(0,)])
            step.snapshots[0][:] = POISON
            network.play(step)


def test_equipment_that_does_not_open_ends_the_run(pool):
    failure = pytest.raises(StationError, match=r"Station 1 failed: AttributeError: .*'open'")
    with failure, open_network(pool, [Toy(), "no equipment"], [0, 0], Scenario()):
        pass
