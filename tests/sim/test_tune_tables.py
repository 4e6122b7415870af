"""Reading and splitting users' tables."""

import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scenarios.errors import InputError
from sim.experiments.tune import tune
from sim.experiments.tuning import reading
from sim.experiments.tuning.splits import _hold_out, load_dataset


def walks(count=10, first=0):
    """Ten rows a walk. `x` is the walk's number, and `b` the row's."""
    row = np.arange(10 * first, 10 * (first + count))
    return pd.DataFrame({"walk": row // 10, "a": row / 4 - 7, "b": row, "x": row // 10})


def save(table, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    table.to_csv(path, index=False)
    return path


def parts(data):
    return [set(rows.targets[:, 0]) for rows in (data.train, data.validation, data.test)]


def assert_a_partition(data, count):
    assert all(parts(data)) and sorted(x for part in parts(data) for x in part) == [*range(count)]


def test_a_group_stays_in_one_split(tmp_path):
    path = save(walks().sample(frac=1, random_state=0), tmp_path / "a.csv")
    data = load_dataset(path, ["x"], group="walk")
    assert_a_partition(data, 10)
    assert data.layout.features == ("a", "b")


def test_a_file_stays_in_one_split(tmp_path):
    for n in range(6):
        save(walks(1, n), tmp_path / "deep" / f"{n}.csv.gz")
    save(walks(1, 99), tmp_path / "__MACOSX" / "0.csv")
    own = save(walks(1, 98), tmp_path / "out" / "trials.csv")
    assert_a_partition(load_dataset(tmp_path, ["x"], results=[own]), 6)


def test_one_file_is_split_by_blocks_and_says_so(tmp_path):
    data = load_dataset(save(walks(40), tmp_path / "a.csv"), ["x"])
    assert_a_partition(data, 40)
    assert "--group" in data.notes[0]


def test_subfolders_are_honoured_and_a_test_file_replaces_its_folder(tmp_path):
    save(walks(3), tmp_path / "Train" / "a.csv")
    save(walks(1, 3).iloc[:, ::-1], tmp_path / "val" / "a.csv")
    save(walks(1, 4), tmp_path / "test" / "a.csv")
    other = save(walks(1, 5), tmp_path / "other.csv")
    data = load_dataset(tmp_path, ["x"])
    assert parts(data) == [{0, 1, 2}, {3}, {4}] and "other.csv" in data.notes[0]
    assert data.validation.features[0].tolist() == [3, 0.5, 30]
    assert parts(load_dataset(tmp_path, ["x"], test=other)) == [{0, 1, 2}, {3}, {5}]


@given(st.lists(st.integers(1, 500), min_size=3, max_size=30), st.integers(0, 99))
def test_no_split_is_empty_whatever_the_groups_sizes(sizes, seed):
    unit = np.repeat(np.arange(len(sizes)), sizes)
    split = _hold_out(unit, [2, 1], seed)
    assert set(split) == {0, 1, 2} and len({*zip(unit, split, strict=True)}) == len(sizes)


def test_a_spreadsheets_file_reads_as_the_clean_one(tmp_path):
    clean = load_dataset(save(walks(), tmp_path / "a.csv"), ["x"], group="walk")
    text = walks().rename(columns=str.upper).to_csv(sep=";", decimal=",", lineterminator="\r\n")
    messy = tmp_path / "b.csv.gz"
    messy.write_bytes(gzip.compress(f"\ufeffSurvey;;;;\r\n\r\n{text};;;;\r\n".encode()))
    data = load_dataset(messy, ["x"], group="walk")
    assert np.array_equal(data.train.features, clean.train.features)
    assert parts(data) == parts(clean)


def test_a_column_of_remarks_is_passed_by_but_not_one_of_numbers_with_units(tmp_path):
    table = walks().assign(remarks=["door 2 open", ""] * 50)
    data = load_dataset(save(table, tmp_path / "a.csv"), ["x"], group="walk")
    assert data.layout.features == ("a", "b") and "remarks" in data.notes[-1]
    with pytest.raises(InputError, match="line 2, column power"):
        load_dataset(save(table.assign(power="-80 or so"), tmp_path / "a.csv"), ["x"])


@pytest.mark.parametrize("cell", ["high", "inf", "-inf", "NaN", "", "1e300"])
@pytest.mark.parametrize("column", ["a", "x"])
def test_a_bad_cell_is_named_before_any_work(tmp_path, cell, column):
    table = walks().astype(object)
    table.loc[57, column] = cell
    with pytest.raises(InputError, match=f"a.csv, line 59, column {column}:"):
        tune(save(table, tmp_path / "a.csv"), tmp_path / "out", target=["x"])
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "options,message",
    [
        ({"target": []}, "--target x,y"),
        ({"target": ["x", "y"]}, "no column is named y"),
        ({"target": ["x", "X"]}, "named twice"),
        ({"ignore": ["time"]}, "no column is named time"),
        ({"ignore": ["a", "b", "walk"]}, "0 columns are left"),
        ({"group": "run"}, "no column is named run"),
        ({"test": "nowhere.csv"}, "no such file"),
        ({"budget_s": 0}, "above zero"),
        ({"method": "grid"}, "bo or random"),
        ({"changes": ["space.unit_1=5"]}, "nearest valid key is space.units_1"),
        ({"changes": ["max_trials=5"]}, "nearest valid key is search.max_trials"),
        ({"changes": ["search.epochs=0"]}, "search.epochs"),
        ({"changes": ["space.components=[1,9]"]}, "from 1 to 3"),
        ({"changes": ["space.layers=2.5"]}, "whole number"),
        ({"changes": ["space.scaler=robust"]}, "choose among l1"),
        ({"changes": ["space.preset=huge"]}, "auto, paper, wide"),
    ],
)
def test_a_bad_request_is_refused(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        tune(save(walks(), tmp_path / "a.csv"), tmp_path / "out", **{"target": ["x"], **options})
    assert not (tmp_path / "out").exists()


def test_too_little_and_too_much_are_refused(tmp_path, monkeypatch):
    path = tmp_path / "a.csv"
    for rows in 0, 1:
        with pytest.raises(InputError, match=f"too few rows to train on: {10 * rows}"):
            load_dataset(save(walks(rows), path), ["x"])
    with pytest.raises(InputError, match="column walk: too few groups"):
        load_dataset(save(walks(2), path), ["x"], group="walk")
    with pytest.raises(InputError, match="no file is left to train on"):
        load_dataset(path, ["x"], test=path)
    with pytest.raises(InputError, match=r"b\.csv: no column is named a"):
        load_dataset(path, ["x"], test=save(walks().drop(columns="a"), tmp_path / "b.csv"))
    with pytest.raises(InputError, match="no test rows"):
        load_dataset(path, ["x"], test=save(walks(0), tmp_path / "b.csv"))
    monkeypatch.setattr(reading, "MAX_CELLS", 50)
    with pytest.raises(InputError, match="over 50 numbers"):
        load_dataset(path, ["x"])
