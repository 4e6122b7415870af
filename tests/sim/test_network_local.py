"""The protocol from the driver's side, against one tracker that sees every snapshot."""

import math

import numpy as np
import pytest

from nodes.errors import StationError
from nodes.protocol.backhaul import Backhaul, moment_key
from scenarios.errors import InputError
from tests.network_toys import (
    AGE,
    MARKS,
    POISON,
    TOTAL,
    expected_tracks,
    marked,
    play_all,
    random_rounds,
    toy_network,
)


@pytest.mark.parametrize("topology", ["mesh", "serving"])
@pytest.mark.parametrize("batch", [1, 2, 5])
@pytest.mark.parametrize("share", [0.1, 0.5])
def test_tracks_are_those_of_one_central_tracker(topology, batch, share):
    rounds = list(random_rounds(batch, 7, 60, vehicles=5, batch=batch, share=share))
    with toy_network(7, {"fusion.topology": topology}) as network:
        outcomes = [network.play(step) for step in rounds]
    assert all(outcome.agreed for outcome in outcomes)
    tracks = np.concatenate([outcome.tracks for outcome in outcomes])
    np.testing.assert_array_equal(tracks, expected_tracks(rounds))
    assert network.dropped == {}


def test_a_track_hands_over_coasts_ends_and_starts_again():
    rosters = [(), (0, 1), (4, 5), (), (), (), (), (), (2,)]
    with toy_network(6) as network:
        outcomes = [network.play(marked(t, [7], [roster])) for t, roster in enumerate(rosters)]
    assert [outcome.tracks[0, AGE] for outcome in outcomes] == [0, 1, 2, 3, 4, 5, 0, 0, 1]
    assert outcomes[2].tracks[0, TOTAL] == 1 + 2 + 16 + 32
    idle = [math.isnan(outcome.latency_ms) for outcome in outcomes]
    assert idle == [True, False, False, False, False, False, False, True, False]


@pytest.mark.parametrize(("topology", "each"), [("mesh", 4 * 3), ("serving", 3)])
def test_a_hand_over_rides_on_the_likelihoods(topology, each):
    with toy_network(6, {"fusion.topology": topology}) as network:
        play_all(network, [marked(t, [0], [(0, 1, 2, 3)]) for t in range(5)])
    assert network.messages == 5 * each
    assert 16 < network.bytes / network.messages < 100


def test_messages_do_not_grow_with_the_network():
    rounds, counts = list(random_rounds(0, 6, 20)), set()
    for stations in (6, 57, 183):
        with toy_network(stations) as network:
            play_all(network, rounds)
        counts.add((network.messages, network.bytes))
    assert len(counts) == 1


def test_loss_follows_the_seed_and_is_counted():
    def play(seed):
        with toy_network(8, {"backhaul.loss": 0.1, "seed": seed}) as network:
            return play_all(network, random_rounds(0, 8, 100)), network

    (first, network), (again, _), (other, _) = play(1), play(1), play(2)
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first, other)
    assert list(network.dropped) == ["lost"]
    assert network.dropped["lost"] / network.messages == pytest.approx(0.1, abs=0.02)


def test_lateness_is_an_exponential_tail_past_the_deadline():
    link = Backhaul(delay_ms=2, jitter_ms=3, deadline_ms=5)
    fates = [link.fate(moment_key(0, t, 0), 1, 2) for t in range(10_000)]
    assert fates.count("late") / len(fates) == pytest.approx(math.exp(-1), abs=0.015)


def test_past_the_deadline_each_station_is_alone(capsys):
    with toy_network(3, {"backhaul.delay_ms": 6}) as network:
        tracks = play_all(network, [marked(t, [0], [(1, 2)]) for t in range(3)])
    assert tracks[:, MARKS].tolist() == [2, 2, 2]
    assert tracks[:, AGE].tolist() == [1, 2, 3]
    assert network.dropped == {"late": 6}
    assert "every station will track alone" in capsys.readouterr().err


@pytest.mark.parametrize("topology", ["mesh", "serving"])
def test_a_killed_station_is_away_for_its_time_and_rejoins(topology):
    changes = {"faults.kill": ["1@2"], "faults.down_s": 3, "fusion.topology": topology}
    with toy_network(3, changes) as network:
        tracks = play_all(network, [marked(t, [0], [(0, 1, 2)]) for t in range(7)])
    assert tracks[:, MARKS].tolist() == [7, 7, 5, 5, 5, 7, 7]
    assert tracks[:, AGE].tolist() == [1, 2, 3, 4, 5, 6, 7]
    assert network.dropped == {}


def test_a_killed_station_comes_back_empty():
    with toy_network(2, {"faults.kill": ["0@2"], "faults.down_s": 0}) as network:
        tracks = play_all(network, [marked(t, [0], [(0,)]) for t in range(4)])
    assert tracks[:, AGE].tolist() == [1, 2, 1, 2]


def test_an_earlier_holder_stands_in_for_a_dead_one():
    with toy_network(3, {"faults.kill": ["1@2"]}) as network:
        tracks = play_all(network, [marked(t, [0], [(t,)]) for t in range(3)])
    assert tracks[:, TOTAL].tolist() == [1, 1 + 2, 1 + 4]


def test_a_kill_of_no_such_station_is_refused():
    refusal = pytest.raises(InputError, match=r"faults\.kill: there is no station 3.* 0 to 2")
    with refusal, toy_network(3, {"faults.kill": ["3@1"]}):
        pass


def test_an_exception_names_its_station():
    step = marked(0, [0], [(0, 2)])
    step.snapshots[2][:] = POISON
    failure = pytest.raises(StationError, match="Station 2 failed: ArithmeticError: a poisoned")
    with failure, toy_network(3) as network:
        network.play(step)
