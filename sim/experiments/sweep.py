"""`bbk-sim sweep`: one run for each combination of some settings' values."""

from collections.abc import Iterator, Sequence
from importlib import metadata
from pathlib import Path

from scenarios.world import World
from sim.build.builder import Builder
from sim.cluster.pool import Pool, open_pool
from sim.experiments.sweep_grid import Grid, Vary, make_grid
from sim.files.cache import fingerprint
from sim.files.progress import note, progress
from sim.files.scenario import Scenario
from sim.replay.play import ReplayJob, prepare
from sim.results.folder import check_folder
from sim.results.record import Record
from sim.results.results import SUMMARY, TRACKS, read_summary
from sim.results.swept import FILES, Swept, tabulate, write_sweep
from sim.results.write import write_tables

RUNS = "runs"


def sweep(
    scenario: Scenario, vary: Vary, out: Path | str = "results/sweep", address: str | None = None
) -> Swept:
    """Run every combination, and write one table and one report.

    `vary` is `{"radio.tx_power_dbm": [13, 23], "seed": [0, 1]}`, or the same as the command line's
    texts. Runs that `out` already holds are not repeated, so an interrupted sweep resumes.
    """
    out, grid = Path(out).expanduser(), make_grid(scenario, vary)
    check_folder(out, FILES)
    (swept,) = run_grids([grid], out, address)
    return write_sweep(swept, scenario.name, out)


def run_grids(grids: Sequence[Grid], out: Path, address: str | None = None) -> list[Swept]:
    """Sweep several grids on one pool. A run that they share is made once."""
    check_folder(out / RUNS)
    distinct = {each.model_dump_json(): each for grid in grids for each in grid.scenarios}
    with open_pool(grids[0].scenarios[0].cluster, address) as pool:
        folders = dict(zip(distinct, _replay(list(distinct.values()), pool, out), strict=True))
    swept = []
    for grid in grids:
        runs = [folders[each.model_dump_json()] for each in grid.scenarios]
        summaries = [read_summary(out / run / SUMMARY) for run in runs]
        swept.append(tabulate({key: grid.values(key) for key in grid.keys}, summaries, runs))
    return swept


def _replay(scenarios: list[Scenario], pool: Pool, out: Path) -> list[Path]:
    """Each scenario's folder inside `out`, stored the moment that its run ends.

    Stages are built here, one scenario after another, so that scenarios share what they can. The
    replays run meanwhile, each in one process of the pool.
    """
    folders: list[Path] = []
    waiting: dict[int, tuple[Scenario, World]] = {}

    def jobs() -> Iterator[tuple[ReplayJob | None]]:
        for index, scenario in enumerate(scenarios):
            builder = Builder(scenario, pool)
            job = prepare(builder)
            folders.append(Path(RUNS, _name(job)))
            if all((out / folders[-1] / name).is_file() for name in (TRACKS, SUMMARY)):
                yield (None,)
            else:
                waiting[index] = scenario, builder.world
                yield (job,)

    kept = 0
    for index, record in progress(pool.map(_play, jobs()), "Sweep", len(scenarios)):
        if record is None:
            kept += 1
        else:
            scenario, world = waiting.pop(index)
            write_tables(record, world, scenario, out / folders[index])
    if kept:
        note(f"{kept} of {len(scenarios)} runs were in {out / RUNS} already.")
    return folders


def _play(job: ReplayJob | None) -> Record | None:
    return None if job is None else job()


def _name(job: ReplayJob) -> str:
    """The stage holds what was read and built, so an edited map or plug-in gives another name."""
    settings = job.scenario.model_dump_json(exclude={"cluster"})
    return fingerprint(metadata.version("bbk-sim"), settings, job.stage, job.calibration)
