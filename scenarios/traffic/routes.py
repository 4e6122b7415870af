"""Routes for SUMO to drive: a survey that covers every lane, and ordinary trips."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, dijkstra

from scenarios.city.frame import Origin
from scenarios.traffic.network import Edge, Lane, Network

_DETOUR_M = 300.0  # how far outside the area a route may go
_JUNCTION_M = 12.0
_U_TURN_M = 150.0  # what a driver would rather drive than turn round
_MIN_START_M = 8.0


@dataclass(frozen=True)
class Route:
    """One vehicle's way."""

    vehicle: str
    depart_s: float
    depart_m: float  # along the first edge
    edges: tuple[Edge, ...]
    lanes: tuple[Lane, ...] = ()  # [edge], where the plan chooses them


class Streets:
    """The edges in and around the area, as a graph of turns."""

    def __init__(self, network: Network, origin: Origin, radius_m: float) -> None:
        edges = list(network.edges.values())
        lines = shapely.transform(
            np.array([shapely.LineString(edge.lane.shape) for edge in edges]),
            lambda xy: np.clip(origin.to_local(xy, network.coordinates), -1e8, 1e8),
        )
        centre = shapely.Point(0, 0)
        near = np.flatnonzero(shapely.dwithin(lines, centre, radius_m + _DETOUR_M))
        self.edges = [edges[n] for n in near]
        self.length_m = np.array([edge.lane.length_m for edge in self.edges])
        self.lanes = np.array([len(edge.lanes) for edge in self.edges])
        along = np.linspace(0, 1, 41)
        points = shapely.line_interpolate_point(lines[near, None], along, normalized=True)
        self._inside = shapely.dwithin(points, centre, radius_m)  # [edge, along]
        self.inside_m = self._inside.mean(axis=1) * (self.length_m + _JUNCTION_M)
        index = {edge.id: n for n, edge in enumerate(self.edges)}
        turns = [
            (n, index[target], target in edge.u_turns)
            for n, edge in enumerate(self.edges)
            for target in edge.exits
            if target in index
        ]
        self.source, self.target, self.u_turn = np.array(turns, dtype=np.int64).reshape(-1, 3).T

    def graph(self, cost: NDArray[np.float64]) -> csr_array:
        """The graph with a cost for each turn."""
        return csr_array((cost, (self.source, self.target)), shape=(len(self.edges),) * 2)

    def start_m(self, edge: int, rng: np.random.Generator) -> float:
        """A place on the first part of an edge that is inside the area."""
        inside = np.flatnonzero(self._inside[edge])
        place = rng.uniform(inside[0], (inside[0] + inside[-1]) / 2)
        return float(place / (self._inside.shape[1] - 1) * self.length_m[edge])

    def starts(self) -> NDArray[np.bool_]:
        """The edges on which a vehicle can set off."""
        inside = self.inside_m > 0
        roomy = inside & (self.length_m >= _MIN_START_M)
        return np.asarray(roomy if roomy.any() else inside)


def survey_routes(
    streets: Streets, names: list[str], span_s: float, length_m: float, rng: np.random.Generator
) -> list[Route]:
    """Send each vehicle to the least driven lanes, by the least driven turns."""
    visits = np.zeros(len(streets.edges))
    turns = Counter[tuple[int, int]]()
    lane_visits = Counter[str]()
    pairs = list(zip(streets.source.tolist(), streets.target.tolist(), strict=True))
    goes_on = _connected(streets)
    routes = []
    for number, name in enumerate(names):
        passes = visits / streets.lanes + rng.uniform(0, 0.3, len(visits))
        way = [int(np.argmin(np.where(streets.starts(), passes, np.inf)))]
        depart_m = streets.start_m(way[0], rng)
        driven_m = streets.inside_m[way[0]] * 0.75
        visits[way[0]] += 0.75
        while driven_m < length_m:
            passes = visits / streets.lanes
            excess = (passes - passes[streets.inside_m > 0].min()).clip(0)
            cost_m = (streets.length_m + _JUNCTION_M) * (1 + excess * (streets.inside_m > 0))
            turn_m = 15.0 * np.array([turns[pair] for pair in pairs]) + 60.0 * streets.u_turn
            far_m, previous = dijkstra(
                streets.graph(cost_m[streets.target] + turn_m),
                indices=way[-1],
                return_predecessors=True,
            )
            score = passes + far_m / 1500 + rng.uniform(0, 0.1, len(visits))
            # A street with no way out comes last in a route.
            score += 3.0 * ~goes_on * (driven_m < 0.7 * length_m)
            score[(streets.inside_m == 0) | (far_m == 0)] = np.inf
            if np.isinf(score.min()):
                break
            for edge in _path(previous, int(np.argmin(score))):
                if driven_m < length_m:
                    turns[way[-1], edge] += 1
                    visits[edge] += 1
                    driven_m += streets.inside_m[edge]
                    way.append(edge)
        edges = tuple(streets.edges[n] for n in way)
        lanes = _least_driven_lanes(edges, lane_visits)
        routes.append(Route(name, number * span_s // len(names), depart_m, edges, lanes))
    return routes


def random_trip(
    streets: Streets, name: str, depart_s: float, length_m: float, rng: np.random.Generator
) -> Route:
    """From a random place in the area to another by the quickest way, and on to the next."""
    time_s = (streets.length_m + _JUNCTION_M) / [min(e.lane.speed_mps, 14) for e in streets.edges]
    graph = streets.graph(time_s[streets.target] + _U_TURN_M / 10 * streets.u_turn)
    weight = streets.inside_m * streets.lanes * np.where(_connected(streets), 1, 1e-6)
    way = [_draw(weight * streets.starts(), rng)]
    depart_m = streets.start_m(way[0], rng)
    while streets.inside_m[way[1:]].sum() < length_m:
        far_s, previous = dijkstra(graph, indices=way[-1], return_predecessors=True)
        reachable = weight * (np.isfinite(far_s) & (far_s > 0))
        if not reachable.any():
            break
        way += _path(previous, _draw(reachable, rng))
    return Route(name, depart_s, depart_m, tuple(streets.edges[n] for n in way))


def _connected(streets: Streets) -> NDArray[np.bool_]:
    """The largest set of edges that can all be reached from one another."""
    _, part = connected_components(streets.graph(np.ones(len(streets.source))), connection="strong")
    return np.asarray(part == np.bincount(part, streets.inside_m).argmax())


def _draw(weight: NDArray[np.float64], rng: np.random.Generator) -> int:
    return int(rng.choice(len(weight), p=weight / weight.sum()))


def _path(previous: NDArray[np.int32], target: int) -> list[int]:
    """The edges after the start, up to the target."""
    path = []
    while previous[target] >= 0:
        path.append(target)
        target = int(previous[target])
    return path[::-1]


def _least_driven_lanes(edges: tuple[Edge, ...], visits: Counter[str]) -> tuple[Lane, ...]:
    lanes = []
    for edge, following in zip(edges, (*edges[1:], None), strict=True):
        # On a long edge there is room to change lanes again before the turn.
        free = following is None or edge.lane.length_m > 80
        choices = edge.lanes if free or following is None else edge.exits[following.id]
        lanes.append(min((edge.lanes[n] for n in choices), key=lambda lane: visits[lane.id]))
        visits[lanes[-1].id] += 1
    return tuple(lanes)
