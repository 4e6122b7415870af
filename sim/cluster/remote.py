"""The driver's links to station actors: ZeroMQ for every message, Ray to watch the processes."""

import contextlib
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import ray
import zmq
from ray.exceptions import RayActorError, RayTaskError

from nodes.errors import StationError
from nodes.protocol.messages import Codec, Peer, Stop
from nodes.protocol.station import Post
from nodes.transport.actor import Line
from nodes.transport.mailbox import Mailbox, open_mailbox
from sim.cluster.crew import Crew
from sim.cluster.shipping import ship

SILENCE_MS = 50  # after which the driver asks Ray whether a process has died
MAX_DEATHS = 5  # of one station, other than those that the scenario asks for


class RemoteLinks:
    """Each actor is in one long call, whose end tells of a death or an exception."""

    def __init__(self, crew: Crew, posts: Sequence[Post], mailbox: Mailbox) -> None:
        self.send, self.deliver = mailbox.send, mailbox.deliver
        self._crew, self._posts, self._mailbox = crew, list(posts), mailbox
        self._calls: dict[Any, int] = {}
        self._greeted: set[int] = set()  # whose present call has said Hello
        self._ever_greeted: set[int] = set()
        self._deaths: Counter[int] = Counter()
        for station in range(len(posts)):
            self._call(station)

    def connect(self, peer: Peer) -> None:
        """Send to this process from now on."""
        self._greeted.add(peer.station)
        self._ever_greeted.add(peer.station)
        self._mailbox.connect([peer], self._crew.timeout_s)

    def receive(self) -> bytes | None:
        """The next message, or None after a moment of silence."""
        try:
            return self._mailbox.receive()
        except zmq.Again:
            return None

    def kill(self, station: int) -> None:
        """End the process, and have Ray start another."""
        ray.kill(self._crew.actors[station], no_restart=False)
        call = next(call for call, owner in self._calls.items() if owner == station)
        ray.wait([call], timeout=self._crew.timeout_s)
        del self._calls[call]
        self._call_again(station)

    def deaths(self) -> list[tuple[int, int]]:
        """Each (station, incarnation) that died since the last call, or a StationError."""
        ended, _ = ray.wait(list(self._calls), num_returns=len(self._calls), timeout=0)
        dead = []
        for call in ended:
            station = self._calls.pop(call)
            try:
                ray.get(call)
            except RayTaskError as error:
                raise StationError(str(error.cause)) from error
            except RayActorError as error:
                self._count_death(station, error)
            dead.append((station, self._posts[station].incarnation))
            self._call_again(station)
        return dead

    def stop(self) -> None:
        """Let the actors return from their calls."""
        self.send(self._greeted, Codec(self._posts[0].run).encode(Stop()))
        calls = [call for call, station in self._calls.items() if station in self._greeted]
        ray.wait(calls, num_returns=len(calls), timeout=2)

    def _count_death(self, station: int, error: RayActorError) -> None:
        # Between a death and the next Hello, calls fail too, for as long as the restart takes.
        self._deaths[station] += station in self._greeted or station not in self._ever_greeted
        if self._deaths[station] >= MAX_DEATHS:
            raise StationError(f"Station {station} died {MAX_DEATHS} times. {error}") from error

    def _call_again(self, station: int) -> None:
        post = self._posts[station]
        self._posts[station] = post._replace(incarnation=post.incarnation + 1)
        self._greeted.discard(station)
        self._call(station)

    def _call(self, station: int) -> None:
        crew = self._crew
        line = Line(crew.wiring, self._mailbox.endpoint, crew.timeout_s, crew.seats[station])
        actor, equipment = crew.actors[station], ship(crew.equipment[station])
        self._calls[actor.run.remote(equipment, self._posts[station], line)] = station


@contextlib.contextmanager
def open_links(crew: Crew, posts: Sequence[Post], dropped: Counter[str]) -> Iterator[RemoteLinks]:
    """Set the crew to work on one run."""
    with open_mailbox(crew.wiring, ray.util.get_node_ip_address(), dropped, SILENCE_MS) as mailbox:
        links = RemoteLinks(crew, posts, mailbox)
        yield links
        links.stop()
