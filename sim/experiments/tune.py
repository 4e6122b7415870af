"""`bbk-sim tune`: multi-fidelity Bayesian optimisation, for a table or for a scenario."""

from collections.abc import Sequence
from pathlib import Path

from scenarios.errors import InputError
from sim.cluster.pool import open_pool
from sim.experiments.predict import PREDICTIONS
from sim.experiments.tuning.outcome import FILES, MODEL, SCENARIO, Tuning, write_outcome
from sim.experiments.tuning.searching import Plan
from sim.experiments.tuning.settings import Changes, SearchSettings, Wishes
from sim.experiments.tuning.splits import load_dataset
from sim.experiments.tuning.table import table_space, tune_table
from sim.files.scenario import load_scenario, require_key, setting_fields
from sim.results.folder import check_folder


def tune(
    data: Path | str,
    out: Path | str = "results/tune",
    *,
    target: Sequence[str] = (),
    ignore: Sequence[str] = (),
    group: str | None = None,
    test: Path | str | None = None,
    budget_s: float = 120.0,
    method: str = "bo",
    bayesian: bool = False,
    changes: Changes = (),
    address: str | None = None,
) -> Tuning:
    """Tune a network on a CSV file or a folder of them, or the students of a scenario.

    `target` names the columns to predict, and `ignore` those that are no features. Rows that agree
    in `group` stay in one split. `changes` takes `search.*`, `space.*`, `seed` and `cluster.*`, and
    for a scenario any of its settings. The same call again resumes the study in `out`.
    """
    data, out = Path(data).expanduser(), Path(out).expanduser()
    wishes = Wishes.read(changes)
    plan = Plan(method.lower(), budget_s, wishes.search, out)
    check_folder(out, [*FILES, MODEL, SCENARIO])

    if data.suffix.lower() == ".toml" or ((data / SCENARIO).is_file() and not target):
        if target or ignore or group or test:
            raise InputError(f"{data}: --target, --ignore, --group and --test are for tables.")
        if (data / SCENARIO if data.is_dir() else data).resolve() == (out / SCENARIO).resolve():
            raise InputError(f"--out {out}: the tuned scenario would replace yours there.")
        scenario = load_scenario(data, wishes.scenario)
        from sim.experiments.tuning.students import students_space, tune_students

        space = students_space(scenario, wishes.space)
        with open_pool(scenario.cluster, address) as pool:
            return tune_students(scenario, space, plan, pool)

    for key in wishes.scenario:
        require_key(key, _table_keys())
    rest = load_scenario(None, wishes.scenario)
    with open_pool(rest.cluster, address) as pool:
        dataset = load_dataset(
            data,
            target,
            ignore,
            group,
            None if test is None else Path(test).expanduser(),
            wishes.search.split_seed,
            results=[out / name for name in (*FILES, PREDICTIONS)],
        )
        space = table_space(len(dataset.layout.features), wishes.space)
        study, winner = tune_table(dataset, space, plan, rest.seed, pool, bayesian)
    return write_outcome(data.resolve().name, plan, study, space, "epochs", winner)


def _table_keys() -> list[str]:
    """Of a scenario's settings a table needs two kinds. The others are here to be suggested."""
    shared = [key for key, _ in setting_fields() if key == "seed" or key.startswith("cluster.")]
    search = [f"search.{name}" for name in SearchSettings.model_fields]
    return (
        shared + search + [f"space.{name}" for name in ("preset", *table_space(1, {}).dimensions)]
    )
