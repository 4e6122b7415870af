"""Every station in this process, passing the same bytes through a queue."""

from collections import deque
from collections.abc import Iterable, Sequence

from nodes.errors import station_error
from nodes.protocol.messages import DRIVER, Brief, Peer
from nodes.protocol.station import NO_SNAPSHOTS, Post, Snapshots, Station
from nodes.tracking.interface import Equipment, Sense, Tracking


class LocalLinks:
    """A station runs when the driver waits for a message."""

    def __init__(self, equipment: Sequence[Equipment], posts: Sequence[Post]) -> None:
        self.queue: deque[tuple[int, bytes, Snapshots]] = deque()  # receiver first
        self._posts = list(posts)
        self._opened = [_open(station, each) for station, each in enumerate(equipment)]
        self._stations = [self._start(post) for post in posts]

    def connect(self, peer: Peer) -> None:
        """A queue needs no connection."""

    def send(self, stations: Iterable[int], data: bytes) -> None:
        """Queue one message for each."""
        self.queue.extend([(station, data, NO_SNAPSHOTS) for station in stations])

    def deliver(self, station: int, brief: bytes, snapshots: Snapshots) -> None:
        """Queue a brief and its snapshots."""
        self.queue.append((station, brief, snapshots))

    def receive(self) -> bytes | None:
        """Run the stations until a message for the driver comes up."""
        while self.queue:
            receiver, data, snapshots = self.queue.popleft()
            if receiver == DRIVER:
                return data
            try:
                self._run(self._stations[receiver], data, snapshots)
            except Exception as error:
                raise station_error(receiver, error) from error
        return None

    def kill(self, station: int) -> None:
        """Replace the station by an empty one."""
        post = self._posts[station]
        self._posts[station] = post._replace(incarnation=post.incarnation + 1)
        self._stations[station] = self._start(self._posts[station])

    def deaths(self) -> list[tuple[int, int]]:
        """None die by themselves."""
        return []

    def _start(self, post: Post) -> Station:
        station = Station(post, *self._opened[post.station])
        self.send([DRIVER], station.hello(""))
        return station

    def _run(self, station: Station, data: bytes, snapshots: Snapshots) -> None:
        if (message := station.codec.decode(data)) is not None:
            if isinstance(message, Brief):
                outgoing = station.prepare(message, snapshots)
            else:
                outgoing = station.react(message)
            for receivers, answer in outgoing:
                self.send(receivers, answer)


def _open(station: int, equipment: Equipment) -> tuple[Sense, Tracking]:
    try:
        return equipment.open()
    except Exception as error:
        raise station_error(station, error) from error
