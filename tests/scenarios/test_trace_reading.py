import gzip
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scenarios.city.frame import METRES, Origin
from scenarios.errors import InputError
from scenarios.seeds import keyed
from scenarios.settings import TrafficSettings
from scenarios.traffic.records import Records, concatenate, drive
from scenarios.traffic.splitting import split_vehicles, spread_out
from scenarios.traffic.trace import gather, scan, trace_blocks
from tests import town_files as town
from tests.town_files import write


def records_of(rows):
    time_s, vehicle, east_m, north_m, lane = map(np.array, zip(*rows, strict=True))
    xy, count = np.column_stack([east_m, north_m]), len(rows)
    return Records(vehicle, time_s, xy, np.full(count, 90.0), np.full(count, 5.0), lane)


def read(path):
    found = concatenate(list(trace_blocks(path)))
    return list(zip(found.time_s, found.vehicle, *found.xy.T, strict=True))


XML2CSV = """timestep_time;vehicle_angle;vehicle_id;vehicle_x;vehicle_y;person_id;person_x
0.00;;;;;;
61.00;90.00;007;1.50;2.00;;
61.00;;;;;walker;3.00
"""
SAME = {
    "xml": '<fcd-export><timestep time="00:01:01"><vehicle id="007" x="1.5" y="2"/>'
    '<container id="c" x="0" y="0"/></timestep></fcd-export>',
    "xml2csv": XML2CSV,
    "spreadsheet": "My drive\r\n\r\nVehicle;Time (s);Y;X\r\n007;61;2;1,5\r\n;;;\r\n",
    "with persons": "time,id,type,x,y\n61,007,car,1.5,2\n61,w,DEFAULT_PEDTYPE,0,0\n",
    "milliseconds": "time_ms,id,lon,lat\n61000,007,1.5,2\n",
    "ISO 8601": "timestamp,id,x,y\n1970-01-01T01:01:01+01:00,007,1.5,2\n",
}


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_every_form_of_a_trace_reads_alike_plain_or_gzipped(text, tmp_path):
    (tmp_path / "trace.gz").write_bytes(gzip.compress(text.encode()))
    assert (
        read(write(tmp_path / "trace", text))
        == read(tmp_path / "trace.gz")
        == [(61, "007", 1.5, 2)]
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SAME["xml"][:-20], "cut off before its closing tag"),
        (SAME["xml"].replace('"1.5"', '"nan"'), 'line 1: <vehicle> has x="nan"'),
        (SAME["xml"].replace(' y="2"', ""), "<vehicle> has no y"),
        (SAME["xml"].replace("007", "7" * 201), "over 200 characters"),
        ("<routes><vehicle/></routes>", "this is: SUMO routes"),
        (XML2CSV + "62.00;90.00;007;1.", "line 5.*cut off"),
        ("time,id,x,y\n1,a,1,2\n2,,1,2\n", "line 3, column id"),
        ("id,x,y\na,1,2\n", "no column is named time"),
    ],
    ids=lambda value: value[-24:],
)
def test_a_bad_trace_is_refused_with_its_cause(text, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read(write(tmp_path / "trace", text))


def test_a_scan_counts_everything_and_keeps_a_bounded_even_sample():
    blocks = [
        records_of([(t, f"v{t % 7}", t, 0, "") for t in range(n, n + 9001)])
        for n in range(0, 90_010, 9001)
    ]
    found = scan(blocks, "trace")
    assert (found.vehicles, found.records, found.duration_s) == (7, 90_010, 90_009)
    assert len(found.xy) <= 20_000 and set(np.diff(found.xy[:, 0])) == {8}


@settings(max_examples=15)
@given(st.integers(0, 99), st.integers(30, 300), st.sampled_from([0.25, 1.0, 2.0]))
def test_whole_vehicles_are_kept_at_one_hertz_whatever_the_order_of_rows(seed, room, step_s):
    records = records_of(town.drives(step_s=step_s))
    parts = np.array_split(np.random.default_rng(seed).permutation(len(records)), 20)
    found = gather(map(records.take, parts), METRES, Origin(), 1000, room)
    at_once = gather([records], METRES, Origin(), 1000, room)
    np.testing.assert_equal(vars(found), vars(at_once))
    each = round(24 / max(step_s, 1))
    assert [len(rows) for rows in found.by_vehicle()] == [each] * min(room // each, 12)
    np.testing.assert_allclose(found.speed_mps, [5 + int(name[3:]) / 4 for name in found.vehicle])
    assert set(found.heading_deg) == {90} and not (found.time_s % 1).any()


@settings(max_examples=20)
@given(st.integers(3, 30), st.tuples(*[st.integers(1, 12)] * 3))
def test_vehicles_serve_one_purpose_and_the_test_seed_moves_no_other(count, wanted):
    keys = ("survey_vehicles", "calibration_vehicles", "test_vehicles")
    traffic = TrafficSettings(**dict(zip(keys, wanted, strict=True)))
    records = records_of(town.drives(count, step_s=8))
    first, second = (
        [set(part.vehicle) for part in split_vehicles(records, settings, wanted[2], "trace")]
        for settings in (traffic, traffic.model_copy(update={"test_seed": 9}))
    )
    assert all(first) and sum(map(len, first)) == len(set.union(*first))
    assert first[:2] == second[:2]
    assert count < sum(wanted) or tuple(map(len, first)) == wanted


def test_a_survey_that_is_too_large_gives_up_its_queues_first():
    queue = [(t, "queue", 1.0, 1.0, "") for t in range(500)]
    records = records_of(queue + [(t, "free", 10.0 * t, 50.0, "") for t in range(40)])
    kept, rest = spread_out(records, 45, seed=0)
    assert ((kept.vehicle == "free").sum(), len(rest)) == (40, 495)


def test_wander_is_sideways_smooth_and_of_the_stated_sigma():
    rows = [(t, f"v{n}", 5.0 * t, 0.0, "") for t in range(200) for n in range(60)]
    records = replace(records_of(rows), speed_mps=np.full(len(rows), 5.0))
    drives = drive(records, lambda name: keyed(1, name), wander_m=0.35, offset_m=2, height_m=1.5)
    east_m, north_m, _ = drives.position_m.T
    assert np.array_equal(east_m, 5 * drives.time_s)
    assert north_m.mean() == pytest.approx(-2, abs=0.02)  # To the right of east is south.
    assert north_m.std() == pytest.approx(0.35, rel=0.05)
    one = drives.take(drives.vehicle == "v0")
    np.testing.assert_allclose(
        np.gradient(one.position_m[:, 1])[1:-1], one.velocity_mps[1:-1, 1], atol=0.03
    )
