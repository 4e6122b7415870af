"""Check the readers on real files in data/, and on a trace of 1 GB.

    python checks/real_data.py [counts] [path_loss] [frames] [indoors] [cities] [stream]

Each check prints what it measured. The exit status is 1 if any figure misses its target.
"""

import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import shapely
from large_files import WRITERS, write_trace
from stopwatch import measure

from scenarios.settings import SiteSettings
from scenarios.studies.reading import read_study
from scenarios.traffic.programs import run_program
from sim.build.world import load_world
from sim.experiments.init import init
from sim.experiments.inspect import inspect
from sim.files.cache import Cache
from sim.files.scenario import Scenario, load_scenario

ROOT = Path(__file__).resolve().parents[1]
DATA = ROOT / "data"
COUNTS: dict[str, dict[str, int]] = {
    "cities/kendall/buildings.geojson": {"buildings": 2166, "with_default_height": 25},
    "cities/helsinki/helsinki.osm.pbf": {"buildings": 446, "not_closed": 54, "with_height": 16},
    "cities/istanbul/osm_bbox.osm.xml": {"buildings": 824},
    "cities/istanbul/osm.poly.xml": {"buildings": 829},
    "cities/erlangen/erlangen.poly.xml": {"buildings": 743},
    "traces/sumo_0.32.fcd.xml": {"vehicles": 100, "records": 7952},
    "traces/geo_crlf.fcd.xml": {"vehicles": 2, "records": 93},
    "traces/with_persons.fcd.xml": {"vehicles": 17, "records": 467},
    "traces/tenth_second.fcd.xml": {"vehicles": 52, "records": 2012},
    "traces/no_vehicles.fcd.xml": {"vehicles": 0, "records": 0},
    "rays/new_york": {"transmitters": 3, "receivers": 5148, "paths": 2249 + 1946 + 3085},
}

Findings = Iterator[tuple[bool, str]]


def counts(_: Path) -> Findings:
    for name, expected in COUNTS.items():
        facts = inspect(DATA / name)
        found = {key: facts[key] for key in expected}
        yield found == expected, f"{name}: {found}"


def path_loss(_: Path) -> Findings:
    """The coherent sum of the paths as they are read, against InSite's own figure."""
    study = read_study(DATA / "rays/new_york", SiteSettings())
    files = sorted((DATA / "rays/new_york/study_area").glob("*.pl.*"))
    for rays, file in zip(study.rays, files, strict=True):
        field = np.zeros(len(rays), np.complex128)
        np.add.at(field, rays.owner, rays.gain)
        loss_db, reached = np.loadtxt(file)[:, 5], np.diff(rays.start) > 0
        worst_db = np.abs(-20 * np.log10(np.abs(field[reached])) - loss_db[reached]).max()
        agrees = worst_db <= 0.01 and np.array_equal(reached, loss_db < 250)
        yield agrees, f"{file.name}: {reached.sum()} receivers, within {worst_db:.4f} dB"


def frames(scratch: Path) -> Findings:
    """SUMO writes one drive in metres and, by its own projection, in degrees."""
    city = DATA / "cities/istanbul"
    base = Scenario().changed(
        {
            "city.map": city / "osm_bbox.osm.xml",
            "traffic.sumo": city / "osm.net.xml",
            "area.center": (41.0453, 29.0008),
        }
    )
    drives = []
    for name, option in (("metres", "--precision=4"), ("degrees", "--fcd-output.geo")):
        files = [f"--net-file={city}/osm.net.xml", f"--route-files={city}/routes.rou.xml"]
        output = [f"--fcd-output={name}.xml", "--precision.geo=9", "--end=700", option]
        run_program("sumo", [*files, *output], scratch, name)
        scenario = base.changed({"traffic.trace": scratch / f"{name}.xml"})
        drives.append(load_world(scenario, Cache(scratch)).test)
    worst_m = np.linalg.norm(drives[0].position_m - drives[1].position_m, axis=1).max()
    yield worst_m <= 0.02, f"{len(drives[0])} positions agree to {1000 * worst_m:.1f} mm"


def indoors(scratch: Path) -> Findings:
    world = load_world(load_scenario(ROOT / "examples/kendall"), Cache(scratch))
    xy_m = np.vstack([d.position_m[:, :2] for d in (world.survey, world.calibration, world.test)])
    share = shapely.contains_xy(shapely.union_all(world.footprints), xy_m).mean()
    yield share < 0.005, f"Kendall: {share:.2%} of {len(xy_m):,} positions lie inside a building"


def cities(scratch: Path) -> Findings:
    made = {
        "Helsinki": lambda to: init(to, map_file=DATA / "cities/helsinki/helsinki.osm.pbf"),
        "Istanbul": lambda to: init(to, sumo=DATA / "cities/istanbul/osm.sumocfg"),
        "Erlangen": lambda to: init(
            to, sumo=DATA / "cities/erlangen/erlangen.sumo.cfg", quick=True
        ),
        "New York": lambda to: init(to, rays=DATA / "rays/new_york"),
    }
    for name, make in made.items():
        start_s = sum(os.times()[:4])
        scenario = make(scratch / name).scenario
        init_s = sum(os.times()[:4]) - start_s
        start_s = time.process_time()
        world = load_world(load_scenario(scratch / name), Cache(scratch))
        same = load_scenario(scratch / name) == scenario
        yield (
            same and len(world.test) > 0,
            f"{name}: init {init_s:.1f} s, cached world {time.process_time() - start_s:.2f} s",
        )


def stream(scratch: Path) -> Findings:
    """`init` reads a trace twice: to find its middle, and to keep its part in the area."""
    WRITERS["OpenStreetMap XML"](scratch / "city.osm", 900)
    seconds = []
    for records in (750_000, 7_500_000):
        trace = scratch / "trace.xml"
        write_trace(trace, records)
        took_s, peak_mb = measure(
            ROOT / "run_sim.py",
            "init",
            scratch / "city",
            "--map",
            scratch / "city.osm",
            "--trace",
            trace,
        )
        seconds.append(took_s)
        size_mb = trace.stat().st_size / 1e6
        yield peak_mb < 500, f"init, {size_mb:.0f} MB trace: {took_s:.0f} s, {peak_mb:.0f} MB"
    ratio = seconds[1] / seconds[0]
    yield ratio < 13, f"ten times the positions take {ratio:.1f} times the time"


CHECKS: list[Callable[[Path], Findings]] = [
    counts,
    path_loss,
    frames,
    indoors,
    cities,
    stream,
]


def main() -> None:
    by_name = {check.__name__: check for check in CHECKS}
    failed = False
    for name in sys.argv[1:] or by_name:
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["BBK_SIM_CACHE"] = scratch
            for passed, text in by_name[name](Path(scratch)):
                print(f"{'ok  ' if passed else 'MISS'} {name}: {text}", flush=True)
                failed |= not passed
    sys.exit(failed)


if __name__ == "__main__":
    main()
