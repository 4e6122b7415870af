"""The control plane: who holds each track, and so who does what. It passes on no estimate."""

from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from typing import Literal, NamedTuple

from nodes.protocol.memory import Memory
from nodes.protocol.messages import Duty, Report
from nodes.protocol.station import is_track

Topology = Literal["mesh", "serving"]


class Holders(NamedTuple):
    """The stations that hold a vehicle's posterior."""

    best: tuple[int, ...] = ()  # fused it last
    spare: tuple[int, ...] = ()  # had to start afresh, or hold an older one


class Posterior(NamedTuple):
    """One fuser's result for one vehicle."""

    station: int
    had_prior: bool
    track: bytes


class Control:
    """Assigns each round's duties, and learns from its reports who holds what."""

    def __init__(self, topology: Topology, keep_s: float) -> None:
        self._topology = topology
        self._holders: Memory[Holders] = Memory(keep_s)

    def assign(
        self,
        time_s: float,
        vehicles: Sequence[int],
        rosters: Sequence[Sequence[int]],
        live: Container[int],
    ) -> list[Duty]:
        """A duty for each vehicle. One that nobody hears or holds has no fuser."""
        self._holders.advance(time_s)
        duties = []
        for vehicle, detecting in zip(vehicles, rosters, strict=True):
            roster = tuple(sorted(int(station) for station in detecting if station in live))
            best, spare = self._holders.get(vehicle, Holders())
            # A holder in the roster hands over in a message that it sends anyway.
            ranked = sorted(best, key=lambda station: station not in roster)
            holders = tuple(station for station in (*ranked, *spare) if station in live)
            if not roster:
                fusers = holders[:1]
            elif self._topology == "mesh":
                fusers = roster
            elif holders and holders[0] in roster:
                fusers = holders[:1]
            else:
                fusers = (roster[vehicle % len(roster)],)  # spreads a batch over the stations
            duties.append(Duty(int(vehicle), roster, fusers, holders))
        return duties

    def settle(self, time_s: float, duty: Duty, posteriors: Sequence[Posterior]) -> bytes | None:
        """Note the new holders. Return the track of the lowest fuser that had a prior."""
        tracked = [each for each in posteriors if is_track(each.track)]
        best = [each for each in tracked if each.had_prior] or tracked
        spare = [each.station for each in tracked if each.had_prior != best[0].had_prior]
        expired = not tracked and any(each.had_prior for each in posteriors)
        if len(tracked) < 2 and not expired:
            reported = {each.station for each in posteriors}
            earlier = [station for station in duty.holders if station not in reported]
            spare += earlier[: 2 - len(tracked)]
        holders = Holders(tuple(each.station for each in best), tuple(spare))
        self._holders.put(duty.vehicle, time_s, holders)
        return best[0].track if best else None


def by_station(duties: Sequence[Duty]) -> dict[int, list[Duty]]:
    """The duties that concern each station, the fusers last: they wait for the others."""
    parts = defaultdict(list)
    for duty in duties:
        for station in dict.fromkeys((*duty.roster, *duty.givers)):
            parts[station].append(duty)
    fusers = {station for duty in duties for station in duty.fusers}
    return {station: parts[station] for station in sorted(parts, key=fusers.__contains__)}


def posteriors(
    duties: Sequence[Duty], reports: Mapping[int, Report], track_size: int
) -> list[list[Posterior]]:
    """For each duty, what its fusers reported, in station order."""
    size = 8 * track_size
    rows = dict.fromkeys(reports, 0)
    found: list[list[Posterior]] = [[] for _ in duties]
    for duty, results in zip(duties, found, strict=True):
        for station in duty.fusers:
            if report := reports.get(station):
                row = rows[station]
                rows[station] += 1
                track = report.tracks[row * size : (row + 1) * size]
                results.append(Posterior(station, bool(report.had_prior[row]), track))
    return found
