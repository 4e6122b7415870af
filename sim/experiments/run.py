"""`bbk-sim run`: build what is missing, replay, and write the results."""

from pathlib import Path

from sim.build.builder import Builder
from sim.cluster.pool import open_pool
from sim.files.scenario import Scenario
from sim.replay.play import replay
from sim.results.results import Results, make_results
from sim.results.write import check_results_folder, write_results


def run(
    scenario: Scenario | None = None,
    *,
    out: Path | str | None = None,
    address: str | None = None,
    likelihoods: bool = False,
) -> Results:
    """Track a scenario's vehicles; without one, the built-in scenario's.

    The result files go to `out`, if it is given. `address` joins a Ray cluster. With
    `likelihoods`, the results hold every station's likelihood too.
    """
    scenario = scenario or Scenario()
    if out is not None:
        check_results_folder(Path(out).expanduser())
    with open_pool(scenario.cluster, address) as pool:
        builder = Builder(scenario, pool)
        record = replay(builder, likelihoods)
    if out is None:
        return make_results(record, builder.world, scenario)
    return write_results(record, builder.world, scenario, Path(out).expanduser())
