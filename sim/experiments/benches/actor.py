"""A station's actor that can also play the baselines, so that all designs share its process."""

import contextlib
import functools
import os
import time
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import psutil
import ray
from numpy.typing import NDArray

from nodes.protocol.messages import DRIVER, Peer
from nodes.protocol.station import Snapshots
from nodes.tracking.interface import Rows, Sense, Tracking
from nodes.transport.actor import StationActor
from nodes.transport.mailbox import open_mailbox
from nodes.transport.wiring import Wiring

Work = tuple[Sense, Tracking]


class Cue(NamedTuple):
    """The messages that one station sent and took in one recorded round."""

    shape: tuple[int, ...]
    signal: bytes
    shares: list[tuple[list[int], bytes]]
    awaited: int
    report: bytes | None


class NoFusion:
    """A tracker that does nothing, and whose tracks are handed over like real ones."""

    def __init__(self, tracking: Tracking) -> None:
        self.likelihood_size, self.track_size = tracking.likelihood_size, tracking.track_size
        self._tracks = functools.cache(lambda rows: np.ones((rows, self.track_size)))

    def step(
        self, tracks: Rows, likelihoods: Rows, sites: NDArray[np.int64], time_s: float
    ) -> Rows:
        """The same tracks every time."""
        return self._tracks(len(tracks))


def all_work(sense: Sense, tracking: Tracking) -> Work:
    """The station as it is."""
    return sense, tracking


def no_fusion(sense: Sense, tracking: Tracking) -> Work:
    """The student and the protocol."""
    return sense, NoFusion(tracking)


def no_work(sense: Sense, tracking: Tracking) -> Work:
    """The protocol alone."""
    rows = functools.cache(lambda count: np.zeros((count, tracking.likelihood_size)))
    return lambda snapshots: rows(len(snapshots)), NoFusion(tracking)


class BenchActor(StationActor):
    """`run` is ours, `deliver` and `sense` are plain Ray, and `listen` and `echo` are the floor."""

    def __init__(self) -> None:
        self._student_ms: list[float] = []

    @functools.cached_property
    def _real(self) -> Work:
        assert self._opened, "the first run opens the equipment"
        return self._opened

    def use(self, choose: Callable[[Sense, Tracking], Work]) -> None:
        """Do this part of the work in the next runs."""
        self._opened = choose(*self._real)

    def time_student(self) -> list[float]:
        """Time each pass of the student in the next runs, and return the times so far."""
        sense, tracking = self._real

        def timed(snapshots: Snapshots) -> Rows:
            started = time.thread_time()
            rows = sense(snapshots)
            self._student_ms.append(1e3 * (time.thread_time() - started))
            return rows

        self._opened = timed, tracking
        return self._student_ms

    def move(self, core: int) -> None:
        """Keep to this core in the next runs."""
        os.sched_setaffinity(0, [core])

    def memory(self) -> tuple[int, int]:
        """This process's id, and its bytes, with its share of the pages that it shares."""
        return os.getpid(), psutil.Process().memory_full_info().pss

    def deliver(self, snapshots: Snapshots) -> None:
        """Take the next round's snapshots."""
        self._snapshots = snapshots.copy()

    def sense(self) -> bytes:
        """Their likelihoods, as bytes: Ray passes those on faster than an array."""
        return self._real[0](self._snapshots).tobytes()

    def listen(self, wiring: Wiring) -> str:
        """Open the sockets for `echo`, and return the endpoint."""
        self._stack = contextlib.ExitStack()
        mailbox = open_mailbox(wiring, ray.util.get_node_ip_address(), Counter())
        self._mailbox = self._stack.enter_context(mailbox)
        return self._mailbox.endpoint

    def echo(self, cues: Sequence[Cue], peers: dict[int, Peer], patience_s: float) -> None:
        """Send recorded messages, and read none of those that come."""
        mailbox, driver = self._mailbox, [DRIVER]
        receive, send = mailbox.receive, mailbox.send
        with self._stack:
            called = {each for cue in cues for receivers, _ in cue.shares for each in receivers}
            mailbox.connect([peers[each] for each in (DRIVER, *called)], patience_s)
            for shape, signal, shares, awaited, report in cues:
                receive()
                mailbox.snapshots(shape)
                send(driver, b"ready")
                for _ in range(awaited + 1):
                    if receive() == signal:
                        for receivers, data in shares:
                            send(receivers, data)
                if report:
                    send(driver, report)
            receive()  # closing at once would drop what is still to be sent
