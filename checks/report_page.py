"""Open the report of the built-in scenario in Chromium, after `bbk-sim run --out DIR`.

python checks/report_page.py picture DIR   writes docs/report.png, the README's picture
python checks/report_page.py speed DIR     sizes and times it, enlarged to 100,000 positions
"""

import contextlib
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from playwright.sync_api import Page, sync_playwright

from sim.build.world import load_world
from sim.files.cache import Cache, user_folder
from sim.files.scenario import Scenario
from sim.results.record import Record
from sim.results.results import REPORT, Results, load_results
from sim.results.write import write_results

PICTURE = Path(__file__).parents[1] / "docs" / "report.png"
POSITIONS = 100_000
OFFLINE = ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND"]
TIMES_MS = """'ready' in document.body.dataset &&
    [performance.getEntriesByName('top drawn')[0].startTime, performance.now()]"""


@contextlib.contextmanager
def opened(folder: Path, scale: float = 1) -> Iterator[Page]:
    """The folder's report, in a new browser that has cached nothing."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
        page = browser.new_page(viewport={"width": 1400, "height": 892}, device_scale_factor=scale)
        page.goto((folder.resolve() / REPORT).as_uri())
        yield page


def picture(folder: Path) -> None:
    with opened(folder, scale=1.25) as page:
        page.wait_for_selector("body[data-ready]")
        page.screenshot(path=PICTURE)
    print(f"Wrote {PICTURE}")


def enlarged(results: Results) -> Record:
    """Copies of the drives under other names, each a little changed so that none packs for free."""
    tracks = results.tracks
    copies = [
        tracks.assign(vehicle=tracks["vehicle"] + f"/{n}", time_s=tracks["time_s"] + 10 * n)
        for n in range(POSITIONS // len(tracks) + 1)
    ]
    table = pd.concat(copies, ignore_index=True).head(POSITIONS)
    measured = table.select_dtypes(float).columns.drop("time_s")
    table[measured] *= np.random.default_rng(0).normal(1, 1e-4, table[measured].shape)
    rosters = [list(map(int, roster.split())) for roster in table["roster"]]
    return Record(table, results.summary.stations, len(table), rosters=rosters)


def speed(folder: Path) -> None:
    record, world = enlarged(load_results(folder)), load_world(Scenario(), Cache(user_folder()))
    with tempfile.TemporaryDirectory() as name:
        out, began_s = Path(name), time.perf_counter()
        write_results(record, world, Scenario(), out)
        print(f"{POSITIONS:,} positions: all files in {time.perf_counter() - began_s:.1f} s")
        print(f"{REPORT}: {(out / REPORT).stat().st_size / 1e6:.1f} MB")
        opened_ms = []
        for _ in range(3):
            with opened(out) as page:
                opened_ms.append(page.wait_for_function(TIMES_MS, polling=20).json_value())
    map_s, plots_s = np.median(opened_ms, axis=0) / 1000
    print(f"Map drawn after {map_s:.1f} s, every plot after {plots_s:.1f} s (medians of 3)")


if __name__ == "__main__":
    commands = {"picture": picture, "speed": speed}
    if len(sys.argv) != 3 or sys.argv[1] not in commands:
        sys.exit(__doc__)
    if load_results(sys.argv[2]).summary.name != Scenario().name:
        sys.exit(f"{sys.argv[2]} does not hold a run of the built-in scenario.")
    commands[sys.argv[1]](Path(sys.argv[2]))
