"""Buildings from a SUMO poly file."""

from pathlib import Path

import numpy as np
import shapely

from scenarios.city.buildings import MAX_BUILDINGS, Map, tagged_outline
from scenarios.city.frame import DEGREES, sumo_location
from scenarios.city.placing import looks_like_degrees
from scenarios.xmlstream import Tag, tags


def read_poly(path: Path) -> Map:
    """Polygons whose type is `building` or `building.*`, or that have such a parameter."""
    coordinates = None
    found: list[tuple[Tag, dict[str, str]]] = []
    labels: dict[str, str] = {}
    for tag in tags(path):
        if tag.name == "param":
            labels[tag.text("key")] = tag.attributes.get("value", "")
            continue
        labels = {}
        if tag.name == "location":
            coordinates = sumo_location(tag)
        elif tag.name == "poly":
            kind, _, detail = tag.attributes.get("type", "").lower().partition(".")
            labels = {"building": detail or "yes"} if kind == "building" else {}
            found.append((tag, labels))
            if len(found) > 2 * MAX_BUILDINGS:
                raise tag.error(f"is past the limit of {2 * MAX_BUILDINGS:,}. Cut out the area")
    drawn = [(t, t.points("shape"), x) for t, x in found if x.get("building", "no") != "no"]
    outlines = tuple(tagged_outline(shapely.Polygon(xy), x) for _, xy, x in drawn if len(xy) > 2)
    in_degrees = [tag.attributes.get("geo", "0").lower() in ("1", "true") for tag, _, _ in drawn]
    if any(in_degrees) and not all(in_degrees):
        raise drawn[in_degrees.index(True)][0].error("is in degrees, while others are in metres")
    if outlines and (any(in_degrees) or looks_like_degrees(np.vstack([xy for _, xy, _ in drawn]))):
        coordinates = DEGREES
    return Map(outlines, coordinates, broken=len(drawn) - len(outlines))
