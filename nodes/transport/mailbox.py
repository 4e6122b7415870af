"""One PULL socket to receive on, and one PUSH socket for each peer. A send never blocks."""

import contextlib
import functools
import os
import sys
import time
from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np
import zmq
import zmq.backend

from nodes.protocol.messages import MAX_BYTES, Peer
from nodes.protocol.station import Snapshots
from nodes.transport.wiring import Socket, Wiring

# Past this, ZeroMQ hangs up on the sender unread. Smaller oversized messages are counted.
MAX_FRAME_BYTES = 4 * MAX_BYTES
LENT_BYTES = 200_000  # larger snapshots are lent to ZeroMQ, which costs more than a small copy

# Plain integers and pyzmq's compiled send: its enums and Python wrapper double a send's cost.
_NOW, _NOW_AND_MORE, _MORE = int(zmq.DONTWAIT), int(zmq.DONTWAIT | zmq.SNDMORE), zmq.RCVMORE
_send = zmq.backend.Socket.send


class Mailbox:
    """Make one with `open_mailbox`. `receive()` gives the next message, or raises `zmq.Again`."""

    def __init__(self, inbox: Socket, endpoint: str, wiring: Wiring, dropped: Counter[str]) -> None:
        self.endpoint = endpoint
        self.receive = functools.partial(inbox.recv, 0)
        self._inbox, self._wiring, self._dropped = inbox, wiring, dropped
        self._peers: dict[int, Peer] = {}
        self._outboxes: dict[int, Socket] = {}

    def connect(self, peers: Iterable[Peer], patience_s: float) -> list[Peer]:
        """Connect to the peers that are new, and return those of them that did not answer."""
        new = [peer for peer in peers if self._peers.get(peer.station) != peer]
        for peer in new:
            if old := self._outboxes.get(peer.station):
                old.close()
            outbox = self._outboxes[peer.station] = self._inbox.context.socket(zmq.PUSH)
            outbox.immediate = True  # writable only once the handshake is done
            outbox.copy_threshold = LENT_BYTES
            self._wiring.connect(outbox, peer.endpoint)
            self._peers[peer.station] = peer
        deadline = time.monotonic() + patience_s
        return [peer for peer in new if not self._writable(peer.station, deadline)]

    def send(self, receivers: Iterable[int], data: bytes) -> None:
        """Send to each. Where there is no connection, or no room, the message is dropped."""
        outboxes = self._outboxes
        for receiver in receivers:
            try:
                _send(outboxes[receiver], data, _NOW)
            except zmq.Again, KeyError:
                self._dropped["unsent"] += 1

    def deliver(self, receiver: int, data: bytes, snapshots: Snapshots) -> None:
        """Send a message and its snapshots, which must stay as they are until it is answered."""
        flat = snapshots.reshape(-1).view(np.uint8).data
        *frames, last = data, *(flat[at : at + MAX_BYTES] for at in range(0, len(flat), MAX_BYTES))
        try:
            outbox = self._outboxes[receiver]
            for frame in frames:
                _send(outbox, frame, _NOW_AND_MORE, False)
            _send(outbox, last, _NOW, False)
        except zmq.Again, KeyError:
            self._dropped["unsent"] += 1

    def snapshots(self, shape: tuple[int, ...]) -> Snapshots | None:
        """The frames that follow the last message, unless they are not of this shape."""
        frames = []
        while self._inbox.get(_MORE):
            frames.append(self._inbox.recv(copy=False).buffer)
        try:
            vehicles, beams, taps = shape
            joined = frames[0] if len(frames) == 1 else bytearray().join(frames)
            values = np.require(np.frombuffer(joined, np.float32), requirements="A")
            return values.reshape(vehicles, beams, taps)
        except ValueError:
            self._dropped["malformed"] += 1
            return None

    def _writable(self, station: int, deadline: float) -> bool:
        left_ms = int(1000 * max(0.0, deadline - time.monotonic()))
        return bool(self._outboxes[station].poll(left_ms, zmq.POLLOUT))


@contextlib.contextmanager
def _taking_turns() -> Iterator[None]:
    """On waking, this thread and ZeroMQ's wait for the core's running thread to finish.

    Else each send hands the core to ZeroMQ's thread and on to the receiver, and each switch
    empties the caches. Some sandboxes refuse it, which costs only time.
    """
    with contextlib.ExitStack() as stack:
        if sys.platform == "linux" and os.sched_getscheduler(0) == os.SCHED_OTHER:
            with contextlib.suppress(OSError):
                os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
                stack.callback(os.sched_setscheduler, 0, os.SCHED_OTHER, os.sched_param(0))
        yield


@contextlib.contextmanager
def open_mailbox(
    wiring: Wiring, host: str, dropped: Counter[str], silence_ms: int = -1
) -> Iterator[Mailbox]:
    """Listen until the block ends. A receive gives up after `silence_ms`; by default, never."""
    with _taking_turns(), contextlib.ExitStack() as stack:
        context: zmq.Context[Socket] = zmq.Context()
        stack.callback(context.destroy)
        context.max_sockets = context.get(zmq.SOCKET_LIMIT)  # the driver has one for each station
        context.linger = 0
        inbox = context.socket(zmq.PULL)
        inbox.maxmsgsize = MAX_FRAME_BYTES
        inbox.rcvtimeo = silence_ms
        inbox.backlog = 1024
        endpoint = stack.enter_context(wiring.listen(inbox, host, dropped))
        yield Mailbox(inbox, endpoint, wiring, dropped)
