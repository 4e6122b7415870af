"""A station's process: the state machine between its sockets. Ray starts and restarts it."""

import gc
import os
import pickle
import sys
from typing import NamedTuple

import ray

from nodes.errors import station_error
from nodes.protocol.messages import DRIVER, SHARE_OPENING, Brief, Peer, Start, Stop
from nodes.protocol.station import Post, Station
from nodes.tracking.interface import Sense, Tracking
from nodes.transport.mailbox import Mailbox, open_mailbox
from nodes.transport.wiring import Wiring


class Line(NamedTuple):
    """How to reach the driver, and where to sit."""

    wiring: Wiring
    endpoint: str
    timeout_s: float
    seat: int  # stations on one machine have consecutive seats


class StationActor:
    """Blocks in `run`, and takes every message over ZeroMQ, so that Ray is idle during rounds."""

    _opened: tuple[Sense, Tracking] | None = None

    def run(self, equipment: bytes, post: Post, line: Line) -> None:
        """Say Hello, and serve until the driver says Stop.

        The pickled equipment comes with each call, as Ray may lose a constructor's large argument
        before a restart needs it.
        """
        try:
            if self._opened is None:
                _keep_to_one_core(line.seat)
                self._opened = pickle.loads(equipment).open()
                gc.freeze()  # or a collection walks all of Ray's modules in the middle of a round
            station = Station(post, *self._opened)
            host = ray.util.get_node_ip_address()
            with open_mailbox(line.wiring, host, station.codec.dropped) as mailbox:
                if mailbox.connect([Peer(DRIVER, 0, line.endpoint)], line.timeout_s):
                    raise ConnectionError(f"host {host} cannot reach the driver, {line.endpoint}")
                # Well within the driver's patience, or a dead peer would cost this station too.
                serve(station, mailbox, line.timeout_s / 4)
        except Exception as error:
            raise station_error(post.station, error) from error


def _keep_to_one_core(seat: int) -> None:
    """ZeroMQ's thread inherits it. Left alone, Linux wakes a round's stations on the same core."""
    if sys.platform == "linux":
        cores = sorted(os.sched_getaffinity(0))
        os.sched_setaffinity(0, [cores[seat % len(cores)]])


def serve(station: Station, mailbox: Mailbox, patience_s: float) -> None:
    """Feed the machine, and send what it gives. A peer is called when a brief first names it."""
    receive, send, decode = mailbox.receive, mailbox.send, station.codec.decode
    send([DRIVER], station.hello(mailbox.endpoint))
    shares: list[bytes] = []
    while True:
        # Shares pile up unread until they could complete the round. Between two of them, other
        # stations take this one's code out of the core's cache, so one pass is far quicker.
        data = receive()
        if data.startswith(SHARE_OPENING):
            shares.append(data)
        elif type(message := decode(data)) is Stop:
            return
        elif message is not None:
            if type(message) is not Start:
                _read(shares, station, mailbox)
            if type(message) is not Brief:
                outgoing = station.react(message)
            elif (snapshots := mailbox.snapshots(message.shape)) is not None:
                mailbox.connect(message.peers, patience_s)
                outgoing = station.prepare(message, snapshots)
            else:
                continue
            for receivers, answer in outgoing:
                send(receivers, answer)
        if shares and len(shares) >= len(station.awaited):
            _read(shares, station, mailbox)


def _read(shares: list[bytes], station: Station, mailbox: Mailbox) -> None:
    for share in map(station.codec.decode, shares):
        if share is not None:
            for receivers, answer in station.react(share):
                mailbox.send(receivers, answer)
    shares.clear()
