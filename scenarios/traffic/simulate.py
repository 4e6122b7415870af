"""Traffic made by SUMO on a network."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement

import numpy as np

from scenarios.city.frame import Origin
from scenarios.errors import InputError
from scenarios.seeds import keyed
from scenarios.traffic.fcd import xml_blocks
from scenarios.traffic.fleet import Fleet
from scenarios.traffic.network import read_network
from scenarios.traffic.programs import run_program
from scenarios.traffic.records import Records, concatenate
from scenarios.traffic.routes import Route, Streets, random_trip, survey_routes

_LANE_M_PER_OTHER_CAR = 250.0
_MAX_OTHER_CARS = 300
_MEAN_SHARE_OF_TOP_SPEED = 0.87
_MIN_WAYPOINT_M = 25.0


@dataclass(frozen=True)
class Roads:
    """A SUMO network, and the area on it."""

    file: Path
    origin: Origin
    radius_m: float
    subject: str  # what a message names: the file that the user knows

    def simulate(self, fleet: Fleet) -> Records:
        """The fleet's records inside the area, in the local frame."""
        network = read_network(self.file)
        streets = Streets(network, self.origin, self.radius_m)
        if not streets.inside_m.any():
            raise InputError(f"{self.subject}: no road lies within the area. Check area.center.")
        routes = (_survey if fleet.purpose == "survey" else _trips)(streets, fleet)
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            _write_routes(routes, fleet.max_speed_mps, folder / "routes.xml")
            options = {
                "net-file": self.file.resolve(),
                "xml-validation.net": "never",
                "route-files": "routes.xml",
                "fcd-output": "fcd.xml",
                "fcd-output.attributes": "x,y,angle,speed,lane",
                "device.fcd.probability": 0,
                "precision": 4,
                "seed": keyed(fleet.seed, fleet.purpose, "sumo").integers(2**31),
                "end": fleet.span_s + 5 * fleet.drive_s + 300,
                # No vehicle jumps: neither out of a queue nor from one lane to the next.
                "time-to-teleport": -1,
                "collision.action": "none",
                "lanechange.duration": 3,
                "ignore-junction-blocker": 20,
            }
            arguments: list[str | Path] = [f"--{key}={value}" for key, value in options.items()]
            run_program("sumo", arguments, folder, self.subject)
            blocks = list(xml_blocks(folder / "fcd.xml"))
        if not blocks:
            raise InputError(f"{self.subject}: SUMO found no room for a vehicle in the area.")
        records = concatenate(blocks).local(self.origin, network.coordinates)
        inside = np.linalg.norm(records.xy, axis=1) <= self.radius_m
        return fleet.logged(records.take(inside)).named(network.street)


def _survey(streets: Streets, fleet: Fleet) -> list[Route]:
    length_m = fleet.drive_s * fleet.max_speed_mps * _MEAN_SHARE_OF_TOP_SPEED
    rng = keyed(fleet.seed, "survey", "plan")
    return survey_routes(streets, fleet.names(), fleet.span_s, length_m, rng)


def _trips(streets: Streets, fleet: Fleet) -> list[Route]:
    """The fleet among other cars, which are not logged but fill the queues."""
    others = min(int(streets.inside_m @ streets.lanes / _LANE_M_PER_OTHER_CAR), _MAX_OTHER_CARS)
    names = fleet.names()
    departures = [(name, n * fleet.span_s // len(names)) for n, name in enumerate(names)]
    departures += [(f"other-{n}", n * fleet.span_s // others) for n in range(others)]
    length_m = fleet.drive_s * fleet.max_speed_mps
    return [
        random_trip(streets, name, depart_s, length_m, keyed(fleet.seed, fleet.purpose, name))
        for name, depart_s in sorted(departures, key=lambda departure: departure[1])
    ]


def _write_routes(routes: list[Route], max_speed_mps: float, path: Path) -> None:
    root = Element("routes")
    speed = f"{max_speed_mps:.4f}"
    SubElement(root, "vType", id="car", maxSpeed=speed)
    SubElement(root, "vType", id="surveyor", maxSpeed=speed, lcKeepRight="0", lcSpeedGain="0")
    for route in routes:
        vehicle = SubElement(
            root,
            "vehicle",
            id=route.vehicle,
            type="surveyor" if route.lanes else "car",
            depart=str(route.depart_s),
            departPos=f"{route.depart_m:.2f}",
            departLane=route.lanes[0].id.rpartition("_")[2] if route.lanes else "best",
        )
        SubElement(vehicle, "route", edges=" ".join(edge.id for edge in route.edges))
        if not route.vehicle.startswith("other-"):
            SubElement(vehicle, "param", key="has.fcd.device", value="true")
        for edge, lane in list(zip(route.edges, route.lanes, strict=False))[1:]:
            if (
                len(edge.lanes) > 1
                and lane.length_m > _MIN_WAYPOINT_M
                and edge is not route.edges[0]
            ):
                # A stop with a speed is a waypoint: it picks the lane, and the car drives on.
                end = f"{0.6 * lane.length_m:.2f}"
                SubElement(vehicle, "stop", lane=lane.id, endPos=end, speed=speed)
    ElementTree(root).write(path, encoding="utf-8")
