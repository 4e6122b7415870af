"""The pages, in a real browser."""

import contextlib
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from sim.files.scenario import Scenario
from sim.results.comparison import compare_entries, write_comparison
from sim.results.report import report_bytes
from sim.results.results import make_results
from sim.results.swept import tabulate, write_sweep
from sim.results.write import write_results
from tests.sim import made_up

MARKUP = "</script><script>window.ran=1</script><img src=x onerror=window.ran=1><a href=x>{{7*7}}"
DRIVES = made_up.drives([MARKUP, "b", "c"], 40)
OFFLINE = ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND"]

# The pixels of one exact colour, right of and above the middle of a canvas.
FIND = """([id, colour]) => {
  const canvas = document.getElementById(id), { width, height } = canvas;
  const { data } = canvas.getContext("2d").getImageData(0, 0, width, height), found = [];
  for (let i = 0; i < data.length; i += 4)
    if (colour.every((value, channel) => data[i + channel] === value))
      found.push([(i / 4) % width + 0.5 - width / 2, height / 2 - Math.floor(i / 4 / width) - 0.5]);
  return found;
}"""
INK, BLUE = [28, 39, 51], [21, 101, 192]


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)


@contextlib.contextmanager
def opened(browser, folder):
    """The folder's report, which must raise no error, fetch nothing and run no user's text."""
    page, faults = browser.new_page(viewport={"width": 1400, "height": 900}, offline=True), []
    url = (folder / "report.html").as_uri()
    page.on("pageerror", faults.append)
    page.on("console", lambda line: line.type == "error" and faults.append(line.text))
    page.on("request", lambda request: request.url != url and faults.append(request.url))
    page.goto(url)
    page.wait_for_selector("body[data-ready]", timeout=120_000)
    stretched = "all => all.filter(each => each.height !== each.clientHeight).map(each => each.id)"
    assert page.locator("#viewer canvas").evaluate_all(stretched) == []
    yield page
    assert faults == []
    assert page.evaluate("window.ran") is None
    assert page.locator("body img, body a[href=x]").count() == 0
    page.close()


@pytest.fixture(scope="module")
def tracks():
    table = made_up.tracks(DRIVES).replace({"street": {DRIVES.street[0]: MARKUP}})
    row = table.index[(table["vehicle"] == "b") & (table["time_s"] == 20)]
    table.loc[row, ["est_x_m", "est_y_m"]] = (
        table.loc[row, ["x_m", "y_m"]].add([0.3, -0.4]).to_numpy()
    )
    table.loc[row, ["cov_xx", "cov_xy", "cov_yy", "protection_m"]] = [0.05, 0.04, 0.05, 0.9]
    table.loc[row, ["stations", "sites", "los_sites"]] = [6, 3, 1]
    return table


@pytest.fixture(scope="module")
def page(browser, tracks, tmp_path_factory):
    world = made_up.world(DRIVES, site_names=[MARKUP, "B", "C", "D"], notes=[f"Note {MARKUP}"])
    record = made_up.record(DRIVES, tracks=tracks, silent_stations=(4,))
    results = write_results(record, world, Scenario(name=MARKUP), tmp_path_factory.mktemp("report"))
    with opened(browser, results.folder) as page:
        yield page


def show(page, vehicle, time_s):
    page.select_option("#vehicle", label=vehicle)
    page.locator("#time").fill(str(time_s))  # the first step is at 0 s, and there is one a second


def picture(page, canvas):
    return page.locator(canvas).evaluate("canvas => canvas.toDataURL()")


def test_every_plot_is_drawn(page):
    plots = page.locator(".plot").all()
    assert [each.locator(".gtitle").text_content() for each in plots] == [
        "Distribution of the error",
        "Error and line of sight over time",
        "Calibration",
        "Error against protection radius",
        "Median error, street by street",
        "Survey positions in each 8 m square",
        "Epistemic uncertainty (sigma)",
        "Latency against detecting stations",
        "Stations that detect a vehicle",
    ]
    assert all(each.locator(".trace path").count() > 0 for each in plots)


def test_the_words_give_the_figures_the_notes_and_the_caveat(page, tracks):
    error_m = np.hypot(tracks.x_m - tracks.est_x_m, tracks.y_m - tracks.est_y_m).fillna(np.inf)
    assert page.locator(".headline b").first.inner_text() == f"{np.median(error_m):.3g} m"
    assert page.inner_text("h1") == MARKUP
    text = page.inner_text("body")
    assert f"Note {MARKUP}" in text and "4 (B, 180°)" in text and "Survey next" in text
    expect(page.locator("p", has_text="0.46 m")).to_contain_text("another map")


def test_the_slider_shows_the_chosen_row(page):
    show(page, "b", 20)
    facts = {"clock": "20 s · 3 vehicles", "error": "50 cm", "protection": "90 cm", "los": "1"}
    assert {name: page.inner_text(f"#{name}") for name in facts} == facts
    before = picture(page, "#traffic")
    show(page, "b", 1)  # it sets off at 2 s
    assert picture(page, "#traffic") != before
    assert (page.inner_text("#clock"), page.inner_text("#error")) == ("1 s · 1 vehicle", "\u2013")


def test_the_close_up_draws_the_truth_and_the_ellipse_to_scale(page):
    show(page, "b", 20)
    ink = np.array(page.evaluate(FIND, ["close-up", INK]))
    truth = ink[ink[:, 1] > 0].mean(axis=0)  # the scale bar is below
    pixels_per_m = np.hypot(*truth) / 0.5
    assert truth / pixels_per_m == pytest.approx([-0.3, 0.4], abs=0.02)
    outline_m = np.array(page.evaluate(FIND, ["close-up", BLUE])) / pixels_per_m
    precision = np.linalg.inv([[0.05, 0.04], [0.04, 0.05]])
    assert np.einsum("ni,ij,nj->n", outline_m, precision, outline_m).max() == pytest.approx(6, 0.15)


def test_playing_advances_and_pauses(page):
    show(page, "b", 20)
    page.click("#play")
    expect(page.locator("#time")).not_to_have_value("20")
    page.click("#play")
    assert page.inner_text("#play") == "Play"


def test_the_map_zooms_and_comes_back(page):
    whole = picture(page, "#ground")
    changed = "was => document.getElementById('ground').toDataURL() !== was"
    page.click("#zoom-in")
    page.wait_for_function(changed, arg=whole)
    closer = picture(page, "#ground")
    page.click("#zoom-all")
    page.wait_for_function(changed, arg=closer)
    assert picture(page, "#ground") == whole


def test_a_run_in_which_nothing_was_heard_still_has_a_report(browser, tmp_path):
    drives = made_up.drives(["a"], 1)
    unheard = {"stations": 0, "sites": 0, "latency_ms": np.nan, "epistemic_m": np.nan, "street": ""}
    record = made_up.record(drives, tracks=made_up.tracks(drives, lost=1).assign(**unheard))
    world = made_up.world(drives)
    bare = type(world)(**{**vars(world), "footprints": (), "heights_m": np.zeros(0), "roads": ()})
    assert "median no estimate" in str(write_results(record, bare, Scenario(), tmp_path))
    with opened(browser, tmp_path) as page:
        assert page.inner_text("#error") == "no estimate"


def test_a_comparison_draws_a_curve_for_each_method(browser, tmp_path):
    entries = {
        name: SimpleNamespace(
            tracks=made_up.tracks(DRIVES, scale=scale),
            inference_ms=1.0,
            training_s=2.0,
            note=MARKUP,
        )
        for name, scale in [("bbk", 1), ("<b>mine</b>", 3)]
    }
    write_comparison(compare_entries(entries, 0), MARKUP, "test", tmp_path)
    with opened(browser, tmp_path) as page:
        assert page.locator(".plot").first.locator(".legendtext").all_text_contents() == [*entries]
        assert "resamples of whole vehicles" in page.inner_text("body")


def test_a_sweep_draws_a_line_for_each_family(browser, tmp_path):
    world, settings = made_up.world(DRIVES), {"radio.tx_power_dbm": [3, 3, 23, 23]}
    settings["name"] = ["<b>a</b>", "b"] * 2
    summaries = [make_results(made_up.record(DRIVES), world, Scenario()).summary] * 4
    write_sweep(tabulate(settings, summaries, [Path("run")] * 4), MARKUP, tmp_path)
    with opened(browser, tmp_path) as page:
        names = page.locator(".plot").first.locator(".legendtext").all_text_contents()
        assert names[::3] == ["name = <b>a</b>", "name = b"]


def test_the_report_of_100_000_positions_is_under_15_mb():
    drives = made_up.drives([f"v{n}" for n in range(200)], 500)
    record, world = made_up.record(drives), made_up.world(drives)
    summary = make_results(record, world, Scenario()).summary
    assert summary.positions == 100_000
    assert len(report_bytes(record, world, Scenario(), summary)) < 15e6
