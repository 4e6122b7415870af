"""Algorithm 2 at one station: events in, messages out.

Brief    learn the duties, take the snapshots, and say Ready
Start    compute likelihoods (line 3), and send them and any hand-over to the fusers (line 5)
Share    take a peer's (line 6); with the last one, predict and update (lines 1, 8), and Report
Timeout  the same, with what has come
"""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nodes.protocol.backhaul import Backhaul
from nodes.protocol.gathering import STAMP_BYTES, Gathering
from nodes.protocol.memory import Memory
from nodes.protocol.messages import (
    DRIVER,
    Brief,
    Codec,
    Hello,
    Message,
    Ready,
    Report,
    Share,
    Start,
    Timeout,
)
from nodes.protocol.plan import Source, plan
from nodes.tracking.interface import Sense, Tracking

Snapshots = NDArray[np.float32]  # [vehicle, beam, tap]
Outgoing = tuple[Iterable[int], bytes]  # receivers, and the message for them

NO_SNAPSHOTS: Snapshots = np.empty((0, 0, 0), np.float32)
_TO_DRIVER = (DRIVER,)
_NO_TRACK = bytes(8), bytes(7) + b"\x80"  # a row that begins with zero, of either sign


class Post(NamedTuple):
    """What a station is told when its process starts."""

    run: bytes
    station: int
    site: int
    incarnation: int
    backhaul: Backhaul
    keep_s: float  # a posterior older than this has expired for certain


class Station:
    """One station's state. Send each message as it is yielded: later ones take more work."""

    awaited: set[int]  # the peers whose shares this round still lacks
    _incarnations: dict[int, int]
    _started: bool

    def __init__(self, post: Post, sense: Sense, tracking: Tracking) -> None:
        self.codec = Codec(post.run)
        self._post = post
        self._sense = sense
        self._tracking = tracking
        self._held: Memory[bytes] = Memory(post.keep_s)
        self._nothing_held = bytes(STAMP_BYTES + 8 * tracking.track_size)
        self._early: dict[int, Share] = {}  # by sender: shares that came before their brief
        self._suspects: dict[int, int] = {}  # incarnations not waited for until heard again
        self._sent_messages = self._sent_bytes = 0
        self._open(Brief(0, 0.0, b"", (), (), ()), NO_SNAPSHOTS)

    def hello(self, endpoint: str) -> bytes:
        """The first message to the driver."""
        post = self._post
        hello = Hello(post.station, post.incarnation, endpoint, self._tracking.track_size)
        return self.codec.encode(hello)

    def prepare(self, brief: Brief, snapshots: Snapshots) -> Iterable[Outgoing]:
        """Leave the last round, finished or not, and get ready for this one."""
        dropped, post = self.codec.dropped, self._post
        if brief.round <= self._brief.round:
            dropped["repeated" if brief.round == self._brief.round else "stale"] += 1
            return []
        if len(snapshots) != sum(post.station in duty.roster for duty in brief.duties):
            dropped["malformed"] += 1
            return []
        self._hold_tracks()
        self._open(brief, snapshots)
        early, self._early = self._early, {}
        for share in early.values():
            self._take(share)
        counts = self._sent_messages, self._sent_bytes, tuple(dropped.items())
        self._sent_messages = self._sent_bytes = 0
        dropped.clear()
        ready = Ready(brief.round, post.station, post.incarnation, *counts)
        return [(_TO_DRIVER, self.codec.encode(ready))]

    def react(self, message: Message) -> Iterable[Outgoing]:
        """Handle any message but a brief."""
        if type(message) is Share:
            self._take(message)
        elif type(message) is not Start and type(message) is not Timeout:
            self.codec.dropped["malformed"] += 1
        elif message.round != self._brief.round:
            self.codec.dropped["stale"] += 1
        elif type(message) is Timeout:
            self._suspects |= {peer: self._incarnations.get(peer, -1) for peer in self.awaited}
            self.awaited.clear()
        elif self._started:
            self.codec.dropped["repeated"] += 1
        else:
            self._started = True
            return self._start()
        return () if self.awaited or not self._fusing else self._fuse()

    def _open(self, brief: Brief, snapshots: Snapshots) -> None:
        """All that needs no snapshot and no peer is done here, before the round starts."""
        _, station, site, incarnation, _, _ = self._post
        self._brief, self._snapshots, self._tracks = brief, snapshots, b""
        self._letterhead = brief.round, brief.moment, station, incarnation, site
        self._started = self._fusing = False
        self._plan = plan(station, brief.duties)
        self._gathering = Gathering(self._plan, self._tracking)
        self._incarnations = {peer.station: peer.incarnation for peer in brief.peers}
        self._expected: dict[int, Source] = {}
        for sender, source in self._plan.sources.items():
            if sender == station:
                continue
            if fate := self._post.backhaul.fate(brief.moment, sender, station):
                self.codec.dropped[fate] += 1
            else:
                self._expected[sender] = source
        suspects = {peer for peer, _ in self._suspects.items() & self._incarnations.items()}
        self.awaited = self._expected.keys() - suspects
        self._held.advance(brief.time_s)
        self._parcels = [
            (parcel, b"".join(map(self._posterior, parcel.handed))) for parcel in self._plan.parcels
        ]
        for row, duty in enumerate(self._plan.fused):
            if station in duty.holders:  # its own copy serves if no hand-over comes
                self._gathering.offer(row, self._posterior(duty.vehicle), math.inf)

    def _posterior(self, vehicle: int) -> bytes:
        return self._held.get(vehicle, self._nothing_held)

    def _start(self) -> Iterator[Outgoing]:
        heard, size = self._plan.heard, 8 * self._tracking.likelihood_size
        rows = self._sense(self._snapshots).tobytes() if heard else b""
        if len(rows) != heard * size:
            raise ValueError(f"the student gave {len(rows)} bytes for {heard} rows of {size}")
        for (peers, for_itself, heard_rows, _), posteriors in self._parcels:
            chosen = rows
            if len(heard_rows) < heard:
                chosen = b"".join([rows[row * size : (row + 1) * size] for row in heard_rows])
            share = Share(*self._letterhead, chosen, posteriors)
            if peers:
                data = self.codec.encode(share)
                yield peers, data
                self._sent_messages += len(peers)
                self._sent_bytes += len(peers) * len(data)
            if for_itself:
                self._gathering.add(self._plan.sources[share.sender], share)
        self._fusing = bool(self._plan.fused)
        if self._fusing and not self.awaited:
            yield from self._fuse()

    def _take(self, share: Share) -> None:
        number, moment, sender, incarnation, _, _, _ = share
        self._suspects.pop(sender, None)
        current = number == self._brief.round and incarnation == self._incarnations.get(sender)
        if current and sender in self._expected:
            if self._gathering.add(self._expected[sender], share):
                del self._expected[sender]
                self.awaited.discard(sender)
            else:
                self.codec.dropped["malformed"] += 1
        elif number > self._brief.round:
            self._buffer(share)
        elif not self._post.backhaul.fate(moment, sender, self._post.station):  # else counted
            self.codec.dropped["repeated" if current else "stale"] += 1

    def _buffer(self, share: Share) -> None:
        other = self._early.get(share.sender)
        if other is None or (share.round, share.incarnation) > (other.round, other.incarnation):
            self._early[share.sender] = share
        if other is not None:
            self.codec.dropped["repeated" if other == share else "stale"] += 1

    def _fuse(self) -> list[Outgoing]:
        self._fusing = False
        brief, gathered, post = self._brief, self._gathering, self._post
        self._tracks = tracks = self._tracking.step(
            gathered.priors, gathered.likelihoods, gathered.sites, brief.time_s
        ).tobytes()
        if len(tracks) != gathered.priors.nbytes:
            raise ValueError(f"the tracker gave {len(tracks)} bytes, not {gathered.priors.nbytes}")
        if self._expected:
            self.codec.dropped["timed out"] += len(self._expected)
            self._expected.clear()
        had_prior = bytes(gathered.had_prior)
        report = Report(brief.round, post.station, post.incarnation, tracks, had_prior)
        return [(_TO_DRIVER, self.codec.encode(report))]

    def _hold_tracks(self) -> None:
        size = 8 * self._tracking.track_size
        stamp = self._brief.round.to_bytes(STAMP_BYTES, "little")
        for row, duty in enumerate(self._plan.fused if self._tracks else ()):
            track = self._tracks[row * size : (row + 1) * size]
            posterior = stamp + track if is_track(track) else self._nothing_held
            self._held.put(duty.vehicle, self._brief.time_s, posterior)


def is_track(row: bytes) -> bool:
    """Whether a row of float64 is a track: then its first number is not zero."""
    return not row.startswith(_NO_TRACK)
