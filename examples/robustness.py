"""What happens to the error and to its bars when the world is not the survey?

    python examples/robustness.py [SCENARIO] [--only NAME,NAME] [--set KEY=VALUE] [--out DIR]

One sweep for each disturbance, on one page. A disturbance that means training again is tried on
three sites. Finished runs are kept, so the script resumes, and `--only` can do it in parts.
"""

import argparse
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from scenarios.errors import InputError
from sim.experiments.sweep import run_grids
from sim.experiments.sweep_grid import Grid, make_grid
from sim.files.scenario import Scenario, load_scenario
from sim.results.folder import csv_bytes, write_files
from sim.results.page import Section, render_page, table_text
from sim.results.results import load_results
from sim.results.scores import score
from sim.results.swept import SHOWN, Swept, sweep_section
from sim.results.words import amount, readable


@dataclass(frozen=True)
class Disturbance:
    title: str
    key: str
    values: Sequence[object]  # the undisturbed one first


# The students must learn these, or be told of them.
TRAINED = {
    "vehicle-clock": Disturbance("A vehicle's clock", "radio.clock_error_ns", [0, 3, 10, 100]),
    "site-clock": Disturbance("Each site's clock", "radio.site_clock_error_ns", [0, 3, 10]),
    "power": Disturbance("Lower transmit power", "radio.tx_power_dbm", [23, 13]),
    "survey-noise": Disturbance("Noisy survey positions", "traffic.survey_noise_m", [0, 2]),
    "survey-share": Disturbance("A tenth of the survey", "traffic.survey_share", [1, 0.1]),
    "scatterers": Disturbance("Diffuse, moving scatterers", "radio.scatterers", [0, 3]),
}
# These come after the survey, and meet the students as they are.
UNSEEN = {
    "blockers": Disturbance("Blockers", "radio.blockage", [0, 0.3, 1]),
    "buildings": Disturbance("Changed buildings", "city.changed_buildings", [0, 5]),
    "lanes": Disturbance("Lanes that the survey never drove", "traffic.test_offset_m", [0, 3.2]),
    "wrong-station": Disturbance("A confidently wrong station", "faults.wrong_stations", [[], [0]]),
}
DISTURBANCES = TRAINED | UNSEEN


def three_sites(scenario: Scenario) -> Scenario:
    """A triangle of the grid around the centre, surveyed no more densely than the whole area."""
    if scenario.sites.count <= 3:
        return scenario
    spacing_m, traffic = scenario.sites.spacing_m, scenario.traffic
    radius_m = min(0.75 * spacing_m, scenario.area.radius_m)
    share = (radius_m / scenario.area.radius_m) ** 2
    return scenario.changed(
        {
            "sites.count": 3,
            "sites.offset_m": [-spacing_m / 12**0.5, -spacing_m / 2],
            "area.radius_m": radius_m,
            # Twice the vehicles for half as long, so that a tenth of them is more than one.
            "traffic.survey_vehicles": max(1, int(2 * share * traffic.survey_vehicles)),
            "traffic.survey_drive_s": max(5, traffic.survey_drive_s // 2),
            "traffic.calibration_vehicles": 12,
            "traffic.test_vehicles": 12,
            "traffic.drive_s": 60,
        }
    )


def grid_of(name: str, scenario: Scenario) -> Grid:
    base = three_sites(scenario) if name in TRAINED else scenario
    return make_grid(base, {DISTURBANCES[name].key: DISTURBANCES[name].values})


def where_the_wrong_station_hears(swept: Swept, out: Path) -> str:
    """Most positions never meet station 0, so the medians over all of them would flatter."""
    clean, wrong = (load_results(out / run).tracks for run in swept.table["run"])
    met = clean["roster"].str.split().map(lambda roster: "0" in roster) & (clean["stations"] >= 6)
    before, after = score(clean[met]), score(wrong[met])
    return (
        f"At the {before.positions:,} positions where station 0 is one of six or more, the median "
        f"goes from {amount(before.p50_m, 'm')} to {amount(after.p50_m, 'm')}."
    )


def overview(swept: Swept) -> pd.DataFrame:
    (key,) = swept.keys
    table = swept.table.rename(columns={key: "value"}).astype({"value": str})
    return table.assign(setting=key)[["setting", *table]]


def robustness(scenario: Scenario, names: list[str], out: Path, address: str | None) -> str:
    sweeps = run_grids([grid_of(name, scenario) for name in names], out, address)
    table = pd.concat(map(overview, sweeps), ignore_index=True)
    shown = table[["setting", "value", "stations", "positions"]].rename(columns=str.capitalize)
    shown = shown.join(readable(table[SHOWN]))
    lead = "Each setting's first row is the undisturbed run, on the same stations and drives."
    sections, remarks = [Section("", [lead, shown])], []
    for name, swept in zip(names, sweeps, strict=True):
        text = "Trained again for each value." if name in TRAINED else "The survey never saw it."
        if name == "wrong-station":
            text = where_the_wrong_station_hears(swept, out)
            remarks.append(text)
        sections.append(sweep_section(DISTURBANCES[name].title, text, swept))
    page = render_page(
        f"{scenario.name}: robustness", "The real world is not the survey.", sections
    )
    write_files(out, {"robustness.csv": csv_bytes(table), "report.html": page})
    return "\n\n".join([table_text(shown), *remarks, f"Report: {out / 'report.html'}"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("scenario", nargs="?", help="else the built-in one")
    parser.add_argument("--only", default=",".join(DISTURBANCES), help="some of: %(default)s")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--out", type=Path, default=Path("results/robustness"))
    parser.add_argument("--address", help="of a Ray cluster to join")
    given = parser.parse_args()
    names = given.only.split(",")
    if unknown := set(names) - set(DISTURBANCES):
        parser.error(f"--only: {', '.join(unknown)} is none of {', '.join(DISTURBANCES)}")
    try:
        print(robustness(load_scenario(given.scenario, given.set), names, given.out, given.address))
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)


if __name__ == "__main__":
    main()
