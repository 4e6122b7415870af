"""Time every command and its Python call: python checks/speed.py [PART ...]

startup    --help, a scenario error, and the built-in scenario
readers    each format, at two sizes
snapshots  beside equations 1 to 4 in plain numpy
tracing    beside a plain Sionna RT loop
report     of 100,000 positions, in a browser
small      each stage and command, on one site with little traffic
large      the same, with ten times a site's usual traffic

The inputs are generated here, in a district that no default was chosen on. Keep the machine quiet.
"""

import os
import shutil
import sys
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from large_files import WRITERS
from stopwatch import measure

import bbk_sim
from scenarios.radio.channel import beam_matrix
from sim.build.builder import Builder
from sim.cluster.pool import open_pool

CHECKS = Path(__file__).resolve().parent
PROGRAM = CHECKS.parent / "run_sim.py"
ONE_SITE = {"city.seed": 7, "sites.count": 1, "area.radius_m": 260}
STAGES = {
    "traffic": "builder.world",
    "tracing": "[builder.rays(split) for split in ('survey', 'calibration', 'test')]",
    "snapshots": "[len(batch.adcpm) for n in range(3) for batch in builder.survey(n).batches()]",
    "training": "builder.students()",
    "calibration": "calibrate(builder)",
}
STAGE = """from bbk_sim import load_scenario
from sim.replay.calibrate import Builder, calibrate
from sim.cluster.pool import open_pool
scenario = load_scenario('site')
with open_pool(scenario.cluster) as pool:
    builder = Builder(scenario, pool)
    """
COMMANDS = {
    "inspect fcd.xml": "inspect('fcd.xml')",
    "init out --map map.osm --trace fcd.xml": "init('out', map_file='map.osm', trace='fcd.xml')",
    "build site": "build(load_scenario('site'))",
    "run site --out out": "run(load_scenario('site'), out='out')",
    "compare site --methods bbk,ekf,knn --out out": (
        "compare(load_scenario('site'), 'out', methods=['bbk', 'ekf', 'knn'])"
    ),
    "sweep site --vary seed=1,2 --out out": "sweep(load_scenario('site'), {'seed': [1, 2]}, 'out')",
    "reproduce fig8 --scenario site --out out": "reproduce('fig8', load_scenario('site'), 'out')",
    "bench site --quick --out out": "bench(load_scenario('site'), 'out', quick=True)",
    "tune table.csv --target x,y --budget 10 --out out": (
        "tune('table.csv', 'out', target=['x', 'y'], budget_s=10)"
    ),
    "predict model.onnx table.csv --out out": "predict('model.onnx', 'table.csv', 'out')",
}


def show(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def startup():
    def best(*arguments, status=0):
        return min(measure(PROGRAM, *arguments, status=status) for _ in range(5))

    show("--help", best("--help"))
    show("a scenario error", best("run", "--set", "radio.power=1", status=2))
    show("build, cached", best("build"))
    with patch.dict(
        os.environ, BBK_SIM_KERNELS=f"{Path.cwd()}/k", NUMBA_CACHE_DIR=f"{Path.cwd()}/n"
    ):
        show("run, a machine's first, which compiles", measure(PROGRAM, "run"))
        show("run, again", measure(PROGRAM, "run"))


def readers():
    for name, write in WRITERS.items():
        seconds = []
        for count in (100, 2000, 20_000):  # the first pays for imports
            (folder := Path(f"{name} {count}")).mkdir()
            path = write(folder / "input", count)
            began_s = time.perf_counter()
            bbk_sim.inspect(path)
            seconds.append(f"{time.perf_counter() - began_s:.2f} s")
        show(name, *seconds[1:], measure(PROGRAM, "inspect", path))


def plain_adcpm(air, row, beams, random):
    """With as many sub-rays as ours, at any angles: the time does not depend on them."""
    radio, rays = air.radio, air.rays.take(np.array([row]))
    delay_s = np.repeat(rays.delay_s, 20)
    gain = np.repeat(rays.gain, 20) * np.exp(2j * np.pi * random.random(len(delay_s)))
    left, up = random.uniform(-1, 1, (2, len(delay_s)))
    column, line = np.divmod(np.arange(len(beams)), radio.array_rows)
    steering = np.exp(-1j * np.pi * (np.outer(column, left) + np.outer(line, up)))
    hertz = np.arange(radio.subcarriers) * radio.bandwidth_mhz * 1e6 / radio.subcarriers
    response = (steering * gain) @ np.exp(-2j * np.pi * np.outer(delay_s, hertz))
    response += random.standard_normal((len(beams), 2 * len(hertz))).view(complex)
    return np.abs(beams.conj().T @ np.fft.ifft(response)[:, : air.taps]) ** 2


def snapshots():
    scenario, random = bbk_sim.Scenario(), np.random.default_rng(0)
    with open_pool(scenario.cluster) as pool:
        airs = Builder(scenario, pool).air("test")[::6]
    beams, ours_s, plain_s, count = beam_matrix(8, 8), 0, 0, 0
    airs[0].adcpm(np.arange(1))
    for air in airs:
        rows = air.audible()[::10]
        began_s = time.process_time()
        air.adcpm(rows)
        middle_s = time.process_time()
        for row in rows:
            plain_adcpm(air, row, beams, random)
        ours_s, plain_s = ours_s + middle_s - began_s, plain_s + time.process_time() - middle_s
        count += len(rows)
    times = [f"{1000 * each_s / count:.2f} ms" for each_s in (ours_s, plain_s)]
    show(f"{count} snapshots, ours and plain", *times, f"{plain_s / ours_s:.0f}x")


def tracing():
    from tracing import main

    Path("scenario.toml").write_text(bbk_sim.load_scenario(None, ONE_SITE).to_toml())
    main(".", [0])


def report():
    from report_page import speed

    bbk_sim.run(bbk_sim.load_scenario(None, ["cluster.backend=local"]), out="out")
    speed(Path("out"))


def write_inputs(times):
    """A site's usual share of the traffic is that within its reach: a third of the default."""
    fleets = {"survey": 33, "calibration": 17, "test": 7}
    fleets = {f"traffic.{name}_vehicles": round(times * count) for name, count in fleets.items()}
    Path("site").mkdir()
    Path("site/scenario.toml").write_text(bbk_sim.load_scenario(None, ONE_SITE | fleets).to_toml())
    WRITERS["OpenStreetMap XML"](Path("map.osm"), round(2000 * times))
    WRITERS["Trace XML"](Path("fcd.xml"), round(10_000 * times))
    random = np.random.default_rng(0)
    xy, anchors = random.uniform(0, 50, (round(10_000 * times), 2)), random.uniform(0, 50, (30, 2))
    power = -20 * np.log10(1 + np.linalg.norm(xy[:, None] - anchors, axis=2))
    table = pd.DataFrame(random.normal(power)).add_prefix("power_").assign(x=xy[:, 0], y=xy[:, 1])
    table.to_csv("table.csv", index=False, float_format="%.2f")


def commands(times):
    write_inputs(times)
    for name, code in STAGES.items():
        show(name, measure("-c", STAGE + code))
    for line, call in COMMANDS.items():
        costs, imports = [], f"from bbk_sim import load_scenario, {line.split()[0]}"
        for arguments in ([PROGRAM, *line.split()], ["-c", f"{imports}; {call}"]):
            shutil.rmtree("out", ignore_errors=True)
            for stage in ("neighbours", "sightings"):  # or the second would find the first's work
                shutil.rmtree(Path("cache", stage), ignore_errors=True)
            costs.append(measure(*arguments))
        if line.startswith("tune"):
            shutil.copy("out/model.onnx", ".")
        show(line.split()[0], *costs)


PARTS = {each.__name__: each for each in (startup, readers, snapshots, tracing, report)}
PARTS |= {"small": lambda: commands(0.3), "large": lambda: commands(10)}

if __name__ == "__main__":
    if not set(sys.argv[1:]) <= set(PARTS):
        sys.exit(__doc__)
    for part in sys.argv[1:] or PARTS:
        with tempfile.TemporaryDirectory() as scratch:
            os.chdir(scratch)
            os.environ["BBK_SIM_CACHE"] = f"{scratch}/cache"
            print(f"\n{part}")
            PARTS[part]()
            os.chdir(CHECKS)
