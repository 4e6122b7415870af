from pathlib import Path

import pytest

from scenarios.errors import InputError
from sim.experiments.sweep_grid import make_grid
from sim.files.scenario import Scenario
from sim.results.results import make_results
from sim.results.swept import tabulate
from tests.sim import made_up


def test_every_combination_is_made_and_other_changes_stay():
    base = Scenario().changed({"backhaul.loss": 0.1})
    grid = make_grid(base, ["Radio.tx_power_dbm = 13, 23.5,", "fusion.rule=product,robust"])
    assert grid.values("radio.tx_power_dbm") == [13, 13, 23.5, 23.5]
    assert grid.values("fusion.rule") == ["product", "robust"] * 2
    assert grid.values("backhaul.loss") == [0.1] * 4
    same = {"radio.tx_power_dbm": [13, 23.5], "fusion.rule": ["product", "robust"]}
    assert make_grid(base, same) == grid


@pytest.mark.parametrize(
    ("option", "values"),
    [
        ('faults.kill=[],["4@40","5@41"]', [(), ("4@40", "5@41")]),
        ("sites.bearings_deg=[0,180],[90]", [(0, 180), (90,)]),
        ('name="a,[b",c', ["a,[b", "c"]),
        ("fusion.calibrate=true,false", [True, False]),
    ],
)
def test_commas_inside_a_value_stay_there(option, values):
    assert make_grid(Scenario(), [option]).values(option.partition("=")[0]) == values


@pytest.mark.parametrize(
    ("vary", "message"),
    [
        ([], "name a setting"),
        (["seed"], "KEY=A,B"),
        (["seed=1,,2"], "no value empty"),
        (["radio.tx_power=1,2"], "--vary: unknown key.*radio.tx_power_dbm"),
        (["backhaul.loss=0,2"], "--vary: backhaul.loss"),
        (["radio={tx_power_dbm=1}"], "this is a section"),
        (["seed=1", "SEED=2"], "seed is given twice"),
        (["backhaul.loss=0,0.0"], "a value is given twice"),
        (["cluster.workers=1,2"], "changes no track"),
        ({"fusion.rule": "product"}, "give a list"),
        ({"seed": range(2000), "training.seed": range(2000)}, "4,000,000 combinations"),
    ],
)
def test_a_bad_sweep_is_refused_before_any_work(vary, message):
    with pytest.raises(InputError, match=message):
        make_grid(Scenario(), vary)


def test_seeds_are_drawn_as_a_mean_and_a_range():
    drives = made_up.drives(["a"], 30)
    records = [made_up.record(drives, tracks=made_up.tracks(drives, scale=n)) for n in (1, 3, 4, 8)]
    summaries = [make_results(each, made_up.world(drives), Scenario()).summary for each in records]
    settings = {"seed": [0, 1, 0, 1], "backhaul.loss": [0.5, 0.5, 0.1, 0.1]}
    median = tabulate(settings, summaries, [Path("run")] * 4).plot().data[0]
    unit_m = summaries[0].error_m.p50
    assert median.x == (0.1, 0.5)
    assert median.y == pytest.approx([6 * unit_m, 2 * unit_m])
    assert median.error_y.array == pytest.approx([2 * unit_m, unit_m])
