"""Every command and every piece of Python in the manual runs, and its links lead somewhere.

To stay quick, the small scenario stands in for the built-in one and for Kendall, and searches,
benchmarks and the tutorial's town get a little work. The README's first command runs as it is.
"""

import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import typer

import bbk_sim
import run_sim
from sim.experiments import bench
from sim.files.scenario import setting_fields
from tests.conftest import SMALL

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"```(sh|python)\n(.*?)```", re.DOTALL)
LITTLE_SEARCH = ["search.max_trials=2", "search.stations=1", "cluster.backend=local"]
LITTLE_SEARCH += ["search.epochs=4", "search.final_epochs=4"]
LITTLE_TOWN = {key: SMALL[key] for key in SMALL if key.startswith(("traffic", "training"))}
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """What `make demo` runs, with all 57 actors."""
    folder = tmp_path_factory.mktemp("demo")
    make = subprocess.run(["make", "-n", "demo"], cwd=ROOT, capture_output=True, text=True)
    (command,) = re.findall(r"bin/bbk-sim (.*)", make.stdout)
    subprocess.run([sys.executable, ROOT / "run_sim.py", *command.split()], cwd=folder, check=True)
    return folder / "results"


def test_the_demo_tracks_the_built_in_district_with_57_actors(demo):
    summary = bbk_sim.load_results(demo).summary
    assert (summary.stations, summary.backend, summary.positions) == (57, "ray", 2500)
    assert summary.error_m.p50 <= 0.05 and summary.under_1m >= 0.97


@pytest.fixture
def checkout(small, demo, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    shutil.copytree(demo, tmp_path / "results")
    (tmp_path / "examples/kendall/scenario.toml").write_text(small.to_toml())
    monkeypatch.chdir(tmp_path)
    load, run = bbk_sim.load_scenario, bbk_sim.run

    def load_small(source=None, changes=()):
        return load(source or "examples/kendall", changes or ())

    def run_briefly(scenario, **options):
        return run(scenario.changed(LITTLE_TOWN | {"cluster.backend": "local"}), **options)

    monkeypatch.setattr(run_sim, "_load", load_small)
    monkeypatch.setattr(bbk_sim, "load_scenario", load_small)
    monkeypatch.setattr(bbk_sim, "run", run_briefly)
    monkeypatch.setattr(bench, "QUICK", bench.Effort(20, 1, (2,), 2, (1, 2), 1, 1, (), 1))


def run_line(line, monkeypatch):
    program, *words = shlex.split(line, comments=True)
    if program == "make":
        subprocess.run(["make", "-n", *words], cwd=ROOT, check=True, capture_output=True)
    elif program == "python":
        monkeypatch.setattr(sys, "argv", words)
        runpy.run_path(words[0], run_name="__main__")
    else:
        assert program == "bbk-sim"
        words += [f"--set={each}" for each in LITTLE_SEARCH if words[0] == "tune"]
        assert not run_sim.app(words, standalone_mode=False)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda page: page.name
)
def test_its_examples_run(page, checkout, small_builder, monkeypatch, capsys):
    survey = list(small_builder.survey(0).batches())  # for the reader's own measurements
    names = {
        "adcpm": np.concatenate([batch.adcpm for batch in survey]),
        "positions_m": np.concatenate([batch.position_m for batch in survey]),
    }
    for language, text in BLOCK.findall(page.read_text()):
        if language == "python":
            exec(text, names)
        else:
            for line in text.replace("\\\n", "").splitlines():
                run_line(line, monkeypatch)
    assert capsys.readouterr().out


@each_page
def test_its_other_commands_name_real_options_and_scripts(page):
    """These need a cluster or real data."""
    commands, text = typer.main.get_command(run_sim.app).commands, page.read_text()
    for name, rest in re.findall(r"(?:`|^)bbk-sim ([a-z]+)([^`\n]*)", text, re.MULTILINE):
        if name != "simulates":
            options = {option for each in commands[name].params for option in each.opts}
            assert set(re.findall(r"--[a-z]+", rest)) <= options, name + rest
    for script in re.findall(r"\b(?:checks|examples)/\w+\.py", text):
        assert (ROOT / script).is_file(), script


@each_page
def test_its_settings_and_links_exist(page):
    text, keys = page.read_text(), {key for key, _ in setting_fields()}
    sections = "|".join({key.split(".")[0] for key in keys if "." in key})
    named = set(re.findall(rf"[`' ]((?:{sections})(?:\.[a-z_0-9]+)+)[`= ]", text))
    files = {key for key in named if key.endswith((".onnx", ".csv", ".pbf"))}
    assert named - files <= keys | {key.rpartition(".")[0] for key in keys}
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles}
