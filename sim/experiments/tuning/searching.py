"""Runs a study, or the rest of it, on either backend."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from rich.progress import BarColumn, Progress, TextColumn

from bnn.tuning import parallel, serial
from bnn.tuning.objective import Objective
from bnn.tuning.space import Space
from bnn.tuning.strategies import STRATEGIES
from bnn.tuning.study import Limits, Study, Trial
from scenarios.errors import InputError
from sim.cluster.pool import Pool
from sim.experiments.tuning.journal import open_journal
from sim.experiments.tuning.settings import SearchSettings
from sim.files.cache import fingerprint
from sim.files.progress import console, note


@dataclass(frozen=True)
class Plan:
    """How to search, whatever is being tuned."""

    method: str
    budget_s: float
    settings: SearchSettings
    out: Path
    clock: Callable[[], float] = time.monotonic

    def __post_init__(self) -> None:
        if self.method not in STRATEGIES:
            raise InputError(f"--method {self.method}: choose {' or '.join(STRATEGIES)}.")
        if not 0 < self.budget_s < math.inf:
            raise InputError(f"--budget {self.budget_s:g}: give a number of seconds above zero.")


def run_study(
    plan: Plan, space: Space, objective: Objective, data_key: str, seed: int, pool: Pool
) -> Study:
    """The ended study, which has a best trial. `data_key` stands for the objective's data."""
    key = fingerprint(data_key, list(space.dimensions.items()), objective.rungs, plan.method, seed)
    limits = Limits(plan.budget_s, plan.settings.target_m, plan.settings.max_trials)
    columns = TextColumn("Searching"), BarColumn(), TextColumn("{task.description}")
    with (
        open_journal(plan.out, key[:12]) as journal,
        Progress(*columns, console=console, refresh_per_second=2) as bar,
    ):
        task = bar.add_task("starting", total=plan.budget_s)

        def on_end(trial: Trial) -> None:
            journal.add(trial)
            lowest = min(each.error for each in study.trials)
            text = f"{len(study.trials)} trials, {study.elapsed_s:.0f} s, best {lowest:.3g} m"
            bar.update(task, completed=study.elapsed_s, description=text)

        strategy = STRATEGIES[plan.method](space, objective, seed)
        study = Study(strategy, objective.rungs, limits, seed, journal.trials, on_end, plan.clock)
        if study.trials:
            note(f"Resuming after {len(study.trials)} trials and {study.elapsed_s:.0f} s.")
        try:
            if pool.settings.backend == "local":
                serial.search(study, objective)
            elif study.open:
                pool.start()
                parallel.search(study, objective, plan.settings.workers)
        finally:
            study.close()
    if study.best is None:
        cause = study.trials[-1].note or "It diverged: narrow the learning rate, or scale the data."
        raise InputError(f"None of {len(study.trials)} trials gave an error. The last: {cause}")
    return study
