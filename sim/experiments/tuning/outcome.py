"""What `tune` gives back, and the files that every study writes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path

import pandas as pd

from bnn.tuning.space import Config, Space
from bnn.tuning.study import Study
from sim.experiments.tuning.report import search_sections, shares_that_mattered, trial_table
from sim.experiments.tuning.searching import Plan
from sim.results.folder import csv_bytes, json_bytes, write_files
from sim.results.machine import hardware, versions
from sim.results.page import Headline, Section, cell_text, render_page

FORMAT_VERSION = 1
MODEL, SCENARIO = "model.onnx", "scenario.toml"
FILES = ("tune.json", "trials.csv", "report.html")


@dataclass(frozen=True)
class BySplit:
    """A figure for each part of the data. A scenario's test vehicles are left to `run`."""

    train: float
    validation: float
    test: float | None


@dataclass(frozen=True)
class Winner:
    """The best trial after its full training."""

    config: Config
    error_m: BySplit
    rows: BySplit
    file: str
    data: bytes = field(repr=False)
    notes: Sequence[str] = ()
    coverage_95: float | None = None  # of the test rows


@dataclass(frozen=True)
class Tuning:
    """A finished study. All but `table` and `out` is in `tune.json`."""

    best: Config
    trials: int
    error_m: BySplit  # mean distances
    coverage_95: float | None
    rows: BySplit
    importance: Mapping[str, float]
    method: str
    seed: int
    search_s: float
    file: str
    notes: Sequence[str]
    table: pd.DataFrame = field(repr=False)
    out: Path

    def __str__(self) -> str:
        errors = (f"{k} {cell_text(v)}" for k, v in vars(self.error_m).items() if v is not None)
        lines = [
            f"{self.trials} trials in {self.search_s:.0f} s. The best:",
            *(f"  {name} = {cell_text(value)}" for name, value in self.best.items()),
            f"Mean error (m): {', '.join(errors)}",
        ]
        if self.coverage_95 is not None:
            lines.append(f"Test rows inside their 95% region: {self.coverage_95:.1%}")
        return "\n".join([*lines, *self.notes, f"In {self.out}: {', '.join(FILES)}, {self.file}"])


def write_outcome(
    title: str, plan: Plan, study: Study, space: Space, fidelity: str, winner: Winner
) -> Tuning:
    """Write all result files at once. `fidelity` names what the study's rungs count."""
    tuning = Tuning(
        winner.config,
        len(study.trials),
        winner.error_m,
        winner.coverage_95,
        winner.rows,
        shares_that_mattered(space, len(study.rungs), study.trials),
        plan.method,
        study.seed,
        max(trial.ended_s for trial in study.trials),
        winner.file,
        winner.notes,
        trial_table(study.trials, study.rungs, fidelity),
        plan.out,
    )
    stored = {f.name: getattr(tuning, f.name) for f in fields(tuning)[:-2]}
    about = {
        "budget_s": plan.budget_s,
        "search": plan.settings,
        "hardware": hardware(),
        "versions": versions(),
    }
    sections = search_sections(
        study.trials, tuning.table, space, winner.config, dict(tuning.importance)
    )
    method = "Bayesian optimisation" if plan.method == "bo" else "random search"
    lead = f"{tuning.trials} trials of {method} in {tuning.search_s:.0f} s."
    contents = (
        json_bytes({"format_version": FORMAT_VERSION, **stored, **about}),
        csv_bytes(tuning.table),
        render_page(f"Tuning {title}", lead, [_headlines(tuning), *sections]),
    )
    write_files(plan.out, {**dict(zip(FILES, contents, strict=True)), winner.file: winner.data})
    return tuning


def _headlines(tuning: Tuning) -> Section:
    blocks = [
        Headline(f"Mean error, {split}", f"{cell_text(error)} m", f"{rows:,} rows")
        for (split, error), rows in zip(
            vars(tuning.error_m).items(), vars(tuning.rows).values(), strict=True
        )
        if error is not None
    ]
    if tuning.coverage_95 is not None:
        blocks.append(Headline("Inside the 95% region", f"{tuning.coverage_95:.1%}", "test rows"))
    return Section("", [*blocks, *tuning.notes])
