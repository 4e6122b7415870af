"""A station's process: the state machine between its sockets. Ray starts and restarts it."""

import functools
import gc
import pickle
from typing import NamedTuple

import ray

from nodes.errors import station_error
from nodes.protocol.messages import DRIVER, Brief, Peer, Stop
from nodes.protocol.station import Post, Station
from nodes.tracking.interface import Equipment, Sense, Tracking
from nodes.transport.mailbox import Mailbox, open_mailbox
from nodes.transport.wiring import Wiring


class Line(NamedTuple):
    """How to reach the driver."""

    wiring: Wiring
    endpoint: str
    timeout_s: float


class StationActor:
    """Blocks in `run`, and takes every message over ZeroMQ, so that Ray is idle during rounds."""

    def __init__(self, equipment: bytes) -> None:
        # Ray's pickle, opened in `run`, where an import that fails is told like any other error.
        self._equipment = equipment

    @functools.cached_property
    def _opened(self) -> tuple[Sense, Tracking]:
        equipment: Equipment = pickle.loads(self._equipment)
        opened = equipment.open()
        gc.freeze()  # or a collection walks all of Ray's modules in the middle of a round
        return opened

    def run(self, post: Post, line: Line) -> None:
        """Say Hello, and serve until the driver says Stop."""
        try:
            station = Station(post, *self._opened)
            host = ray.util.get_node_ip_address()
            with open_mailbox(line.wiring, host, station.codec.dropped) as mailbox:
                if mailbox.connect([Peer(DRIVER, 0, line.endpoint)], line.timeout_s):
                    raise ConnectionError(f"host {host} cannot reach the driver, {line.endpoint}")
                # Well within the driver's patience, or a dead peer would cost this station too.
                serve(station, mailbox, line.timeout_s / 4)
        except Exception as error:
            raise station_error(post.station, error) from error


def serve(station: Station, mailbox: Mailbox, patience_s: float) -> None:
    """Feed the machine, and send what it gives. A peer is called when a brief first names it."""
    receive, send, decode, react = (
        mailbox.receive,
        mailbox.send,
        station.codec.decode,
        station.react,
    )
    send([DRIVER], station.hello(mailbox.endpoint))
    while type(message := decode(receive())) is not Stop:
        if type(message) is Brief:
            snapshots = mailbox.snapshots(message.shape)
            if snapshots is None:
                continue
            mailbox.connect(message.peers, patience_s)
            outgoing = station.prepare(message, snapshots)
        elif message is None:
            continue
        else:
            outgoing = react(message)
        for receivers, data in outgoing:
            send(receivers, data)
