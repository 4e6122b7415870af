"""Sockets on this machine: what gets in, what is refused, and where they listen."""

import contextlib
import socket
import tempfile
from collections import Counter

import numpy as np
import pytest
import zmq

from nodes.protocol.messages import Peer
from nodes.transport.mailbox import open_mailbox
from nodes.transport.wiring import Curve, Folder

HERE = "127.0.0.1"


@pytest.fixture(params=["folder", "curve"])
def wiring(request):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        yield Folder(folder) if request.param == "folder" else Curve()


@contextlib.contextmanager
def pair(wiring, dropped):
    with (
        open_mailbox(wiring, HERE, dropped) as sender,
        open_mailbox(wiring, HERE, dropped, silence_ms=10_000) as receiver,
    ):
        assert sender.connect([Peer(1, 0, receiver.endpoint)], 10) == []
        yield sender, receiver


def test_no_message_is_lost_after_the_handshake(wiring):
    with pair(wiring, dropped := Counter()) as (sender, receiver):
        for number in range(500):
            sender.send([1], b"%d" % number)
        assert [int(receiver.receive()) for _ in range(500)] == list(range(500))
    assert not dropped


@pytest.mark.parametrize("vehicles", [0, 1, 30, 200])
def test_snapshots_arrive_whole_and_writable(wiring, vehicles):
    snapshots = np.random.default_rng(0).random((vehicles, 64, 352), np.float32)
    with pair(wiring, dropped := Counter()) as (sender, receiver):
        for shape in (snapshots.shape, (2, 64, 352), (vehicles, 64)):
            sender.deliver(1, b"brief", snapshots)
            assert receiver.receive() == b"brief"
            arrived = receiver.snapshots(shape)
            if shape == snapshots.shape:
                np.testing.assert_array_equal(arrived, snapshots)
                assert arrived.flags.writeable
                assert arrived.flags.aligned
            else:
                assert arrived is None
    assert dropped == {"malformed": 2}


def test_a_send_to_a_dead_peer_is_counted_and_does_not_block(wiring):
    with open_mailbox(wiring, HERE, dropped := Counter()) as sender:
        with open_mailbox(wiring, HERE, dropped) as receiver:
            gone = Peer(1, 0, receiver.endpoint)
        assert sender.connect([gone], 0.05) == [gone]
        sender.send([1, 2], b"anybody?")
    assert dropped == {"unsent": 2}


def test_only_the_runs_own_key_is_admitted():
    wiring, dropped = Curve(), Counter()
    with (
        zmq.Context() as context,
        pair(wiring, dropped) as (sender, receiver),
        context.socket(zmq.PUSH) as plain,
        context.socket(zmq.PUSH) as stranger,
    ):
        stranger.curve_serverkey = wiring.keys[0]
        stranger.curve_publickey, stranger.curve_secretkey = zmq.curve_keypair()
        for outsider in (plain, stranger):
            outsider.linger = 0
            with outsider.get_monitor_socket(zmq.EVENT_DISCONNECTED) as hang_ups:
                outsider.connect(receiver.endpoint)
                outsider.send(b"outsider")
                assert hang_ups.poll(10_000)
                outsider.disable_monitor()
        sender.send([1], b"member")
        assert receiver.receive() == b"member"
    assert dropped["refused"] >= 1
    assert Curve().keys != wiring.keys
    assert wiring.keys[1].decode() not in repr(wiring)


@pytest.mark.parametrize("interface", ["lo", "127.0.0.0/8", "127.0.0.1"])
def test_the_interface_is_a_name_or_a_subnet(interface):
    with open_mailbox(Curve(interface), "not this host", Counter()) as mailbox:
        assert mailbox.endpoint.startswith("tcp://127.0.0.1:")


def test_an_unknown_interface_and_a_full_port_range_are_named():
    missing = pytest.raises(OSError, match=r"cluster.interface: .* has no eth99, only lo \(127")
    with missing, open_mailbox(Curve("eth99"), HERE, Counter()):
        pass
    with socket.create_server((HERE, 0)) as free:
        port = free.getsockname()[1]
    wiring = Curve(ports=(port, port))
    with open_mailbox(wiring, HERE, Counter()) as first:
        assert first.endpoint == f"tcp://{HERE}:{port}"
        full = pytest.raises(OSError, match=f"cluster.ports: .* no free port from {port}")
        with full, open_mailbox(wiring, HERE, Counter()):
            pass
