"""The built-in district's streets: a bent, uneven grid with gaps, two avenues and a diagonal."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement

import numpy as np
from numpy.typing import NDArray

from scenarios.seeds import keyed
from scenarios.traffic.programs import run_program

LANE_WIDTH_M = 3.2
_EACH_WAY = 6  # streets on each side of the middle one
_SPACING_M = (105.0, 180.0)
_JITTER_M = 14.0
_GAP_CHANCE = 0.3
_SPEED_MPS = 11.2

Node = tuple[int, int]


@dataclass(frozen=True)
class Link:
    """A street from one junction to the next, driven both ways."""

    street: str
    ends: tuple[Node, Node]
    lanes: int  # each way
    line_m: NDArray[np.float64]  # [point, east north]


def street_plan(seed: int) -> list[Link]:
    """Every link of the district, which is about 1.7 km across."""
    rng = keyed(seed, "streets")
    steps = range(-_EACH_WAY, _EACH_WAY + 1)
    offsets_m = rng.uniform(*_SPACING_M, (2, len(steps))).cumsum(axis=1)
    offsets_m -= offsets_m[:, [_EACH_WAY]]
    junction_m = {
        (i, j): offsets_m[[0, 1], [i + _EACH_WAY, j + _EACH_WAY]]
        + rng.uniform(-1, 1, 2) * _JITTER_M
        for i in steps
        for j in steps
    }
    ways = [
        *((f"Street {j + _EACH_WAY + 1}", (i, j), (i + 1, j)) for i in steps[:-1] for j in steps),
        *((f"Road {i + _EACH_WAY + 1}", (i, j), (i, j + 1)) for i in steps for j in steps[:-1]),
        *(("Diagonal", (i, i + 2), (i + 1, i + 3)) for i in steps[:-3]),
    ]
    avenues = {f"Street {_EACH_WAY + 1}", f"Road {_EACH_WAY + 2}"}
    degree = Counter(end for _, *ends in ways for end in ends)
    turn, phase = rng.uniform(0.2, 0.6), rng.uniform(0, 2 * np.pi, 2)
    rotation = np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]])
    links = []
    for index in rng.permutation(len(ways)):
        street, a, b = ways[index]
        minor = street not in {*avenues, "Diagonal"}
        # A gap leaves at least a T at both ends, so that no street is a dead end.
        if rng.random() < _GAP_CHANCE and minor and min(degree[a], degree[b]) > 3:
            degree.subtract((a, b))
            continue
        line_m = np.linspace(junction_m[a], junction_m[b], 4)
        bent_m = line_m + 28 * (np.sin(line_m[:, ::-1] / 170 + phase) - np.sin(phase))
        name = f"{street}, block {a[street.startswith('Road')] + _EACH_WAY + 1}"
        links.append(Link(name, (a, b), 1 + (street in avenues), np.round(bent_m @ rotation, 2)))
    return sorted(links, key=lambda link: link.ends)


def write_network(links: list[Link], folder: Path) -> Path:
    """The plan as a SUMO network, with lights where an avenue meets a crossing."""
    nodes, edges = Element("nodes"), Element("edges")
    degree = Counter(end for link in links for end in link.ends)
    on_avenue = {end for link in links if link.lanes > 1 for end in link.ends}
    place_m = {end: link.line_m[-n] for link in links for n, end in enumerate(link.ends)}
    names = {node: f"n{number}" for number, node in enumerate(sorted(place_m))}
    for node, name in names.items():
        kind = "traffic_light" if node in on_avenue and degree[node] > 3 else "priority"
        x, y = (f"{value:.2f}" for value in place_m[node])
        SubElement(nodes, "node", id=name, x=x, y=y, type=kind)
    for number, link in enumerate(links):
        for sign, way in (("", 1), ("-", -1)):
            source, target = (names[end] for end in link.ends[::way])
            SubElement(
                edges,
                "edge",
                {"id": f"{sign}{number}", "from": source, "to": target},
                name=link.street,
                numLanes=str(link.lanes),
                priority=str(2 * link.lanes + link.street.startswith("Street")),
                speed=str(_SPEED_MPS),
                shape=" ".join(f"{x:.2f},{y:.2f}" for x, y in link.line_m[::way]),
            )
    ElementTree(nodes).write(folder / "nodes.xml")
    ElementTree(edges).write(folder / "edges.xml")
    arguments = ["-n", "nodes.xml", "-e", "edges.xml", "-o", "district.net.xml"]
    options = ["--offset.disable-normalization", "--output.street-names", "--tls.cycle.time=70"]
    run_program("netconvert", [*arguments, *options], folder, "The built-in district")
    return folder / "district.net.xml"
