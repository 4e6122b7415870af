"""A run's report: what it says, and in which order."""

import pandas as pd
from markupsafe import Markup

from scenarios.world import World
from sim.files.scenario import Scenario
from sim.results import maps, plots, words
from sim.results.page import Block, Headline, Section, render_page
from sim.results.record import Record
from sim.results.summary import Summary
from sim.results.viewer import viewer
from sim.results.words import amount, percent

RANKED = 10  # the worst streets, and the places to survey next

PAPER = (
    "The tracking paper reports a median of 0.46 m and 87% within 1 m. Its figures come from "
    "another map, a richer ray tracer and another survey, so they are no measure of this run."
)


def report_bytes(record: Record, world: World, scenario: Scenario, summary: Summary) -> bytes:
    """The whole of `report.html`."""
    tracks = record.tracks
    sections = [
        Section("", _headlines(summary)),
        Section("", [viewer(record, world, scenario.area.radius_m)]),
        *([Section("Notes", summary.notes)] if summary.notes else []),
        Section("How large is the error?", _accuracy(tracks, summary)),
        Section("Can the error bars be trusted?", _trust(tracks, summary)),
        Section("Where is the error?", _streets(tracks, world)),
        Section("Where would more survey help?", _survey(record, world)),
        Section("How fast is a round?", _speed(tracks, summary)),
        Section("Limits", [_radio(world), _clocks(scenario), PAPER]),
        Section("This run", _provenance(scenario, summary)),
    ]
    return render_page(summary.name, words.extent(summary), sections)


def _headlines(summary: Summary) -> list[Block]:
    error, protection, latency = summary.error_m, summary.protection_m, summary.latency_ms
    where = " (one process)" if summary.backend == "local" else ""
    return [
        Headline(
            "Median error",
            amount(error.p50, "m"),
            f"moving {amount(summary.moving.p50_m, 'm')}, 95th pct. {amount(error.p95, 'm')}",
        ),
        Headline(
            "Within 1 m",
            percent(summary.under_1m),
            f"{percent(summary.availability)} have an estimate",
        ),
        Headline(
            "Truth in the 95% ellipse",
            percent(summary.coverage_95),
            f"{percent(summary.coverage_50)} in the 50% ellipse",
        ),
        Headline(
            "Median protection radius",
            amount(protection.p50, "m"),
            f"exceeded {percent(protection.exceeded)} of the time",
        ),
        Headline(
            f"Median round{where}",
            amount(latency.p50, "ms"),
            f"99th pct. {amount(latency.p99, 'ms')}",
        ),
    ]


def _accuracy(tracks: pd.DataFrame, summary: Summary) -> list[Block]:
    return [
        "Error is the horizontal distance from the truth. Every position counts, and one without "
        "an estimate counts as an infinite error.",
        plots.error_cdf(plots.parts_of(tracks)),
        plots.over_time(tracks),
        words.hearing_table(summary),
    ]


def _trust(tracks: pd.DataFrame, summary: Summary) -> list[Block]:
    return [
        "An honest ellipse holds the truth as often as it says; a curve below the diagonal is "
        "overconfident. The error should exceed the protection radius at most 1% of the time, and "
        f"here it did so {percent(summary.protection_m.exceeded)} of the time.",
        plots.calibration_by_sites(tracks),
        plots.protection(tracks),
    ]


def _streets(tracks: pd.DataFrame, world: World) -> list[Block]:
    plot, worst = maps.error_by_street(world, tracks), maps.street_errors(tracks).head(RANKED)
    if worst.empty:
        return [plot]
    maps.add_ranks(plot, maps.middles(tracks).loc[worst.index])
    ranking = words.readable(worst).reset_index(names="Street")
    ranking.insert(0, "Worst", range(1, len(worst) + 1))
    return [plot, ranking]


def _survey(record: Record, world: World) -> list[Block]:
    tracks, advice = record.tracks, record.survey_advice
    doubt = maps.epistemic(
        world, tracks[["x_m", "y_m"]].to_numpy(float), tracks["epistemic_m"].to_numpy(float)
    )
    blocks: list[Block] = [
        "Epistemic uncertainty is what the students do not know for lack of survey, as opposed to "
        "noise. The map shows its median over the stations that heard a vehicle.",
        maps.survey_density(world),
        doubt,
    ]
    if advice is None or advice.empty:
        return blocks
    best = advice.head(RANKED)
    maps.add_ranks(doubt, best)
    ranking = pd.DataFrame(
        {
            "Survey next": range(1, len(best) + 1),
            "Street": best["street"],
            "East (m)": best["x_m"].round(),
            "North (m)": best["y_m"].round(),
            "Epistemic sigma (m)": best["epistemic_m"],
        }
    )
    if world.frame is not None:
        lonlat = world.frame.to_lonlat(best[["x_m", "y_m"]].to_numpy(float))
        ranking["Latitude, longitude"] = [f"{lat:.5f}, {lon:.5f}" for lon, lat in lonlat]
    near_m = best[["x_m", "y_m"]].round().astype(int).to_numpy().tolist()
    trial = Markup(
        "<p>The ranking comes from the calibration vehicles. To try it: <code>{}</code></p>"
    )
    changes = f"--set traffic.extra_positions=300 --set 'traffic.extra_near_m={near_m}'"
    return [*blocks, ranking, trial.format(changes)]


def _speed(tracks: pd.DataFrame, summary: Summary) -> list[Block]:
    return [
        f"{words.latency(summary)} {words.messages(summary)}",
        plots.latency(tracks, summary.backhaul_delay_ms),
        plots.detecting_stations(tracks),
    ]


def _radio(world: World) -> str:
    rays = "imported rays" if world.imported else "rays over flat ground with no vegetation"
    return (
        f"The radio is simulated from {rays}, and vehicles do not interfere with one another. The "
        "survey and the replay come from the same simulator, so expect a real network to do worse."
    )


def _clocks(scenario: Scenario) -> str:
    vehicle_ns, site_ns = scenario.radio.clock_error_ns, scenario.radio.site_clock_error_ns
    if vehicle_ns == site_ns == 0:
        return (
            "Clocks are perfect in this run, so a path's delay gives its length. "
            "radio.clock_error_ns and radio.site_clock_error_ns lift that assumption."
        )
    return f"Clocks are off by a sigma of {vehicle_ns:g} ns in vehicles, {site_ns:g} ns at sites."


def _provenance(scenario: Scenario, summary: Summary) -> list[Block]:
    versions = ", ".join(f"{name} {version}" for name, version in summary.versions.items())
    details = Markup("<details><summary>{}</summary><pre>{}</pre></details>")
    return [
        f"Seed {summary.seed}, on {summary.hardware}. Versions: {versions}.",
        details.format("Settings that differ from the defaults", scenario.to_toml()),
    ]
