"""Whatever happens to a file, its reader gives facts or an InputError."""

import json
import os
import random
import re

import pytest

from scenarios.errors import InputError
from sim.experiments.inspect import inspect
from tests import study_files
from tests import town_files as town

ROUNDS = int(os.environ.get("BBK_SIM_FUZZ_ROUNDS", "60"))
NASTY = [
    *(b"", b"0", b"-1", b"1e999", b"1e308", b"nan", b"9" * 30, b"0.5", b"null", b"[]", b"{}", b"x"),
    *(b'"', b",", b";", b"\n", b"\x00", b"\xff", b"<", b"&", b" ", b"1,5", b"\xd9\xa3", b":"),
]
SITES = "name,lat,lon,height,bearing,tilt\nA,48.1,11.5,25,60,8\nB,48.101,11.5,30,0/120,\n"


def configuration(path):
    town.sketched_network(path.with_name("n.xml"))
    town.write(path.with_name("r.xml"), '<routes><trip id="a" depart="5"/></routes>')
    files = '<net-file value="n.xml"/><route-files value="r.xml"/>'
    return town.write(path, f'<configuration>{files}<end value="90"/></configuration>')


FILES = {
    "osm": town.osm,
    "geojson": town.geojson,
    "poly": town.poly,
    "scene": town.scene,
    "network": town.sketched_network,
    "configuration": configuration,
    "fcd": lambda path: town.fcd(path, town.drives(2, 8)),
    "fcd.csv": lambda path: town.fcd_csv(path, town.drives(2, 8)),
    "sites": lambda path: town.write(path, SITES),
    "insite": lambda path: next(study_files.insite(path).glob("*/*paths*")),
    "insite.txrx": lambda path: study_files.insite(path) / "town.txrx",
    "paths.csv": lambda path: study_files.ray_tables(path) / "paths.csv",
}


def mutated(data, rng):
    pieces = re.findall(rb"[\w.+-]+|.", data, re.DOTALL)
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(min(len(pieces), rng.choice([40, 400, 10**6])))
        length = rng.choice([1, 1, 1, 1, 0, 5])
        pieces[at : at + length] = [rng.choice(rng.choice([NASTY, NASTY, pieces]))]
    return b"".join(pieces[: rng.randrange(len(pieces))] if rng.random() < 0.1 else pieces)


@pytest.mark.parametrize("name", FILES)
def test_a_damaged_file_is_read_or_refused_by_name(name, tmp_path):
    file = FILES[name](tmp_path / "input")
    data, rng, refused = file.read_bytes(), random.Random(name), 0
    assert inspect(tmp_path / "input")["kind"] != "table"
    for _ in range(ROUNDS):
        file.write_bytes(mutated(data, rng))
        try:
            json.dumps(inspect(tmp_path / "input"), allow_nan=False)
        except InputError as error:
            assert str(tmp_path) in str(error)
            refused += 1
    assert refused or name == "insite.txrx"
