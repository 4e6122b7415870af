"""Files of any size in each format, for timing the readers. All show one chequered town."""

import json
import math
from collections.abc import Callable, Iterator
from pathlib import Path

import osmium
import trimesh

_BLOCK_M = 40.0
_M_PER_DEG = 111_200.0  # The town lies on the equator.
_RECORDS_A_BUILDING = 20

Ring = list[tuple[float, float]]


def _rings_m(count: int) -> Iterator[Ring]:
    side = math.isqrt(count - 1) + 1
    for number in range(count):
        x, y = number % side * _BLOCK_M + 10, number // side * _BLOCK_M + 10
        yield [(x, y), (x + 20, y), (x + 20, y + 20), (x, y + 20), (x, y)]


def _rings_deg(count: int) -> Iterator[Ring]:
    return ([(9 + x / _M_PER_DEG, y / _M_PER_DEG) for x, y in ring] for ring in _rings_m(count))


def _positions(records: int) -> Iterator[tuple[int, list[tuple[str, float, float]]]]:
    """500 vehicles at a time cross the town from west to east, each in 120 s."""
    for time_s in range(records // 500):
        ages = [(slot, *divmod(time_s + slot, 120)) for slot in range(500)]
        yield (
            time_s,
            [
                (f"veh{slot}.{trip}", 9 + 10 * age / _M_PER_DEG, slot % 30 * _BLOCK_M / _M_PER_DEG)
                for slot, trip, age in ages
            ],
        )


def write_trace(path: Path, records: int) -> Path:
    with path.open("w") as file:
        file.write("<fcd-export>\n")
        for time_s, vehicles in _positions(records):
            file.write(f'    <timestep time="{time_s}.00">\n')
            file.writelines(
                f'        <vehicle id="{name}" x="{lon:.6f}" y="{lat:.6f}" angle="90.00" '
                'type="car" speed="10.00" pos="15.10" lane="4711#0_0" slope="0.00"/>\n'
                for name, lon, lat in vehicles
            )
            file.write("    </timestep>\n")
        file.write("</fcd-export>\n")
    return path


def _write(path: Path, *lines: str) -> Path:
    path.write_text("\n".join(lines) + "\n")
    return path


def _trace_csv(path: Path, count: int) -> Path:
    steps = _positions(count * _RECORDS_A_BUILDING)
    rows = (f"{t},{name},{x:.7f},{y:.7f}" for t, vehicles in steps for name, x, y in vehicles)
    return _write(path, "time,vehicle,lon,lat", *rows)


def _osm(path: Path, count: int) -> Path:
    nodes, ways = [], []
    for number, ring in enumerate(_rings_deg(count)):
        ids = [4 * number + corner + 1 for corner in range(4)]
        nodes += [
            f'<node id="{n}" lon="{x:.7f}" lat="{y:.7f}"/>'
            for n, (x, y) in zip(ids, ring, strict=False)
        ]
        corners = "".join(f'<nd ref="{n}"/>' for n in (*ids, ids[0]))
        ways.append(f'<way id="{number + 1}">{corners}<tag k="building" v="yes"/></way>')
    return _write(path, '<osm version="0.6">', *nodes, *ways, "</osm>")


def _pbf(path: Path, count: int) -> Path:
    with osmium.SimpleWriter(path.with_suffix(".osm.pbf")) as writer:
        osmium.apply(_osm(path.with_suffix(".osm"), count), writer)
    return path.with_suffix(".osm.pbf")


def _geojson(path: Path, count: int) -> Path:
    shapes = ({"type": "Polygon", "coordinates": [ring]} for ring in _rings_deg(count))
    features = [{"type": "Feature", "properties": {"height": 12}, "geometry": s} for s in shapes]
    return _write(path, json.dumps({"type": "FeatureCollection", "features": features}))


def _poly(path: Path, count: int) -> Path:
    shapes = (" ".join(f"{x},{y}" for x, y in ring) for ring in _rings_m(count))
    polygons = (f'<poly id="{n}" type="building" shape="{s}"/>' for n, s in enumerate(shapes))
    return _write(path, "<additional>", *polygons, "</additional>")


def _scene(path: Path, count: int) -> Path:
    box = trimesh.creation.box(bounds=[(0, 0, 0), (20, 20, 12)])
    corners = [
        (ring[0][0] + x, ring[0][1] + y, z) for ring in _rings_m(count) for x, y, z in box.vertices
    ]
    faces = [face + 8 * number for number in range(count) for face in box.faces]
    trimesh.Trimesh(corners, faces, process=False).export(path.with_name("town.ply"))
    shape = '<shape type="ply"><string name="filename" value="town.ply"/></shape>'
    return _write(path, f"<scene>{shape}</scene>")


def _network(path: Path, count: int) -> Path:
    lanes = (f'shape="{x},{y} {x + 40},{y}"' for (x, y), *_ in _rings_m(count))
    edges = (
        f'<edge id="{n}"><lane id="{n}_0" index="0" speed="14" length="40" {shape}/></edge>'
        for n, shape in enumerate(lanes)
    )
    return _write(path, "<net>", *edges, "</net>")


def _sites(path: Path, count: int) -> Path:
    rows = (f"S{n},{r[0][1]:.7f},{r[0][0]:.7f},25,120,8" for n, r in enumerate(_rings_deg(count)))
    return _write(path, "name,lat,lon,height,bearing,tilt", *rows)


def _insite(path: Path, count: int) -> Path:
    one = "{} 1 -81.9 50.5 2.8e-07 87.3 101.9 92.6 -78.0\nTx-R-Rx\n0 0 6\n5 5 3\n{} {} 2"
    links = (
        "\n".join([f"{n} 10\n-80 2.8e-07 3e-10", *(one.format(k + 1, *r[0]) for k in range(10))])
        for n, r in enumerate(_rings_m(count), 1)
    )
    return _write(path.with_name("town.paths.t001_01.r002.p2m"), str(count), *links)


def _ray_tables(path: Path, count: int) -> Path:
    _write(path.with_name("rays.toml"), "format_version = 1", "carrier_ghz = 28")
    _write(path.with_name("sites.csv"), "name,x,y,height", "A,0,0,25")
    places = (f"{n},{ring[0][0]},{ring[0][1]},1.5" for n, ring in enumerate(_rings_m(count)))
    _write(path.with_name("receivers.csv"), "receiver,x,y,z", *places)
    header = (
        "site,receiver,interactions,gain_db,phase_deg,delay_s,site_bearing_deg,"
        "site_elevation_deg,vehicle_bearing_deg,vehicle_elevation_deg"
    )
    rows = (f"A,{n // 10},1,-91.5,50.5,2.8e-07,168,-2.6,348,2.6" for n in range(10 * count))
    return _write(path.with_name("paths.csv"), header, *rows).parent


WRITERS: dict[str, Callable[[Path, int], Path]] = {
    "OpenStreetMap XML": _osm,
    "OpenStreetMap PBF": _pbf,
    "GeoJSON": _geojson,
    "SUMO polygons": _poly,
    "Sionna scene": _scene,
    "SUMO network": _network,
    "Trace XML": lambda path, count: write_trace(path, count * _RECORDS_A_BUILDING),
    "Trace CSV": _trace_csv,
    "Sites": _sites,
    "Wireless InSite": _insite,
    "Ray tables": _ray_tables,
}
