"""The files that a run leaves."""

import dataclasses
from pathlib import Path

from scenarios.world import World
from sim.files.scenario import Scenario
from sim.results.folder import check_folder, csv_bytes, json_bytes, write_files
from sim.results.geojson import geojson_bytes
from sim.results.record import Record
from sim.results.report import report_bytes
from sim.results.results import GEOJSON, LIKELIHOODS, REPORT, SUMMARY, TRACKS, Results, make_results


def check_results_folder(out: Path) -> None:
    """Refuse, before any work, a folder that could not take a run's results."""
    check_folder(out, [TRACKS, SUMMARY, REPORT, GEOJSON, LIKELIHOODS])


def write_results(record: Record, world: World, scenario: Scenario, out: Path) -> Results:
    """Score a replay and write all of its files, or leave `out` as it was."""
    results = make_results(record, world, scenario)
    files = {
        **_tables(results),
        REPORT: report_bytes(record, world, scenario, results.summary),
    }
    if world.frame is not None:
        files[GEOJSON] = geojson_bytes(results.tracks)
    if results.likelihoods is not None:
        files[LIKELIHOODS] = csv_bytes(results.likelihoods)
    write_files(out, files, optional=[GEOJSON, LIKELIHOODS])
    return dataclasses.replace(results, folder=out)


def write_tables(record: Record, world: World, scenario: Scenario, out: Path) -> None:
    """Write only what `load_results` needs, as for each run of a sweep."""
    write_files(out, _tables(make_results(record, world, scenario)))


def _tables(results: Results) -> dict[str, bytes]:
    return {TRACKS: csv_bytes(results.tracks), SUMMARY: json_bytes(results.summary)}
