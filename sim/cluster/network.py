"""The stations' network as the driver sees it: give it a round, and get the tracks."""

import contextlib
import secrets
import time
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from nodes.protocol.backhaul import Backhaul, moment_key
from nodes.protocol.control import Control, by_station, posteriors
from nodes.protocol.messages import Brief, Codec, Duty, Report, Start, Timeout
from nodes.protocol.station import NO_SNAPSHOTS, Post, Snapshots
from nodes.tracking.interface import Equipment, Rows
from scenarios.errors import InputError
from sim.cluster.local import LocalLinks
from sim.cluster.members import Links, Members
from sim.cluster.pool import Pool
from sim.files.progress import note
from sim.files.scenario import Scenario

if TYPE_CHECKING:
    from sim.cluster.crew import Crew

FORGET_AFTER_S = 60.0  # past `fusion.max_coast_s`, so that only the tracker decides what expires


@dataclass(frozen=True)
class Round:
    """One time step for a batch of distinct vehicles. Rounds come in the order of time."""

    time_s: float
    vehicles: Sequence[int]
    rosters: Sequence[tuple[int, ...]]  # for each vehicle, the stations that detected it
    snapshots: Mapping[int, Snapshots]  # for each station, of the vehicles that it heard, in order


@dataclass(frozen=True)
class Outcome:
    """What a round gave."""

    tracks: Rows  # [vehicle, track]; zeros for none
    latency_ms: float  # NaN if no station had anything to do
    agreed: bool = True  # all that fused a vehicle ended with the same bits


class Network:
    """Plays rounds in lockstep. Make one with `open_network`.

    The counts are of messages between stations, and are complete once the network is closed.
    """

    def __init__(
        self, links: Links, codec: Codec, posts: Sequence[Post], scenario: Scenario
    ) -> None:
        self._links, self._seed = links, scenario.seed
        self._codec = codec
        self._control = Control(scenario.fusion.topology, posts[0].keep_s)
        self._kills = deque(scenario.faults.kills)
        self._members = Members(
            links, self._codec, scenario.cluster.timeout_s, scenario.faults.down_s
        )
        self._members.greet(len(posts))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        if error is None:
            self._members.collect_counts(self.live)

    @property
    def messages(self) -> int:
        """How many the stations sent to one another."""
        return self._members.sent_messages

    @property
    def bytes(self) -> int:
        """Their size, as msgpack."""
        return self._members.sent_bytes

    @property
    def dropped(self) -> dict[str, int]:
        """Messages that were not used, by reason."""
        return dict(sorted(self._codec.dropped.items()))

    @property
    def live(self) -> set[int]:
        """The stations that are up."""
        return set(self._members.live)

    def play(self, step: Round) -> Outcome:
        """Deliver the snapshots. Then, on the clock, start the round and wait for its end."""
        members = self._members
        while self._kills and self._kills[0].time_s <= step.time_s:
            kill = self._kills.popleft()
            members.advance(kill.time_s)
            members.kill(kill.station, kill.time_s)
        members.advance(step.time_s)
        while True:
            duties = self._control.assign(step.time_s, step.vehicles, step.rosters, members.live)
            parts = by_station(duties)
            self._brief(step, parts)
            if members.await_ready(parts):
                break
        fusers = {station for duty in duties for station in duty.fusers}
        signal = self._codec.encode(Start(members.round))

        started = time.perf_counter()
        self._links.send(parts, signal)
        reports = members.gather(Report, fusers)
        if len(reports) < len(fusers):
            reports |= self._time_out(fusers - reports.keys())
        latency_ms = 1e3 * (time.perf_counter() - started) if parts else float("nan")

        return self._settle(step.time_s, duties, reports, latency_ms)

    def _brief(self, step: Round, parts: Mapping[int, list[Duty]]) -> None:
        members = self._members
        members.round += 1
        moment = moment_key(self._seed, step.time_s, step.vehicles[0]) if parts else b""
        for station, duties in parts.items():
            others = {other for duty in duties for other in (*duty.roster, *duty.givers)}
            peers = tuple(members.live[other] for other in others - {station})
            heard = sum(station in duty.roster for duty in duties)
            snapshots = step.snapshots[station] if heard else NO_SNAPSHOTS
            if snapshots.ndim != 3 or len(snapshots) != heard:
                raise ValueError(f"station {station} heard {heard}, not {snapshots.shape}")
            brief = Brief(
                members.round, float(step.time_s), moment, tuple(duties), peers, snapshots.shape
            )
            snapshots = np.ascontiguousarray(snapshots, np.float32)
            self._links.deliver(station, self._codec.encode(brief), snapshots)

    def _time_out(self, waiting: set[int]) -> dict[int, Report]:
        """Have the fusers go on without the peers that they wait for."""
        members = self._members
        self._links.send(waiting & members.live.keys(), self._codec.encode(Timeout(members.round)))
        return members.insist(Report, waiting)

    def _settle(
        self, time_s: float, duties: list[Duty], reports: dict[int, Report], latency_ms: float
    ) -> Outcome:
        size = self._members.track_size
        tracks = np.zeros((len(duties), size))
        agreed = True
        for row, results in enumerate(posteriors(duties, reports, size)):
            agreed &= len({result.track for result in results}) < 2
            if track := self._control.settle(time_s, duties[row], results):
                tracks[row] = np.frombuffer(track)
        return Outcome(tracks, latency_ms, agreed)


def check_faults(scenario: Scenario, stations: int) -> None:
    """Refuse a fault in a station that does not exist."""
    faults = scenario.faults
    named = {
        "kill": [kill.station for kill in faults.kills],
        "wrong_stations": faults.wrong_stations,
    }
    for key, numbers in named.items():
        if numbers and max(numbers) >= stations:
            raise InputError(
                f"faults.{key}: there is no station {max(numbers)}. "
                f"This scenario's are 0 to {stations - 1}."
            )


def station_posts(station_site: Sequence[int], scenario: Scenario) -> list[Post]:
    """What each station of a new run is told."""
    run, link, fusion = secrets.token_bytes(8), scenario.backhaul, scenario.fusion
    backhaul = Backhaul(link.delay_ms, link.jitter_ms, link.loss, fusion.deadline_ms)
    keep_s = fusion.max_coast_s + FORGET_AFTER_S
    return [
        Post(run, station, int(site), 0, backhaul, keep_s)
        for station, site in enumerate(station_site)
    ]


@contextlib.contextmanager
def open_network(
    pool: Pool, equipment: Sequence[Equipment], station_site: Sequence[int], scenario: Scenario
) -> Iterator[Network]:
    """Start a station for each piece of equipment, on the pool's backend, until the block ends."""
    check_faults(scenario, len(equipment))
    if scenario.backhaul.delay_ms > scenario.fusion.deadline_ms:
        note("backhaul.delay_ms is past fusion.deadline_ms: every station will track alone.")
    with contextlib.ExitStack() as stack:
        if pool.settings.backend == "local":
            posts = station_posts(station_site, scenario)
            network = Network(LocalLinks(equipment, posts), Codec(posts[0].run), posts, scenario)
            yield stack.enter_context(network)
        else:
            from sim.cluster.crew import open_crew

            crew = stack.enter_context(open_crew(pool, equipment, station_site))
            yield stack.enter_context(crew_network(crew, station_site, scenario))


@contextlib.contextmanager
def crew_network(crew: Crew, station_site: Sequence[int], scenario: Scenario) -> Iterator[Network]:
    """A new network, with no tracks, on actors that are already up."""
    from sim.cluster.remote import open_links

    posts = station_posts(station_site, scenario)
    codec = Codec(posts[0].run)
    with (
        open_links(crew, posts, codec.dropped) as links,
        Network(links, codec, posts, scenario) as network,
    ):
        yield network
