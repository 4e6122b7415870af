import gzip

import numpy as np
import osmium
import pytest
import shapely
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st

from scenarios.city import osm
from scenarios.city.buildings import Buildings, length_m, place
from scenarios.city.extrude import FLOOR_M, city_meshes
from scenarios.city.frame import Coordinates, Frame, Origin
from scenarios.city.maps import map_files, read_map
from scenarios.errors import InputError
from scenarios.settings import CitySettings
from tests import town_files as town
from tests.town_files import Osm, ring, write

ORIGIN = Origin(Frame(town.LAT, town.LON))


def placed(path, unstated=None):
    found = read_map(path)
    return place(found, found.coordinates or unstated, ORIGIN, 1000, CitySettings())


def as_pbf(path):
    with osmium.SimpleWriter(path.with_suffix(".pbf")) as writer:
        osmium.apply(path, writer)
    return path.with_suffix(".pbf")


def as_gzip(path):
    path.with_suffix(".osm.xml.gz").write_bytes(gzip.compress(path.read_bytes()))
    return path.with_suffix(".osm.xml.gz")


IN_UTM = {"type": "name", "properties": {"name": "urn:ogc:def:crs:EPSG::32632"}}
FORMATS = {
    "osm": lambda path: placed(town.osm(path)),
    "osm.xml.gz": lambda path: placed(as_gzip(town.osm(path))),
    "pbf": lambda path: placed(as_pbf(town.osm(path))),
    "geojson": lambda path: placed(town.geojson(path)),
    "geojson in UTM": lambda path: placed(town.geojson(path, town.utm, crs=IN_UTM)),
    "poly": lambda path: placed(town.poly(path), Coordinates(town.UTM, town.OFFSET)),
    "poly in degrees": lambda path: placed(town.poly(path, town.degrees)),
    "scene": lambda path: placed(town.scene(path), ORIGIN.coordinates),
}


@pytest.mark.parametrize("read", FORMATS.values(), ids=FORMATS)
def test_every_format_puts_the_town_in_the_same_place(read, tmp_path):
    buildings = read(tmp_path / "town.osm")
    bounds = shapely.bounds(buildings.footprints)
    order = np.lexsort(bounds.round()[:, 1::-1].T)
    np.testing.assert_allclose(bounds[order], town.BLOCKS_M, atol=0.02)
    assert set(buildings.heights_m) == {18}


@pytest.mark.parametrize("sign", [1, -1], ids=["downloaded", "drawn in an editor"])
def test_courtyards_broken_outlines_and_clipped_relations_in_an_unsorted_file(sign, tmp_path):
    drawn = Osm(sign)
    outer = ring(0, 0, 40, 40)
    halves = [drawn.way(outer[:3]), drawn.way(outer[2:]), drawn.way(ring(10, 10, 30, 30))]
    drawn.relation(halves, building="yes", building_levels=4)
    drawn.relation([drawn.way(ring(100, 0, 140, 40)[:3]), 9999], building="yes")
    drawn.way(ring(200, 0, 220, 20)[:4], building="yes")
    drawn.way([(300, 0), (320, 20), (320, 0), (300, 20), (300, 0)], building="yes", height="12,5")
    drawn.way(ring(400, 0, 420, 20), building="roof")
    drawn.way(ring(500, 0, 520, 20), building="no")
    drawn.way(ring(600, 0, 620, 20), building="house")
    drawn.lines.reverse()
    path = write(tmp_path / "edited.osm", drawn.text())
    assert (read_map(path).broken, read_map(path).height_sources()) == (2, (1, 1, 2))
    buildings = placed(path)
    found = sorted(zip(buildings.heights_m, shapely.area(buildings.footprints), strict=True))
    np.testing.assert_allclose(found, [(12, 1200), (12.5, 100), (12.5, 100), (15, 400)], rtol=2e-3)


def test_ways_may_carry_their_own_places(tmp_path):
    corners = [(1, 9.0, 50.0), (2, 9.001, 50.0), (3, 9.0, 50.001), (1, 9.0, 50.0)]
    nodes = "".join(f'<nd ref="{n}" lon="{lon}" lat="{lat}"/>' for n, lon, lat in corners)
    text = f'<osm version="0.6"><way id="1">{nodes}<tag k="building" v="yes"/></way></osm>'
    (outline,) = read_map(write(tmp_path / "overpass.osm", text)).outlines
    assert outline.shape.bounds == (9, 50, 9.001, 50.001)


def test_roads_are_those_for_cars_above_ground_and_are_cut_where_nodes_are_missing(tmp_path):
    drawn = Osm()
    drawn.way([(x, 0) for x in range(0, 50, 10)], highway="primary")
    del drawn.lines[2]
    drawn.way([(0, 9), (9, 9)], highway="footway")
    drawn.way([(0, 19), (9, 19)], highway="primary", tunnel="yes")
    found = read_map(write(tmp_path / "roads.osm", drawn.text()))
    assert [road.nodes for road in found.roads] == [(1, 2), (4, 5)]


@pytest.mark.parametrize(
    ("text", "metres"),
    [("12", 12), ("12 m", 12), ("12,5", 12.5), ("40'", 12.192), ("7'4\"", 2.2352), ("9;12", 9)],
)
def test_heights_as_mappers_write_them(text, metres):
    assert length_m(text) == pytest.approx(metres)


def test_a_scene_keeps_its_materials_and_gets_its_edges_back(tmp_path):
    box = trimesh.creation.box(bounds=[(0, 0, 0), (20, 10, 12)])
    box.unmerge_vertices()
    box.export(tmp_path / "house.ply")
    path = write(
        tmp_path / "scene.xml",
        """<scene version="2.1.0">
        <bsdf type="itu-radio-material" id="wall"><string name="type" value="brick"/></bsdf>
        <shape type="ply"><string name="filename" value="house.ply"/><ref id="wall"/>
          <transform name="to_world"><rotate z="1" angle="90"/><translate x="5"/></transform>
        </shape>
        <shape type="rectangle"><transform name="to_world"><scale value="90"/></transform></shape>
        </scene>""",
    )
    found = read_map(path)
    assert [(mesh.material, len(mesh.vertices_m)) for mesh in found.meshes] == [
        ("brick", 8),
        ("concrete", 4),
    ]
    assert found.has_ground and "1 shapes name no ITU material" in found.notes[0]
    assert [(o.shape.bounds, o.height_m) for o in found.outlines] == [((-5, 0, 5, 20), 12)]
    assert map_files(path) == [path, tmp_path / "house.ply"]
    write(tmp_path / "house.ply", "ply\nnonsense")
    with pytest.raises(InputError, match=r"house\.ply: not a valid ply mesh"):
        read_map(path)


@pytest.mark.parametrize("root", ["osm", "additional", "scene"])
@pytest.mark.parametrize("entity", ['"ha ha"', 'SYSTEM "other.txt"'])
def test_entities_are_refused(root, entity, tmp_path):
    write(tmp_path / "other.txt", "secret")
    text = f'<!DOCTYPE {root} [<!ENTITY e {entity}>]><{root} version="0.6">&e;</{root}>'
    with pytest.raises(InputError, match="entities and DTDs are never read"):
        read_map(write(tmp_path / "map.xml", text))


def test_a_map_past_a_limit_is_refused(tmp_path, monkeypatch):
    drawn = Osm()
    drawn.way(ring(0, 0, 20, 20), building="yes")
    drawn.way(ring(0, 300_000, 20, 300_020), building="yes")
    path = write(tmp_path / "country.osm", drawn.text())
    with pytest.raises(InputError, match=r"span 2\.7 degrees, over the limit of 2"):
        read_map(path)
    monkeypatch.setitem(osm.MAX_MB, "osm", 0)
    with pytest.raises(InputError, match="limit of 0 MB"):
        read_map(path)
    with write(tmp_path / "huge.json", "{").open("r+b") as file:
        file.truncate(201 << 20)
    with pytest.raises(InputError, match="limit of 200 MB"):
        map_files(tmp_path / "huge.json")
    with pytest.raises(InputError, match="nested deeper"):
        read_map(write(tmp_path / "deep.xml", "<additional>" * 100))


@settings(max_examples=30)
@given(
    st.lists(
        st.tuples(*[st.integers(0, 30)] * 2, *[st.integers(2, 20)] * 2), min_size=1, max_size=5
    )
)
def test_meshes_are_closed_and_face_outwards(boxes):
    footprints = tuple(shapely.box(x, y, x + w, y + h) for x, y, w, h in boxes)
    _, mesh = city_meshes(Buildings(footprints, np.full(len(boxes), 9.0)), 100)
    sides = mesh.faces[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)
    assert sorted(map(tuple, sides)) == sorted(map(tuple, sides[:, ::-1]))
    volume_m3 = np.linalg.det(mesh.vertices_m[mesh.faces]).sum() / 6
    assert volume_m3 == pytest.approx(shapely.union_all(footprints).area * (9 - FLOOR_M))
