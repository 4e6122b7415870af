"""Which stations are up: their handshake, their answers, their loss and their return."""

import math
import time
from collections.abc import Collection, Iterable
from typing import Protocol

from nodes.errors import StationError
from nodes.protocol.messages import Brief, Codec, Hello, Message, Peer, Ready, Report
from nodes.protocol.station import Snapshots
from sim.files.progress import note

START_S = 600.0  # for all processes to start, on a busy machine and with kernels to compile
PROBE_S = 1.0  # between calls to a station that has gone silent


class Links(Protocol):
    """The driver's way to the stations' processes. Nothing here waits for a peer."""

    def connect(self, peer: Peer) -> None:
        """Send to this process from now on."""

    def send(self, stations: Iterable[int], data: bytes) -> None:
        """Send one message to each."""

    def deliver(self, station: int, brief: bytes, snapshots: Snapshots) -> None:
        """Send a brief and its snapshots."""

    def receive(self) -> bytes | None:
        """The next message for the driver, or None after a moment of silence."""

    def kill(self, station: int) -> None:
        """End the station's process. Another starts, and says Hello."""

    def deaths(self) -> list[tuple[int, int]]:
        """Each (station, incarnation) that died since the last call, or a StationError."""


class Members:
    """A lost station is away for `down_s` of simulated time, however fast the replay runs."""

    def __init__(self, links: Links, codec: Codec, timeout_s: float, down_s: float) -> None:
        self.live: dict[int, Peer] = {}
        self.round = self.track_size = 0
        self.sent_messages = self.sent_bytes = 0
        self._links, self._codec = links, codec
        self._timeout_s, self._down_s = timeout_s, down_s
        self._time_s = -math.inf
        self._latest: dict[int, Peer] = {}  # each station's newest process
        self._due_s: dict[int, float] = {}  # when an absent station may return
        self._answering: set[int] = set()  # the absent that are ready to
        self._overdue: set[int] = set()  # the absent that were waited for once
        self._next_probe = -math.inf

    def greet(self, stations: int) -> None:
        """Wait for every station's first Hello."""
        self._due_s = dict.fromkeys(range(stations), -math.inf)
        if missing := self._readmit(set(self._due_s), START_S):
            raise StationError(f"{_named(missing)} did not reach the driver in {START_S:g} s.")

    def advance(self, time_s: float) -> None:
        """Take back the stations whose time is up. Wait for each once; later only listen."""
        self._time_s = time_s
        due = {station for station, due_s in self._due_s.items() if due_s <= time_s}
        if fresh := due - self._overdue:
            self._next_probe = -math.inf
            if missing := self._readmit(fresh, self._timeout_s):
                note(f"{_named(missing)} did not come back. The run goes on without.")
                self._overdue |= missing
        elif due & self._answering or (due and time.monotonic() > self._next_probe):
            self._readmit(due, 0.0)

    def kill(self, station: int, time_s: float) -> None:
        """End a station's process as of `time_s`. One that is away stays away for longer."""
        if station in self.live:
            self.collect_counts([station])
            self._lose(station)
            self._links.kill(station)
        self._due_s[station] = time_s + self._down_s

    def lose(self, stations: Collection[int], cause: str) -> None:
        """Go on without these."""
        if lost := self.live.keys() & stations:
            note(f"{_named(lost)} {cause} at {self._time_s:g} s.")
            for station in lost:
                self._lose(station)

    def gather[Answer: (Ready, Report)](
        self, kind: type[Answer], stations: Iterable[int]
    ) -> dict[int, Answer]:
        """This round's answers, until all have come, a process dies, or real time is up."""
        receive, decode, latest = self._links.receive, self._codec.decode, self._latest
        waiting, answers = set(stations), {}
        deadline, before = time.monotonic() + self._timeout_s, len(self.live)
        while waiting:
            data = receive()
            message = None if data is None else decode(data)
            if (
                isinstance(message, kind)
                and message.round == self.round
                and message.sender in waiting
                and message.incarnation == latest[message.sender].incarnation
            ):
                answers[message.sender] = message
                waiting.remove(message.sender)
                continue
            self._handle(message)
            if data is None:
                self._notice_deaths()
            if len(self.live) < before or time.monotonic() > deadline:
                break
        return answers

    def insist[Answer: (Ready, Report)](
        self, kind: type[Answer], stations: Collection[int]
    ) -> dict[int, Answer]:
        """This round's answers. A station that gives none in time is lost."""
        answers: dict[int, Answer] = {}
        while waiting := (self.live.keys() & stations) - answers.keys():
            before = len(self.live)
            answers |= self.gather(kind, waiting)
            if len(self.live) == before:
                self.lose(waiting - answers.keys(), "stopped answering")
        return answers

    def await_ready(self, stations: Collection[int]) -> bool:
        """Whether all of these are ready for the round."""
        for ready in self.insist(Ready, stations).values():
            self._count(ready)
        return all(station in self.live for station in stations)

    def collect_counts(self, stations: Collection[int]) -> None:
        """Ask for the counts that these stations have not yet told."""
        self._probe(stations)
        self.await_ready(stations)

    def _probe(self, stations: Iterable[int]) -> None:
        self.round += 1
        nothing = Brief(self.round, self._time_s, b"", (), (), (0, 0, 0))
        self._links.send(stations, self._codec.encode(nothing))

    def _readmit(self, stations: set[int], patience_s: float) -> set[int]:
        """Take back those that answer in time, and return the others."""
        deadline = time.monotonic() + patience_s
        while stations - self._answering:
            if time.monotonic() > self._next_probe:
                self._probe((stations - self._answering) & self._latest.keys())
                self._next_probe = time.monotonic() + PROBE_S
            if (data := self._links.receive()) is None:
                self._notice_deaths()
            else:
                self._handle(self._codec.decode(data))
            if time.monotonic() > deadline:
                break
        for station in stations & self._answering:
            self.live[station] = self._latest[station]
            del self._due_s[station]
        missing = stations - self._answering
        self._answering -= stations
        self._overdue -= stations - missing
        return missing

    def _handle(self, message: Message | None) -> None:
        """Deal with a message that no round is waiting for."""
        if isinstance(message, Hello) and self._is_news(message):
            self.lose([message.sender], "started again")
            self._latest[message.sender] = peer = Peer(*message[:3])
            self.track_size = message.track_size
            self._links.connect(peer)
            self._answering.add(message.sender)
        elif isinstance(message, Ready) and message.sender in self._due_s:
            self._count(message)
            if self._is_latest(message.sender, message.incarnation):
                self._answering.add(message.sender)
        elif message is not None:
            self._codec.dropped["stale"] += 1

    def _is_news(self, hello: Hello) -> bool:
        latest = self._latest.get(hello.sender)
        return hello.incarnation > latest.incarnation if latest else hello.sender in self._due_s

    def _is_latest(self, station: int, incarnation: int) -> bool:
        return station in self._latest and self._latest[station].incarnation == incarnation

    def _notice_deaths(self) -> None:
        dead = {s for s, incarnation in self._links.deaths() if self._is_latest(s, incarnation)}
        self._answering -= dead
        self.lose(dead, "died")

    def _lose(self, station: int) -> None:
        self.live.pop(station, None)
        self._due_s[station] = self._time_s + self._down_s

    def _count(self, ready: Ready) -> None:
        self.sent_messages += ready.sent_messages
        self.sent_bytes += ready.sent_bytes
        for reason, count in ready.dropped:
            self._codec.dropped[reason] += count


def _named(stations: Collection[int]) -> str:
    return f"Station{'s' * (len(stations) > 1)} {', '.join(map(str, sorted(stations)))}"
