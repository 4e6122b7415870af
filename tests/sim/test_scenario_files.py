import subprocess
import sys
from pathlib import Path

import pytest

import bbk_sim
from scenarios.errors import InputError
from sim.files.scenario import Scenario, load_scenario
from sim.files.settings_page import settings_page

ROOT = Path(__file__).parents[2]
CLEAN = 'name = "Ölçü"\n[radio]\ntx_power_dbm = 10\n[fusion]\nrule = "product"\n'


def saved(folder, text, encoding="utf-8"):
    (folder / "scenario.toml").write_bytes(text.encode(encoding))
    return folder


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN.replace("\n", "\r\n\r\n"), "utf-8-sig"),
        (
            CLEAN.replace("radio", "Radio").replace("tx_p", "TX_P").replace("product", "Product"),
            "utf-8",
        ),
        ("# My scenario\n" + CLEAN.replace("10", '"10"'), "utf-8"),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, text, encoding):
    clean = load_scenario(saved(tmp_path, CLEAN))
    assert (clean.name, clean.radio.tx_power_dbm) == ("Ölçü", 10)
    assert load_scenario(saved(tmp_path, text, encoding)) == clean


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[radio]\ntx_power = 3", "radio.tx_power. The nearest valid key is radio.tx_power_dbm"),
        ("loss = 0.1", "nearest valid key is backhaul.loss"),
        ('[radio]\ntx_power_dbm = "high"', "radio.tx_power_dbm: .*number"),
        ("[radio]\ntx_power_dbm = true", "does not take true"),
        ("[radio]\ntx_power_dbm = nan", "radio.tx_power_dbm"),
        ("[radio]\ntx_power_dbm = 1,5", "decimal point"),
        ("[backhaul]\nloss = 2", "backhaul.loss: .*less than or equal to 1"),
        ('[city]\nmap = "nowhere.osm"', "city.map: no such file"),
        ('[fusion]\nrule = "best"', "none of robust, product, intersection"),
        ("format_version = 2", "format_version"),
        ("", "holds no setting"),
    ],
)
def test_a_fault_is_refused_by_name(tmp_path, text, message):
    with pytest.raises(InputError, match=message) as refusal:
        load_scenario(saved(tmp_path, text))
    assert "scenario.toml" in str(refusal.value)


def test_a_scenario_survives_being_written_and_changed(tmp_path):
    scenario = Scenario().changed(["seed=4", 'faults.kill=["4@40"]', "fusion.motion=random_walk"])
    scenario = scenario.changed({"name": "Mine"})
    assert (scenario.seed, scenario.faults.kill) == (4, ("4@40",))
    assert load_scenario(saved(tmp_path, scenario.to_toml())) == scenario


def test_the_command_line_says_one_message_and_exits_2(tmp_path):
    command = [sys.executable, ROOT / "run_sim.py", "run", "--set", "radio.power=3"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 1)
    assert "radio.power" in done.stderr
    assert not list(tmp_path.iterdir())


def test_the_settings_page_is_current():
    assert (ROOT / "docs/settings.md").read_text("utf-8") == settings_page(), "run `make docs`"


def test_every_name_of_the_python_api_resolves():
    assert all(callable(getattr(bbk_sim, name)) for name in dir(bbk_sim))
    assert not hasattr(bbk_sim, "nothing")
