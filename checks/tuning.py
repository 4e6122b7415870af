"""`bbk-sim tune` beside random search and Optuna's TPE, on the measured tables in data/measured.

Every method gets the same rows, space, trainer, time and workers, and the same full training of
its winner. Finished runs are kept under --out, so the command resumes.
"""

import argparse
import json
import shutil
import time
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from scipy import stats
from tuning_tables import least_squares, write_hanyang, write_warsaw
from tuning_tpe import Tpe

from bnn.tuning.regression import mean_distance
from bnn.tuning.strategies import STRATEGIES
from sim.cluster.pool import open_pool
from sim.experiments.tuning.report import tuning_curve
from sim.experiments.tuning.searching import Plan
from sim.experiments.tuning.settings import SearchSettings
from sim.experiments.tuning.splits import load_dataset
from sim.experiments.tuning.table import table_space, tune_table
from sim.files.cache import write_atomically
from sim.files.cluster_settings import ClusterSettings

MEASURED = Path("data/measured")
STRATEGIES["tpe"] = Tpe


@dataclass(frozen=True)
class Case:
    table: str
    space: dict = field(default_factory=dict)


CASES = {
    "wifine": Case("wifine"),
    "hanyang": Case("hanyang"),
    "warsaw": Case("warsaw"),
    # The paper's own spaces. For UWB it takes no principal components (its Table III).
    "wifine-paper": Case("wifine", {"preset": "paper"}),
    "hanyang-paper": Case("hanyang", {"preset": "paper", "projection": "none"}),
    "hanyang-unscaled": Case(
        "hanyang", {"preset": "paper", "projection": "none", "scaler": "none"}
    ),
}


def load(table, out):
    """The data set, and a line on what it scores without a network."""
    if table == "wifine":
        ignore = ["timestamp", "floorID", "num_visible_APs"]
        data = load_dataset(MEASURED / "wifine", ["x", "y", "z"], ignore)
        from sklearn.neighbors import KNeighborsRegressor

        neighbours = KNeighborsRegressor(5).fit(data.train.features, data.train.targets)
        label, estimates = "five nearest neighbours", neighbours.predict(data.test.features)
    elif table == "hanyang":
        write_hanyang(MEASURED / "hanyang_uwb", out / table)
        data = load_dataset(out / table, ["x", "y"])
        height_m = min(
            np.arange(0, 2.1, 0.25),
            key=lambda h: mean_distance(least_squares(data.train.features, h), data.train.targets),
        )
        label, estimates = "least squares", least_squares(data.test.features, height_m)
    else:
        write_warsaw(MEASURED / "warsaw_cir.csv.gz", out / table)
        data = load_dataset(out / table, ["range_error"], group="link")
        label, estimates = "the range as reported", 0
    return data, f"{label}: {mean_distance(estimates, data.test.targets):.3f} m"


def run(data, case, method, seed, options, pool):
    """One study's errors and tuning curve."""
    workers = "cpu" if options.cpu_time else f"{options.workers}-workers"
    folder = options.out / f"{case}-{options.budget:g}s-{workers}" / f"{method}-{seed}"
    if not (folder / "result.json").exists():
        shutil.rmtree(folder, ignore_errors=True)  # Optuna's state is not in the study's record
        clock = time.process_time if options.cpu_time else time.monotonic
        plan = Plan(method, options.budget, SearchSettings(workers=options.workers), folder, clock)
        space = table_space(len(data.layout.features), CASES[case].space)
        study, winner = tune_table(data, space, plan, seed, pool, bayesian=False)
        times_s, lowest = tuning_curve(study.trials)
        result = {"trials": len(study.trials), "times_s": list(times_s), "lowest": list(lowest)}
        result |= {**vars(winner.error_m), "best": winner.config}
        write_atomically(folder / "result.json", json.dumps(result).encode())
    return json.loads((folder / "result.json").read_text())


def with_interval(values):
    half = stats.sem(values) * stats.t.ppf(0.975, len(values) - 1) if len(values) > 1 else np.nan
    return f"{np.mean(values):.3f} ± {half:.3f}"


def margin(ours, theirs):
    """How much lower our geometric mean is, with Welch's 95% interval over the seeds."""
    logs = np.log([[run["test"] for run in runs] for runs in (ours, theirs)])
    low, high = stats.ttest_ind(*logs, equal_var=False).confidence_interval()
    gains = 1 - np.exp([logs[0].mean() - logs[1].mean(), high, low])
    return "{:.0%} ({:.0%} to {:.0%})".format(*gains)


def time_shares(ours, theirs, budget_s):
    """For each seed, the share of the budget after which we had their final validation error."""
    for our, their in zip(ours, theirs, strict=True):
        there = np.array(our["lowest"]) <= their["lowest"][-1]
        yield our["times_s"][there.argmax()] / budget_s if there.any() else np.inf


def report(results, budget_s):
    print("| Method | Trials | Search, validation (m) | Train (m) | Validation (m) | Test (m) |")
    print("|---|---|---|---|---|---|")
    for method, runs in results.items():
        columns = [[run["lowest"][-1] for run in runs]]
        columns += [[run[split] for run in runs] for split in ("train", "validation", "test")]
        trials = np.mean([run["trials"] for run in runs])
        print(f"| {method} | {trials:.0f} | {' | '.join(map(with_interval, columns))} |")
    for method in [other for other in results if other != "bo" and "bo" in results]:
        shares = sorted(time_shares(results["bo"], results[method], budget_s))
        print(
            f"Against {method}: test error lower by {margin(results['bo'], results[method])}; its "
            f"final validation error after {np.median(shares):.2f} of the time (the seeds: "
            f"{', '.join(f'{share:.2f}' for share in shares)})"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"of {', '.join(CASES)}; else all")
    parser.add_argument("--methods", default="bo,random,tpe")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--budget", type=float, default=120, help="seconds of each search")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--cpu-time", action="store_true", help="one worker, by its CPU time")
    parser.add_argument("--out", type=Path, default=Path("results/check-tuning"))
    options = parser.parse_args()
    with open_pool(ClusterSettings(backend="local" if options.cpu_time else "ray")) as pool:
        for case in options.cases or CASES:
            data, reference = load(CASES[case].table, options.out)
            results = {method: [] for method in options.methods.split(",")}
            for seed in range(options.seeds):
                for method, runs in results.items():
                    runs.append(run(data, case, method, seed, options, pool))
            print(f"\n{case}, {options.seeds} seeds of {options.budget:g} s. Test, {reference}")
            report(results, options.budget)


if __name__ == "__main__":
    main()
