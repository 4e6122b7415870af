"""Every message of a run, and its encoding: a msgpack array of the kind, the run and the fields.

Nothing here unpickles. A message is used only if its shape and every type are as declared.
"""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple, cast, get_args, get_origin

import msgpack

DRIVER = -1  # the driver's place among the receivers
MAX_BYTES = 16 * 2**20  # a hand-over of the largest batch, 10,000 vehicles, takes about 12 MiB


class Duty(NamedTuple):
    """Who does what for one vehicle in one round."""

    vehicle: int
    roster: tuple[int, ...]  # detected it, and give a likelihood
    fusers: tuple[int, ...]  # compute its posterior
    holders: tuple[int, ...]  # may hold its last posterior, the best placed first

    @property
    def givers(self) -> tuple[int, ...]:
        """The holders that hand over: two, unless the first keeps the track to itself."""
        return self.holders[: 1 if self.fusers == self.holders[:1] else 2]


class Peer(NamedTuple):
    """Where a station's present process listens."""

    station: int
    incarnation: int
    endpoint: str


class Hello(NamedTuple):
    """Station to driver: a new process is listening, and holds no track."""

    sender: int
    incarnation: int
    endpoint: str
    track_size: int


class Brief(NamedTuple):
    """Driver to station: its part in the next round. It never holds an estimate."""

    round: int
    time_s: float
    moment: bytes  # keys the backhaul's draws
    duties: tuple[Duty, ...]
    peers: tuple[Peer, ...]
    shape: tuple[int, ...]  # of the snapshots in the frames that follow


class Ready(NamedTuple):
    """Station to driver: it has the brief. The counts are since its last such message."""

    round: int
    sender: int
    incarnation: int
    sent_messages: int
    sent_bytes: int
    dropped: tuple[tuple[str, int], ...]


class Start(NamedTuple):
    """Driver to station: the round begins."""

    round: int


class Share(NamedTuple):
    """Station to station: likelihoods, and posteriors handed over, in the order of the duties."""

    round: int
    moment: bytes
    sender: int
    incarnation: int
    site: int
    likelihoods: bytes
    posteriors: bytes  # each is the round that made it as an int64, or 0 for none, and the track


class Report(NamedTuple):
    """Station to driver: the posteriors that it fused, and a byte each for having had a prior."""

    round: int
    sender: int
    incarnation: int
    tracks: bytes
    had_prior: bytes


class Timeout(NamedTuple):
    """Driver to station: real time is up, so fuse what has come."""

    round: int


class Stop(NamedTuple):
    """Driver to station: the run is over."""


Message = Hello | Brief | Ready | Start | Share | Report | Timeout | Stop
_KINDS = get_args(Message)
_CODES = {kind: code for code, kind in enumerate(_KINDS)}
SHARE_OPENING = msgpack.packb((_CODES[Share], None, None))[:2]


def _reader(kind: type) -> Callable[[object], object]:
    """A function that returns a value as the declared type, or raises TypeError or ValueError."""
    if get_origin(kind) is not tuple and not issubclass(kind, tuple):
        return lambda value: _exactly(kind, value)
    parts = get_args(kind) or tuple(kind.__annotations__.values())
    if parts == (int, ...):
        return _integers
    if ... in parts:
        each = _reader(parts[0])
        return lambda value: tuple(map(each, _exactly(tuple, value)))
    readers, make = [_reader(part) for part in parts], getattr(kind, "_make", tuple)
    return lambda value: make(
        [read(item) for read, item in zip(readers, _exactly(tuple, value), strict=True)]
    )


def _exactly[T](kind: type[T], value: object) -> T:
    if type(value) is not kind:
        raise TypeError(f"not {kind.__name__}")
    return value


def _integers(value: object) -> object:
    if not {int}.issuperset(map(type, _exactly(tuple, value))):
        raise TypeError("not integers")
    return value


_READERS = {code: _reader(kind) for kind, code in _CODES.items()}
# A round's own messages are flat, and one look-up checks the kind and all of the types.
_FLAT = {(code, *kind.__annotations__.values()): kind for kind, code in _CODES.items()}


class Codec:
    """Writes and reads the messages of one run, and counts those that it refuses."""

    def __init__(self, run: bytes) -> None:
        self.dropped: Counter[str] = Counter()
        self._run = run
        self._pack = msgpack.Packer().pack

    def encode(self, message: Message) -> bytes:
        """The message's bytes."""
        data: bytes = self._pack((_CODES[type(message)], self._run, message))
        return data

    def decode(self, data: bytes) -> Message | None:
        """The message, or None if it is oversized, malformed or of another run."""
        if len(data) > MAX_BYTES:
            self.dropped["oversized"] += 1
            return None
        try:
            code, run, fields = msgpack.unpackb(data, use_list=False, max_map_len=0, max_ext_len=0)
            kind = _FLAT.get((code, *map(type, fields))) if type(fields) is tuple else None
            message = tuple.__new__(kind, fields) if kind else _READERS[code](fields)
        except ValueError, TypeError, KeyError:
            self.dropped["malformed"] += 1
            return None
        if run != self._run:
            self.dropped["foreign"] += 1
            return None
        return cast("Message", message)
