"""The same rounds by each design. Snapshots are delivered before the clock starts in all."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import ray
from numpy.typing import NDArray

from nodes.protocol.control import Topology
from nodes.protocol.messages import DRIVER, Codec, Peer, Report, Share, Start
from nodes.protocol.station import Post, Snapshots
from nodes.tracking.interface import Equipment, Rows, Sense, Tracking
from nodes.transport.mailbox import Mailbox, open_mailbox
from sim.cluster.crew import Crew
from sim.cluster.local import LocalLinks
from sim.cluster.network import Network, Round, crew_network, station_posts
from sim.experiments.benches.actor import Cue, Work, no_work
from sim.files.scenario import Scenario


@dataclass(frozen=True)
class Played:
    """Some rounds, once."""

    latency_ms: NDArray[np.float64]  # [round]
    wall_ms: NDArray[np.float64] = field(default_factory=lambda: np.zeros(0))  # with the delivery
    tracks: Rows = field(default_factory=lambda: np.zeros(0))
    messages: int = 0
    bytes: int = 0


@dataclass(frozen=True)
class Rig:
    """One crew of `BenchActor`s, which every design uses in turn."""

    crew: Crew
    station_site: Sequence[int]
    tracking: Tracking
    scenario: Scenario

    def use(self, work: Callable[[Sense, Tracking], Work]) -> None:
        """Have the stations do this part of their work from now on."""
        ray.get([actor.use.remote(work) for actor in self.crew.actors])

    def ours(self, topology: Topology, rounds: Iterable[Round]) -> Played:
        """As `bbk-sim run` plays them."""
        scenario = self.scenario.changed({"fusion.topology": topology})
        outcomes, wall_ms = [], []
        with crew_network(self.crew, self.station_site, scenario) as network:
            for step in rounds:
                started = time.perf_counter()
                outcomes.append(network.play(step))
                wall_ms.append(1e3 * (time.perf_counter() - started))
        return Played(
            np.array([outcome.latency_ms for outcome in outcomes]),
            np.array(wall_ms),
            np.concatenate([outcome.tracks for outcome in outcomes]),
            network.messages,
            network.bytes,
        )

    def ray_calls(self, rounds: Iterable[Round]) -> Played:
        """One call to each detecting station, all in flight at once, and the driver fuses."""
        actors, tracking, sites = self.crew.actors, self.tracking, np.array(self.station_site)
        held: dict[int, Rows] = {}
        tracks, latency_ms = [], []
        for step in rounds:
            (vehicle,), (roster,) = step.vehicles, step.rosters
            ray.get([actors[each].deliver.remote(step.snapshots[each]) for each in roster])
            prior, their_sites = held.get(vehicle), sites[list(roster)]
            prior = np.zeros((1, tracking.track_size)) if prior is None else prior

            started = time.perf_counter()
            rows = bytearray().join(ray.get([actors[each].sense.remote() for each in roster]))
            likelihoods = np.frombuffer(rows).reshape(1, len(roster), tracking.likelihood_size)
            held[vehicle] = tracking.step(prior, likelihoods, their_sites, step.time_s)
            latency_ms.append(1e3 * (time.perf_counter() - started))

            tracks.append(held[vehicle].copy())
        return Played(np.array(latency_ms), tracks=np.concatenate(tracks))

    def floor(self, topology: Topology, rounds: Iterable[Round]) -> Played:
        """Our own messages, recorded beforehand, over the same sockets with no work at all."""
        crew, scenes = self.crew, self._record(topology, rounds)
        host, patience_ms = ray.util.get_node_ip_address(), int(1000 * crew.timeout_s)
        with open_mailbox(crew.wiring, host, Counter(), patience_ms) as mailbox:
            endpoints = ray.get([actor.listen.remote(crew.wiring) for actor in crew.actors])
            peers = {station: Peer(station, 0, each) for station, each in enumerate(endpoints)}
            mailbox.connect(peers.values(), crew.timeout_s)
            peers[DRIVER] = Peer(DRIVER, 0, mailbox.endpoint)
            calls = [
                actor.echo.remote(
                    [scene.cue(station) for scene in scenes if station in scene.briefs],
                    peers,
                    crew.timeout_s,
                )
                for station, actor in enumerate(crew.actors)
            ]
            latency_ms = [scene.play(mailbox) for scene in scenes]
            mailbox.send(range(len(calls)), b"stop")
            ray.get(calls)
        return Played(np.array(latency_ms))

    def _record(self, topology: Topology, rounds: Iterable[Round]) -> list[_Scene]:
        scenario = self.scenario.changed({"fusion.topology": topology})
        posts = station_posts(self.station_site, scenario)
        recorder = _Recorder([_Idle(self.tracking)] * len(posts), posts)
        network, scenes = Network(recorder, Codec(posts[0].run), posts, scenario), []
        for step in rounds:
            scenes.append(recorder.begin())
            network.play(step)
        return scenes


@dataclass
class _Scene:
    """Every message of one round."""

    briefs: dict[int, tuple[bytes, Snapshots]] = field(default_factory=dict)
    signal: bytes = b""
    shares: list[tuple[int, list[int], bytes]] = field(default_factory=list)  # sender first
    reports: dict[int, bytes] = field(default_factory=dict)

    def cue(self, station: int) -> Cue:
        return Cue(
            self.briefs[station][1].shape,
            self.signal,
            [(receivers, data) for sender, receivers, data in self.shares if sender == station],
            sum(station in receivers for _, receivers, _ in self.shares),
            self.reports.get(station),
        )

    def play(self, mailbox: Mailbox) -> float:
        for station, (brief, snapshots) in self.briefs.items():
            mailbox.deliver(station, brief, snapshots)
        for _ in self.briefs:
            mailbox.receive()
        started = time.perf_counter()
        mailbox.send(self.briefs, self.signal)
        for _ in self.reports:
            mailbox.receive()
        return 1e3 * (time.perf_counter() - started)


class _Recorder(LocalLinks):
    def __init__(self, equipment: Sequence[Equipment], posts: Sequence[Post]) -> None:
        self._codec = Codec(posts[0].run)
        self.begin()
        super().__init__(equipment, posts)

    def begin(self) -> _Scene:
        self._scene = _Scene()
        return self._scene

    def deliver(self, station: int, brief: bytes, snapshots: Snapshots) -> None:
        self._scene.briefs[station] = brief, snapshots
        super().deliver(station, brief, snapshots)

    def send(self, stations: Iterable[int], data: bytes) -> None:
        match self._codec.decode(data):
            case Start():
                self._scene.signal = data
            case Share(sender=sender):
                self._scene.shares.append((sender, list(stations), data))
            case Report(sender=sender):
                self._scene.reports[sender] = data
        super().send(stations, data)


@dataclass(frozen=True)
class _Idle:
    tracking: Tracking

    def open(self) -> Work:
        return no_work(np.asarray, self.tracking)
