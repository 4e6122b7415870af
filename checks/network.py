"""The network's long checks: python checks/network.py faults|soak|hosts [SCENARIO] [KEY=VALUE ...]

faults  the error and the coverage with 10% loss, five stations killed, and a whole node lost
soak    the memory of the driver and the actors over 100,000 rounds
hosts   a build and a run on three hosts in network namespaces, beside one in a single process
"""

import itertools
import os
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

from sim.build.builder import Builder
from sim.cluster.network import Round, open_network
from sim.cluster.pool import open_pool
from sim.experiments.run import run
from sim.files.scenario import load_scenario
from sim.replay.play import prepare
from sim.replay.rounds import acts
from sim.results.scores import score

sys.path.append(str(Path(__file__).parents[1]))
from tests.three_hosts import ADDRESS, run_on_head

SOAK_ROUNDS, SOAK_ROSTER = 100_000, 3
DELAY_MS, LOSS = 1, 0.001


def play(scenario, disturb=lambda script: script):
    with open_pool(scenario.cluster) as pool:
        job = prepare(Builder(scenario, pool))
        return job.play(pool, disturb(acts(job.stage, scenario.replay.batch)))


def lose_a_node(script):
    """Kill the last of the private cluster's nodes, whose workers end with it."""
    for number, act in enumerate(script):
        if number == 10:
            children = psutil.Process().children()
            raylet = [child for child in children if child.name() == "raylet"][-1]
            raylet.kill()
            raylet.wait()  # its workers take a zombie for alive
            time.sleep(2)
        yield act


def faults(scenario):
    local = scenario.changed({"cluster.backend": "local"})
    records = {"no fault": (clean := play(local))}
    time_s = clean.tracks["time_s"].to_numpy()
    middle_s = np.median(time_s)
    later = itertools.compress(clean.rosters, time_s >= middle_s)
    busiest = Counter(itertools.chain(*later)).most_common(5)
    kills = {"faults.kill": [f"{station}@{middle_s}" for station, _ in busiest]}
    print(kills)
    records["10% loss"] = play(local.changed({"backhaul.loss": 0.1}))
    serving = {"backhaul.loss": 0.1, "fusion.topology": "serving"}
    records["10% loss, serving"] = play(local.changed(serving))
    records["five busiest killed"] = play(scenario.changed(kills))
    records["and never back"] = play(local.changed(kills | {"faults.down_s": 1e6}))
    records["one node of three lost"] = play(scenario.changed({"cluster.workers": 3}), lose_a_node)
    before = score(clean.tracks)
    for name, record in records.items():
        after = score(record.tracks)
        print(
            f"{name}: {after.positions} rows, {after.availability:.1%} with an estimate, median "
            f"{after.p50_m:.4f} m ({after.p50_m / before.p50_m - 1:+.1%}), {after.under_1m:.1%} "
            f"within 1 m, coverage {after.coverage_95:.1%}, dropped {record.dropped}"
        )
        assert after.positions == before.positions
    estimates = [records[name].tracks["est_x_m"] for name in ("no fault", "one node of three lost")]
    assert not estimates[0].equals(estimates[1]), "the node's stations were never missed"
    for name in ("10% loss", "five busiest killed"):
        after = score(records[name].tracks)
        assert after.p50_m < 1.25 * before.p50_m and after.coverage_95 > 0.9, name


def own_bytes(process):
    """What it wrote and shares with none. Unique memory would add libraries as others exit."""
    return sum(each.private_dirty for each in process.memory_maps())


def soak(scenario):
    """Real snapshots over and over, as ever new vehicles, with small rosters to save time."""
    scenario = scenario.changed({"backhaul.loss": 0.1})
    with open_pool(scenario.cluster) as pool:
        stage = prepare(Builder(scenario, pool)).stage
        real = [step for act in itertools.islice(acts(stage, 1), 2) for _, step in act.rounds]
        span_s, used_mib = real[-1].time_s - real[0].time_s + 1, []
        with open_network(pool, stage.equipment, stage.station_site.tolist(), scenario) as network:
            for number in range(SOAK_ROUNDS):
                lap, step = number // len(real), real[number % len(real)]
                vehicle, roster = step.vehicles[0] + 1000 * lap, step.rosters[0][:SOAK_ROSTER]
                network.play(Round(step.time_s + lap * span_s, [vehicle], [roster], step.snapshots))
                if (number + 1) % (SOAK_ROUNDS // 10) == 0:
                    family = psutil.Process().children(recursive=True)
                    actors = [each for each in family if "StationActor" in each.cmdline()[0]]
                    sizes = [own_bytes(each) for each in (psutil.Process(), *actors)]
                    used_mib.append(np.array([sizes[0], sum(sizes[1:])]) / 2**20)
                    print(
                        "{:,} rounds: driver {:.1f} MiB, actors {:.1f} MiB".format(
                            number + 1, *used_mib[-1]
                        ),
                        flush=True,
                    )
    assert (used_mib[-1] < 1.02 * used_mib[0]).all()


def hosts(scenario):
    """The cluster builds the students from an empty cache, and this process only reads them."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "scenario.toml").write_text(scenario.to_toml())
        os.environ["BBK_SIM_CACHE"] = f"{folder}/cache"
        command = ["run_sim.py", "run", folder, "--address", ADDRESS, "--out", f"{folder}/out"]
        print(run_on_head(command, DELAY_MS, LOSS, timeout_s=7200))
        run(scenario.changed({"cluster.backend": "local"}), out=f"{folder}/local")
        there, here = (
            pd.read_csv(f"{folder}/{name}/tracks.csv").drop(columns="latency_ms")
            for name in ("out", "local")
        )
    pd.testing.assert_frame_equal(there, here, check_exact=True)
    print(f"The same {len(here)} rows from three hosts as from one process.")


if __name__ == "__main__":
    check = {"faults": faults, "soak": soak, "hosts": hosts}[sys.argv[1]]
    sources = [argument for argument in sys.argv[2:] if "=" not in argument]
    changes = [argument for argument in sys.argv[2:] if "=" in argument]
    check(load_scenario(sources[0] if sources else None, changes))
