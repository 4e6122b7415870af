"""A SUMO network from OpenStreetMap's roads."""

from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement

from scenarios.city.buildings import Road
from scenarios.errors import InputError
from scenarios.traffic.programs import run_program

# Those of SUMO's OSM Web Wizard that matter to cars.
_OPTIONS = (
    "--geometry.remove",
    "--roundabouts.guess",
    "--ramps.guess",
    "--junctions.join",
    "--junctions.corner-detail=5",
    "--tls.guess-signals",
    "--tls.discard-simple",
    "--tls.join",
    "--tls.default-type=actuated",
    "--output.street-names",
    "--keep-edges.by-vclass=passenger",
)


def convert_roads(roads: Sequence[Road], left_hand: bool, folder: Path, subject: object) -> Path:
    """Write the roads as tidy OSM XML, which is all that netconvert reads, and convert them."""
    root = Element("osm", version="0.6")
    places = {node: xy for road in roads for node, xy in zip(road.nodes, road.line, strict=True)}
    lights = {node for road in roads for node in road.lights}
    # Editors give new nodes negative ids, which SUMO would confuse with reversed edges.
    ids = {node: str(number) for number, node in enumerate(sorted(places), 1)}
    for node, name in ids.items():
        lon, lat = (f"{degrees:.7f}" for degrees in places[node])
        element = SubElement(root, "node", id=name, lon=lon, lat=lat)
        if node in lights:
            SubElement(element, "tag", k="highway", v="traffic_signals")
    for number, road in enumerate(roads, 1):
        way = SubElement(root, "way", id=str(number))
        for node in road.nodes:
            SubElement(way, "nd", ref=ids[node])
        for key, value in road.tags.items():
            SubElement(way, "tag", k=key, v="".join(filter(str.isprintable, value)))
    ElementTree(root).write(folder / "roads.osm", encoding="utf-8")
    files = ["--osm-files=roads.osm", "--output-file=roads.net.xml"]
    try:
        run_program("netconvert", [*files, *_OPTIONS, f"--lefthand={left_hand}"], folder, subject)
    except InputError as error:
        if "No edges loaded" in str(error):
            raise InputError(f"{subject}: none of its roads in the area is open to cars.") from None
        raise
    return folder / "roads.net.xml"
