"""Tutorial: from your own map and sites to a report.

    python examples/your_own_city.py my-town

So that it runs anywhere, it first makes up the two files that you would bring: an OpenStreetMap
export and a spreadsheet of sites. Tracing and training take about two minutes on two cores. From a
shell, the same steps are:

    bbk-sim inspect my-town/town.osm
    bbk-sim init my-town --map my-town/town.osm --sites my-town/sites.csv --quick
    bbk-sim run my-town --out my-town/results
"""

import sys
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement

from bbk_sim import init, inspect, run

# As a spreadsheet saves it in much of Europe. A row is a sector; rows at one place are one site.
SITES = """Sites of the old town;;;;;
Name;Latitude;Longitude;Height (m);Azimuth;Tilt
Market;48,10004;11,50006;25;0;15
Market;48,10004;11,50006;25;120;15
Market;48,10004;11,50006;25;240;15
School;48,10082;11,49893;20;90/180;10
Clinic;48,09945;11,50095;10;;
"""


def write_map(path: Path) -> None:
    """Five streets each way, 90 m apart, with a building on each block."""
    osm = Element("osm", version="0.6")
    nodes: dict[tuple[int, int], str] = {}

    def way(points_m: list[tuple[int, int]], tags: dict[str, str]) -> None:
        element = SubElement(osm, "way", id=str(len(osm) + 1))
        for point_m in points_m:
            SubElement(element, "nd", ref=nodes.setdefault(point_m, str(len(nodes) + 1)))
        for key, value in tags.items():
            SubElement(element, "tag", k=key, v=value)

    streets_m = range(-180, 181, 90)
    for number, at_m in enumerate(streets_m, 1):
        way([(x, at_m) for x in streets_m], {"highway": "residential", "name": f"Street {number}"})
        way([(at_m, y) for y in streets_m], {"highway": "residential", "name": f"Road {number}"})
    for number, (x, y) in enumerate((x, y) for x in streets_m[:-1] for y in streets_m[:-1]):
        west, south, east, north = x + 14, y + 14 + number % 4 * 4, x + 76 - number % 3 * 2, y + 76
        corners = [(west, south), (east, south), (east, north), (west, north), (west, south)]
        way(corners, {"building": "yes", "building:levels": str(4 + number % 5)})
    for (east_m, north_m), name in nodes.items():
        lat, lon = 48.1 + north_m / 111_200, 11.5 + east_m / 74_470
        SubElement(osm, "node", id=name, lat=f"{lat:.7f}", lon=f"{lon:.7f}")
    ElementTree(osm).write(path)


def prepare(folder: Path):
    """Look at the files as bbk-sim reads them, then let it check them and write a scenario."""
    folder.mkdir(parents=True)
    write_map(folder / "town.osm")
    (folder / "sites.csv").write_text(SITES)
    print(inspect(folder / "town.osm"), inspect(folder / "sites.csv"), sep="\n")
    return init(folder, map_file=folder / "town.osm", sites=folder / "sites.csv", quick=True)


if __name__ == "__main__":
    made = prepare(Path(sys.argv[1] if len(sys.argv) > 1 else "my-town"))
    print(made)  # Open preview.png: do the roads, the buildings and the arrows look right?
    results = run(made.scenario, out=made.folder / "results")
    print(results)
    tracks = results.tracks
    error_m = ((tracks.est_x_m - tracks.x_m) ** 2 + (tracks.est_y_m - tracks.y_m) ** 2) ** 0.5
    print("Median error in metres, by the number of sites that hear the vehicle:")
    print(error_m.fillna(float("inf")).groupby(tracks.sites).median().round(3).to_string())
