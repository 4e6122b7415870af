"""One station's part in one round: what it sends to whom, and what it takes from whom.

Sender and receiver derive the same layout from the same duties, so a message names no vehicle.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from nodes.protocol.messages import Duty


class Parcel(NamedTuple):
    """One message, which is the same for all of its receivers."""

    peers: list[int]
    for_itself: bool  # too
    heard: tuple[int, ...]  # rows of this station's snapshots, whose likelihoods it holds
    handed: tuple[int, ...]  # vehicles whose posteriors it holds


class Source(NamedTuple):
    """Where the rows of one sender's message belong."""

    column: int  # among the senders, in station order
    likelihoods: list[int]  # rows among the fused vehicles
    posteriors: list[int]


class Plan(NamedTuple):
    """A station is its own source and receiver too, where it fuses."""

    heard: int
    fused: list[Duty]
    parcels: list[Parcel]
    sources: dict[int, Source]


def plan(station: int, duties: Sequence[Duty]) -> Plan:
    """Read the duties from one station's side."""
    heard = 0
    fused: list[Duty] = []
    outgoing: dict[int, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    incoming: dict[int, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for duty in duties:
        givers = duty.givers
        if station in duty.roster:
            for fuser in duty.fusers:
                outgoing[fuser][0].append(heard)
            heard += 1
        if station in givers:
            for fuser in duty.fusers:
                outgoing[fuser][1].append(duty.vehicle)
        if station in duty.fusers:
            for sender in duty.roster:
                incoming[sender][0].append(len(fused))
            for sender in givers:
                incoming[sender][1].append(len(fused))
            fused.append(duty)

    alike = defaultdict(list)
    for receiver, (rows, vehicles) in outgoing.items():
        alike[tuple(rows), tuple(vehicles)].append(receiver)
    # Those that only hand over come last, past the columns of the likelihoods.
    senders = sorted(incoming, key=lambda sender: (not incoming[sender][0], sender))
    return Plan(
        heard,
        fused,
        [
            Parcel([each for each in receivers if each != station], station in receivers, *content)
            for content, receivers in alike.items()
        ],
        {sender: Source(column, *incoming[sender]) for column, sender in enumerate(senders)},
    )
