"""The decoder, and the station behind it, under messages that nobody should have sent."""

import pickle

import msgpack
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nodes.protocol.backhaul import Backhaul
from nodes.protocol.messages import (
    MAX_BYTES,
    Brief,
    Codec,
    Duty,
    Hello,
    Peer,
    Ready,
    Report,
    Share,
    Start,
    Stop,
    Timeout,
)
from nodes.protocol.station import Post, Station
from tests.network_toys import MARKS, Toy

RUN = b"this run"
BRIEF = Brief(5, 1.0, b"moment", (Duty(9, (0, 1), (0, 1), ()),), (Peer(1, 2, "there"),), (1, 2, 3))
SHARE = Share(5, b"moment", 1, 2, 0, np.array([2.0, 1.0]).tobytes(), b"")
EXAMPLES = [
    Hello(1, 2, "here", 5),
    BRIEF,
    Ready(5, 1, 2, 3, 400, (("lost", 1),)),
    Start(5),
    SHARE,
    Report(5, 1, 2, bytes(40), b"\1"),
    Timeout(5),
    Stop(),
]
ATOMS = st.none() | st.booleans() | st.integers(-(2**63), 2**64 - 1) | st.floats() | st.binary()
VALUES = st.recursive(ATOMS | st.text(max_size=3), st.lists, max_leaves=12)


def types_of(value):
    return (type(value), *map(types_of, value)) if isinstance(value, tuple) else type(value)


def briefed_station():
    station = Station(Post(RUN, 0, 0, 0, Backhaul(), 60.0), *Toy().open())
    station.prepare(BRIEF, np.ones((1, 2, 3), np.float32))
    return station


def feed(station, *messages):
    """What the station reports, after messages or raw bytes."""
    codec, sent = Codec(RUN), []
    for each in messages:
        message = station.codec.decode(each if isinstance(each, bytes) else codec.encode(each))
        if message is not None:
            sent += [codec.decode(data) for _, data in station.react(message)]
    return [np.frombuffer(each.tracks)[MARKS] for each in sent if isinstance(each, Report)]


@pytest.mark.parametrize("message", EXAMPLES, ids=lambda message: type(message).__name__)
def test_a_message_comes_back_with_its_types_and_no_part_of_it_passes(message):
    codec = Codec(RUN)
    data = codec.encode(message)
    assert codec.decode(data) == message
    assert types_of(codec.decode(data)) == types_of(message)
    assert not any(codec.decode(data[:size]) is not None for size in range(len(data)))
    assert codec.dropped == {"malformed": len(data)}


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (pickle.dumps(SHARE), "malformed"),
        (b"\x91" * 100_000, "malformed"),
        (b"\xdd\xff\xff\xff\xff", "malformed"),
        (b"\xc6\xff\xff\xff\xff", "malformed"),
        (Codec(RUN).encode(SHARE) + b"\0", "malformed"),
        (Codec(RUN).encode(SHARE._replace(sender=True)), "malformed"),
        (Codec(RUN).encode(SHARE._replace(likelihoods=bytes(24))), "malformed"),
        (Codec(RUN).encode(SHARE._replace(posteriors=bytes(48))), "malformed"),
        (Codec(RUN).encode(SHARE._replace(site=2**63)), "malformed"),
        (Codec(RUN).encode(EXAMPLES[0]), "malformed"),
        (Codec(RUN).encode(SHARE._replace(likelihoods=bytes(MAX_BYTES))), "oversized"),
        (Codec(b"another").encode(SHARE), "foreign"),
        (Codec(RUN).encode(SHARE._replace(round=4)), "stale"),
        (Codec(RUN).encode(SHARE._replace(incarnation=1)), "stale"),
        (Codec(RUN).encode(SHARE._replace(sender=7)), "stale"),
        (Codec(RUN).encode(Timeout(4)), "stale"),
        (Codec(RUN).encode(Start(5)), "repeated"),
    ],
    ids=lambda value: value if isinstance(value, str) else len(value),
)
def test_a_bad_message_is_dropped_and_counted_and_the_round_goes_on(data, reason):
    station = briefed_station()
    assert feed(station, Start(5), data) == []
    assert station.codec.dropped == {reason: 1}
    assert feed(station, SHARE) == [1 + 2]


def test_a_repeated_share_counts_once():
    station = briefed_station()
    assert feed(station, SHARE, SHARE, Start(5), SHARE) == [1 + 2]
    assert station.codec.dropped == {"repeated": 2}


@settings(max_examples=300)
@given(st.sampled_from(EXAMPLES), st.data())
def test_a_message_with_any_value_in_one_field_is_refused_or_well_typed(message, data):
    codec = Codec(RUN)
    code, run, fields = msgpack.unpackb(codec.encode(message))
    place = data.draw(st.integers(0, len(fields)))
    fields[place : place + 1] = [data.draw(VALUES)]
    decoded = codec.decode(msgpack.packb([code, run, fields]))
    if decoded is None:
        assert codec.dropped == {"malformed": 1}
    else:
        assert (type(decoded), *map(type, decoded)) == (type(message), *map(type, message))


def test_mutated_bytes_never_raise():
    random, codec, used = np.random.default_rng(0), Codec(RUN), 0
    for trial in range(20_000):
        data = bytearray(codec.encode(EXAMPLES[trial % len(EXAMPLES)]))
        for place in random.integers(len(data), size=random.integers(1, 4)):
            data[place : place + random.integers(3)] = random.bytes(random.integers(3))
        if (message := codec.decode(bytes(data))) is not None:
            used += 1
            station = briefed_station()
            if isinstance(message, Brief):
                station.prepare(message._replace(round=6), np.ones((1, 2, 3), np.float32))
                feed(station, Start(6), SHARE._replace(round=6))
            else:
                feed(station, Start(5), message)
    assert used > 1000
    assert used + codec.dropped.total() == 20_000
