import csv
import gzip
import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scenarios import tables
from scenarios.errors import InputError
from scenarios.numerals import parse_number
from scenarios.tables import METRE_UNITS, read_table, table_blocks
from tests.town_files import write

CLEAN = "name,lat,height\nTöölö,60.1712,25.5\nB two,60.172,1200\n"
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
SAVED = {
    "semicolons and decimal commas": GERMAN,
    "tabs": CLEAN.replace(",", "\t"),
    "Windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "title": "Sites of May 2024\n\n" + CLEAN,
    "title padded by a spreadsheet": "Sites;;\nRows;2;\n;;\n" + GERMAN + ";;\n;;\n",
    "sep line": "sep=;\n" + GERMAN,
    "letter case and units": CLEAN.replace("name,lat,height", "NAME , Lat (deg),Height_m"),
    "row of units": CLEAN.replace("height\n", "height\n,deg,m\n"),
    "quoted decimal commas": 'name,lat,height\nTöölö,"60,1712","25,5"\nB two,"60,172",1200\n',
    "thousands": GERMAN.replace("1200", "1.200,0"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "totals": CLEAN + "Total,120.3432,1225.5\n",
    "accents apart": CLEAN.replace("ö", "o\u0308"),
    "pandas index": ",name,lat,height\n0,Töölö,60.1712,25.5\n1,B two,60.172,1200\n",
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_a_table_as_people_save_it_reads_like_a_clean_one(text, tmp_path):
    table = read_table(write(tmp_path / "t.csv", text))
    assert table.text(table.require("name")) == ["Töölö", "B two"]
    assert table.numbers(table.require("lat")).tolist() == [60.1712, 60.172]
    assert table.numbers(table.require("height")).tolist() == [25.5, 1200]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("1,2\n3,4\n", "no header"),
        ("a,b\n1,2\n1,x\n", r'line 3, column b: "x" is not a finite number'),
        ("a,b\n1,inf\n", "line 2, column b"),
        ("a,b\n1,1_0\n", "line 2, column b"),
        ("a,b\n1,\n2,3\n", "line 2, column b: the empty cell"),
        ('a,b\n1,"1,234"\n', "decimal mark or a thousands mark"),
        ("a;b\n0,5;1.234\n", "decimal mark or a thousands mark"),
        ("a,b\n1,2,5\n", "3 cells, but the header names 2"),
        ("a,B ,B\n1,2,3\n", "2 columns are named b"),
        ("a,c\n1,2\n", "no column is named b. It has: a, c"),
        ("a,b\n" + "1" * 2_000_000, "limit of 1,000,000 characters"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_table_is_refused_with_its_place_and_cause(text, message, tmp_path):
    with pytest.raises(InputError, match=message):
        table = read_table(write(tmp_path / "t.csv", text))
        table.numbers(table.require("b"))


def test_a_unit_is_converted_or_refused(tmp_path):
    table = read_table(write(tmp_path / "t.csv", "Height (ft),depth [fathoms]\n10,1\n"))
    assert table.scale(table.require("height"), METRE_UNITS) == 0.3048
    with pytest.raises(InputError, match="its unit is none of"):
        table.scale(table.require("depth"), METRE_UNITS)


def test_blocks_hold_every_row_once_and_a_whole_table_is_limited(tmp_path, monkeypatch):
    path = tmp_path / "t.csv.gz"
    path.write_bytes(gzip.compress(("a,b\n" + "".join(f"{n},0\n" for n in range(101))).encode()))
    blocks = list(table_blocks(path, cells=20))
    assert np.concatenate([block.numbers(0) for block in blocks]).tolist() == list(range(101))
    assert blocks[-1].lines[-1] == 102
    monkeypatch.setattr(tables, "MAX_CELLS", 200)
    with pytest.raises(InputError, match="limit of 200 cells"):
        read_table(path)


@given(
    st.lists(st.tuples(*[st.floats(-1e9, 1e9)] * 2), min_size=1, max_size=6),
    st.sampled_from([(",", "."), (";", "."), (";", ","), ("\t", "."), ("\t", ","), (",", ",")]),
    st.text('ab ,;"|', max_size=5),
)
def test_what_the_csv_module_writes_is_read_back(tmp_path_factory, rows, style, name):
    delimiter, mark = style
    text = io.StringIO()
    cells = [[f"n{name}", *(f"{value:.4f}".replace(".", mark) for value in row)] for row in rows]
    csv.writer(text, delimiter=delimiter).writerows([["name", "x", "y"], *cells])
    table = read_table(write(tmp_path_factory.getbasetemp() / "drawn.csv", text.getvalue()))
    assert table.text(0) == [f"n{name}".strip()] * len(rows)
    np.testing.assert_allclose(np.transpose([table.numbers(1), table.numbers(2)]), rows, atol=1e-4)


@given(st.integers(-(10**11), 10**11), st.sampled_from([",.", ".,", " ,", "\u00a0,", "'."]))
def test_grouped_digits_read_as_their_number(cents, marks):
    text = f"{cents / 100:,.2f}".translate(str.maketrans(",.", marks))
    assert parse_number(text, None) == cents / 100
