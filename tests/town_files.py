"""One small town, written in each format that users bring. Its frame is true east and north."""

import json

import numpy as np
from pyproj import Geod, Transformer

LAT, LON = 48.1, 11.5  # where UTM north is 1.9 degrees off
UTM = "+proj=utm +zone=32 +ellps=WGS84 +datum=WGS84 +units=m +no_defs"
STREETS_M = (-160, -80, 0, 80, 160)
BLOCKS_M = [(x + 12, y + 12, x + 68, y + 68) for x in STREETS_M[:-1] for y in STREETS_M[:-1]]
FEW = {
    "area.center": (LAT, LON),
    "area.radius_m": 150,
    "sites.count": 3,
    "traffic.survey_vehicles": 6,
    "traffic.survey_drive_s": 30,
    "traffic.survey_duration_s": 20,
    "traffic.calibration_vehicles": 2,
    "traffic.test_vehicles": 2,
    "traffic.drive_s": 20,
}


def degrees(east_m, north_m):
    """By a geodesic, not by the projection under test."""
    bearing_deg = np.degrees(np.arctan2(east_m, north_m))
    return Geod(ellps="WGS84").fwd(LON, LAT, bearing_deg, np.hypot(east_m, north_m))[:2]


_TO_UTM = Transformer.from_crs("EPSG:4326", UTM, always_xy=True)


def utm(east_m, north_m):
    return _TO_UTM.transform(*degrees(east_m, north_m))


OFFSET = tuple(-round(value) for value in utm(-400, -400))


def network_metres(east_m, north_m):
    return tuple(np.add(utm(east_m, north_m), OFFSET))


def ring(west, south, east, north):
    return [(west, south), (east, south), (east, north), (west, north), (west, south)]


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


class Osm:
    """Nodes, ways and relations, as lines of XML."""

    def __init__(self, sign=1):
        self.sign, self.ids, self.lines = sign, {}, []

    def way(self, points_m, **tags):
        for point in points_m:
            if point not in self.ids:
                self.ids[point] = self.sign * (len(self.ids) + 1)
                lon, lat = degrees(*point)
                self.lines.append(f'<node id="{self.ids[point]}" lat="{lat:.7f}" lon="{lon:.7f}"/>')
        return self._add("way", [f'<nd ref="{self.ids[point]}"/>' for point in points_m], tags)

    def relation(self, ways, **tags):
        members = [f'<member type="way" ref="{way}" role=""/>' for way in ways]
        return self._add("relation", members, {"type": "multipolygon", **tags})

    def _add(self, kind, children, tags):
        number = self.sign * (len(self.lines) + 1)
        children += [f'<tag k="{k.replace("_", ":")}" v="{v}"/>' for k, v in tags.items()]
        self.lines.append(f'<{kind} id="{number}">{"".join(children)}</{kind}>')
        return number

    def text(self):
        return "\n".join(['<osm version="0.6">', *self.lines, "</osm>"])


def osm(path, buildings=True, roads=True):
    town = Osm()
    for block in BLOCKS_M if buildings else ():
        town.way(ring(*block), building="yes", height=18)
    for at in STREETS_M if roads else ():
        town.way([(x, at) for x in STREETS_M], highway="residential", name=f"Street {at}")
        town.way([(at, y) for y in STREETS_M], highway="residential", name=f"Road {at}")
    return write(path, town.text())


def geojson(path, place=degrees, **more):
    shapes = [{"type": "Polygon", "coordinates": [[place(*p) for p in ring(*b)]]} for b in BLOCKS_M]
    features = [{"type": "Feature", "properties": {"height": 18}, "geometry": s} for s in shapes]
    return write(path, json.dumps({"type": "FeatureCollection", "features": features, **more}))


def _shape(points_m, place):
    return " ".join("{:.9f},{:.9f}".format(*place(*point)) for point in points_m)


def poly(path, place=network_metres):
    height = '<param key="height" value="18"/>'
    lines = [
        f'<poly id="{n}" type="building.yes" shape="{_shape(ring(*b), place)}">{height}</poly>'
        for n, b in enumerate(BLOCKS_M)
    ]
    park = f'<poly id="park" type="leisure.park" shape="{_shape(ring(0, 0, 9, 9), place)}"/>'
    return write(path, "\n".join(["<additional>", *lines, park, "</additional>"]))


def scene(path):
    cubes = [
        '<shape type="cube"><ref id="mat-itu_marble" name="bsdf"/><transform name="to_world">'
        f'<scale x="28" y="28" z="9"/><translate x="{x + 28}" y="{y + 28}" z="9"/>'
        "</transform></shape>"
        for x, y, _, _ in BLOCKS_M
    ]
    material = '<bsdf type="twosided" id="mat-itu_marble"><bsdf type="diffuse"/></bsdf>'
    return write(path, "\n".join(['<scene version="2.1.0">', material, *cubes, "</scene>"]))


def sketched_network(path):
    """Enough of a network to place a trace on, but not for SUMO to drive."""
    location = f'<location netOffset="{OFFSET[0]},{OFFSET[1]}" projParameter="{UTM}"/>'
    edges = [
        f'<edge id="e{y}" name="Street {y}"><lane id="e{y}_0" index="0" speed="14" length="320" '
        f'shape="{_shape([(-160, y), (160, y)], network_metres)}"/></edge>'
        for y in STREETS_M
    ]
    return write(path, "\n".join(["<net>", location, *edges, "</net>"]))


def drives(vehicles=12, step_s=1.0):
    """Rows of time, name, east, north and lane: eastwards along the three middle streets."""
    return sorted(
        (round(n + age_s, 3), f"car{n}", -100 + (5 + n / 4) * age_s, y, f"e{y}_0")
        for n in range(vehicles)
        for y in [STREETS_M[1 + n % 3]]
        for age_s in step_s * np.arange(round(24 / step_s))
    )


def fcd(path, rows, place=degrees):
    lines = []
    for time_s in sorted({row[0] for row in rows}):
        lines.append(f'<timestep time="{time_s:.2f}">')
        for _, name, east_m, north_m, lane in (row for row in rows if row[0] == time_s):
            x, y = place(east_m, north_m)
            lines.append(f'<vehicle id="{name}" x="{x:.9f}" y="{y:.9f}" angle="90" lane="{lane}"/>')
        lines += ['<person id="walker" x="1" y="1"/>', "</timestep>"]
    return write(path, "\n".join(["<fcd-export>", *lines, "</fcd-export>"]))


def fcd_csv(path, rows, place=degrees):
    lines = ["{},{},{:.9f},{:.9f},{}".format(t, n, *place(e, y), lane) for t, n, e, y, lane in rows]
    return write(path, "\n".join(["time,id,x,y,lane", *lines, ""]))
