"""The whole protocol over links that reorder, repeat and lose messages."""

import gc
import random
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nodes.protocol.messages import Codec, Report, Share
from sim.cluster.local import LocalLinks
from sim.cluster.network import Network, station_posts
from sim.files.scenario import Scenario
from tests.network_toys import (
    AGE,
    MARKS,
    TOTAL,
    Toy,
    expected_tracks,
    marked,
    play_all,
    random_rounds,
    toy_network,
)

STATIONS = 6
SEEDS = st.integers(0, 2**32)
TOPOLOGIES = st.sampled_from(["mesh", "serving"])
BATCHES = st.sampled_from([1, 3])


class Clock:
    """Real time, for the driver: it passes only while nothing is heard."""

    now = 0.0

    @classmethod
    def monotonic(cls):
        return cls.now


@pytest.fixture(autouse=True, scope="module")
def clock():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("sim.cluster.members.time", Clock)
        yield


class RoughLinks(LocalLinks):
    """Delivers in any order, repeats messages up to rounds later, and loses stations' shares."""

    def __init__(self, posts, seed, repeat, lose):
        self.random, self.repeat, self.lose = random.Random(seed), repeat, lose
        self.codec = Codec(posts[0].run)
        self.sent, self.reports, self.deaf = [], [], set()
        super().__init__([Toy()] * len(posts), posts)

    def send(self, stations, data):
        message = self.codec.decode(data)
        if isinstance(message, Report):
            self.reports.append(message)
        if isinstance(message, Share):
            stations = [each for each in stations if self.random.random() >= self.lose]
        super().send(stations, data)

    def receive(self):
        data = super().receive()
        Clock.now += 10 * (data is None)
        return data

    def _run(self, station, data, snapshots):
        if self._stations.index(station) not in self.deaf:
            super()._run(station, data, snapshots)
        self.sent += self.queue
        if self.sent and self.random.random() < self.repeat:
            self.queue.append(self.random.choice(self.sent[-300:]))
        self.random.shuffle(self.queue)


def rough_network(seed, changes, repeat=0.3, lose=0.0):
    scenario = Scenario().changed(changes)
    posts = station_posts([station // 3 for station in range(STATIONS)], scenario)
    links = RoughLinks(posts, seed, repeat, lose)
    return Network(links, Codec(posts[0].run), posts, scenario), links


@settings(max_examples=40)
@given(SEEDS, TOPOLOGIES, BATCHES)
def test_reordering_and_repeats_change_no_bit(seed, topology, batch):
    rounds = list(random_rounds(seed, STATIONS, 10, batch=batch))
    network, _ = rough_network(seed, {"fusion.topology": topology})
    outcomes = [network.play(step) for step in rounds]
    assert all(outcome.agreed for outcome in outcomes)
    tracks = np.concatenate([outcome.tracks for outcome in outcomes])
    np.testing.assert_array_equal(tracks, expected_tracks(rounds))


@settings(max_examples=25)
@given(SEEDS, TOPOLOGIES, BATCHES)
def test_simulated_faults_give_the_same_tracks_in_any_order(seed, topology, batch):
    changes = {"fusion.topology": topology, "seed": seed, "backhaul.loss": 0.3}
    changes |= {"backhaul.jitter_ms": 3, "faults.kill": ["1@3", "4@3", "1@7"]}
    rounds = list(random_rounds(seed, STATIONS, 10, batch=batch))
    with toy_network(STATIONS, changes) as orderly:
        expected = play_all(orderly, rounds)
    network, _ = rough_network(seed, changes)
    np.testing.assert_array_equal(play_all(network, rounds), expected)


@settings(max_examples=40)
@given(SEEDS, TOPOLOGIES, st.sampled_from([0.05, 0.3, 1.0]))
def test_with_real_loss_no_likelihood_or_prior_counts_twice(seed, topology, lose):
    changes = {"fusion.topology": topology, "faults.kill": ["2@4"]}
    network, links = rough_network(seed, changes, lose=lose)
    earlier = {vehicle: {(0, 0)} for vehicle in range(3)}
    for step in random_rounds(seed, STATIONS, 8):
        links.reports.clear()
        for snapshots in step.snapshots.values():
            snapshots **= 2  # marks of 4 ** station, so that twice one is not another
        network.play(step)
        (vehicle,), (roster,) = step.vehicles, step.rosters
        tracks = [np.frombuffer(report.tracks) for report in links.reports]
        assert len({(each.round, each.sender) for each in links.reports}) == len(tracks)
        for track in filter(np.any, tracks):
            marks = int(track[MARKS])
            assert marks & ~sum(4**station for station in roster) == 0
            assert track[3] == sum(station // 3 for station in roster if marks & 4**station)
            assert (track[AGE] - 1, track[TOTAL] - marks) in earlier[vehicle]
        earlier[vehicle] |= {(track[AGE], track[TOTAL]) for track in tracks}


def test_a_silent_peer_is_waited_for_once_and_fused_when_it_speaks_again():
    network, links = rough_network(0, {}, repeat=0, lose=1.0)
    with network:
        started = Clock.now
        outcomes = [network.play(marked(t, [0], [(0, 1)])) for t in range(3)]
        assert 30 <= Clock.now - started < 60
        links.lose = 0.0
        later = play_all(network, [marked(t, [0], [(0, 1)]) for t in range(3, 6)])
    assert [outcome.tracks[0, MARKS] for outcome in outcomes] == [1, 1, 1]
    assert network.dropped["timed out"] >= 6
    assert later[-1, MARKS] == 1 + 2


def test_a_station_that_stops_answering_is_left_out_and_taken_back(capsys):
    network, links = rough_network(0, {"faults.down_s": 2}, repeat=0)
    marks = []
    for time_s in range(6):
        links.deaf = {1} if time_s in (1, 2) else set()
        marks.append(network.play(marked(time_s, [0], [(0, 1, 2)])).tracks[0, MARKS])
    assert marks == [7, 5, 5, 7, 7, 7]
    assert "Station 1 stopped answering at 1 s." in capsys.readouterr().err


@pytest.mark.parametrize("topology", ["mesh", "serving"])
def test_memory_is_flat_while_vehicles_come_and_go(topology):
    def used_after(first, last):
        for t in range(first, last):
            network.play(marked(10 * t, [t], [(t % 4, 4)]))
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    changes = {"fusion.topology": topology, "backhaul.loss": 0.1}
    with toy_network(5, changes) as network:
        tracemalloc.start()
        before, after = used_after(0, 300), used_after(300, 1300)
        tracemalloc.stop()
    assert after - before < 5_000  # one entry for each vehicle would be 100,000 and more
