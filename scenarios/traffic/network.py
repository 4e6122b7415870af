"""A SUMO network, as far as routes and drawings need it."""

from dataclasses import dataclass, field
from pathlib import Path

from scenarios.city.frame import METRES, Coordinates, Points, sumo_location
from scenarios.errors import InputError
from scenarios.xmlstream import Tag, tags

MAX_EDGES = 300_000


@dataclass(frozen=True)
class Lane:
    """A lane that cars may use."""

    id: str
    length_m: float
    speed_mps: float
    shape: Points  # in the network's coordinates


@dataclass(frozen=True)
class Edge:
    """One direction of a street, between two junctions."""

    id: str
    lanes: dict[int, Lane] = field(default_factory=dict)  # by SUMO's index
    exits: dict[str, list[int]] = field(default_factory=dict)  # next edge: the lanes leading there
    u_turns: set[str] = field(default_factory=set)

    @property
    def lane(self) -> Lane:
        """The rightmost lane."""
        return self.lanes[min(self.lanes)]


@dataclass(frozen=True)
class Network:
    """The edges that cars may use."""

    coordinates: Coordinates
    edges: dict[str, Edge]
    streets: dict[str, str]  # of every edge; inside a junction, the street that leads into it

    def street(self, lane: str) -> str:
        """The street that a lane, or an edge, belongs to."""
        return self.streets.get(lane) or self.streets.get(edge_of(lane)) or street_id(lane)


def edge_of(lane: str) -> str:
    """The id of a lane's edge."""
    return lane.rpartition("_")[0] or lane


def street_id(lane: str) -> str:
    """What the lanes of both directions share in netconvert's ids. Junctions have none."""
    return "" if lane.startswith(":") else edge_of(lane).lstrip("-").partition("#")[0]


def read_network(path: Path) -> Network:
    """Read a .net.xml, plain or gzipped."""
    coordinates = METRES
    edges: dict[str, Edge] = {}
    streets: dict[str, str] = {}
    edge = None
    for tag in tags(path):
        get = tag.attributes.get
        if tag.depth == 0 and tag.name != "net":
            raise tag.error("is not the <net> that begins a SUMO network")
        if tag.name == "include":
            raise tag.error("is not followed. Save the network as one file")
        if tag.name == "location":
            coordinates = sumo_location(tag)
        elif tag.name == "edge":
            edge = Edge(tag.text("id")) if get("function", "normal") == "normal" else None
            if edge:
                streets[edge.id] = get("name") or street_id(f"{edge.id}_0")
        elif tag.name == "lane" and edge and _takes_cars(tag):
            lane = Lane(
                tag.text("id"), tag.number("length"), tag.number("speed"), tag.points("shape")
            )
            if len(lane.shape) > 1 and lane.length_m > 0 and lane.speed_mps > 0:
                edges.setdefault(edge.id, edge).lanes[int(tag.number("index"))] = lane
            if len(edges) > MAX_EDGES:
                raise tag.error(f"is past the limit of {MAX_EDGES:,} edges. Cut out the area")
        elif tag.name == "connection":
            if via := get("via"):
                streets[edge_of(via)] = streets.get(tag.text("from"), "")
            _connect(tag, edges)
    if not edges:
        raise InputError(f"{path}: it has no roads that cars may use.")
    return Network(coordinates, edges, streets)


def _takes_cars(tag: Tag) -> bool:
    cars = {"passenger", "all"}
    if allow := tag.attributes.get("allow"):
        return bool(cars & set(allow.split()))
    return not cars & set(tag.attributes.get("disallow", "").split())


def _connect(tag: Tag, edges: dict[str, Edge]) -> None:
    source, target = edges.get(tag.text("from")), edges.get(tag.text("to"))
    if not (source and target and _takes_cars(tag)):
        return
    lane = int(tag.number("fromLane"))
    if lane in source.lanes and int(tag.number("toLane")) in target.lanes:
        source.exits.setdefault(target.id, []).append(lane)
        if tag.attributes.get("dir") in ("t", "T"):
            source.u_turns.add(target.id)
