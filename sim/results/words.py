"""A run's figures in words, the same in the terminal and in the report."""

import math
from collections.abc import Iterable

import pandas as pd

from sim.results.page import cell_text, table_text
from sim.results.summary import PAPER_BUDGET_MS, Summary

HEADINGS = {
    "positions": "Positions",
    "p50_m": "Median",
    "p95_m": "95th pct.",
    "under_1m": "Within 1 m",
    "availability": "Estimated",
    "coverage_50": "In 50% ellipse",
    "coverage_95": "In 95% ellipse",
    "log_likelihood": "Log-likelihood",
    "inference_ms": "Inference",
    "training_s": "Training",
}
SHARES = ("under_1m", "availability", "coverage_50", "coverage_95")


def amount(value: float, unit: str) -> str:
    """Three significant digits and the unit."""
    if math.isinf(value):
        return "no estimate"
    return "n/a" if math.isnan(value) else f"{cell_text(value)} {unit}"


def percent(share: float) -> str:
    """A share of 0 to 1."""
    return "n/a" if math.isnan(share) else f"{share:.1%}"


def count(number: int, noun: str) -> str:
    """A number of things."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def extent(summary: Summary) -> str:
    """What was replayed."""
    vehicles = count(summary.vehicles, f"{summary.split} vehicle")
    return (
        f"{count(summary.stations, 'station')}, {vehicles}, "
        f"{count(summary.positions, 'position')}, {count(summary.rounds, 'round')}"
    )


def latency(summary: Summary) -> str:
    """The measured latency, and how it stands to the paper's budget."""
    measured, total = summary.latency_ms, summary.latency_with_backhaul_ms
    local = summary.backend == "local"
    return (
        f"Median {amount(measured.p50, 'ms')}, 99th percentile {amount(measured.p99, 'ms')}"
        f"{', in one process with no sockets' if local else ''}. "
        f"With {amount(summary.backhaul_delay_ms, 'ms')} of modelled backhaul: "
        f"{amount(total.p50, 'ms')}, against the paper's {PAPER_BUDGET_MS:g} ms budget. "
        "The roster of detecting stations came free."
    )


def messages(summary: Summary) -> str:
    """What was sent, and what was dropped."""
    dropped = ", ".join(f"{number:,} {why}" for why, number in summary.dropped.items() if number)
    return (
        f"{count(summary.messages, 'message')}, {amount(summary.bytes / 1e6, 'MB')} in all; "
        f"dropped: {dropped or 'none'}."
    )


def figure_text(column: str, value: float) -> str:
    """One figure, with the unit that its column's name ends in."""
    if column in SHARES:
        return percent(value)
    unit = column.rpartition("_")[2]
    return amount(value, unit) if unit in ("m", "ms", "s") else cell_text(value)


def readable(table: pd.DataFrame) -> pd.DataFrame:
    """A table of figures with units, under headings in words."""
    return pd.DataFrame(
        {
            HEADINGS[name]: [figure_text(name, value) for value in table[name]]
            for name in table.columns
        },
        index=table.index,
    )


def hearing_table(summary: Summary) -> pd.DataFrame:
    """Error and coverage by the number of sites that heard."""
    parts = {sites: vars(part) for sites, part in summary.by_hearing_sites.items()}
    table = pd.DataFrame.from_dict(parts, orient="index").query("positions > 0")
    shown = readable(table.drop(columns=["availability", "log_likelihood"]))
    return shown.reset_index(names="Sites hearing")


def accuracy(summary: Summary) -> list[tuple[str, str]]:
    """A label and a line for each measure of accuracy."""
    error, shared, protection = summary.error_m, summary.two_or_more_sites, summary.protection_m
    return [
        (
            "Error",
            f"median {amount(error.p50, 'm')}, 95th percentile {amount(error.p95, 'm')}, "
            f"99th {amount(error.p99, 'm')}",
        ),
        (
            "Within 1 m",
            f"{percent(summary.under_1m)}; {percent(summary.availability)} have an estimate",
        ),
        ("Moving", f"median {amount(summary.moving.p50_m, 'm')}"),
        (
            "2 or more sites",
            f"hear {percent(summary.two_or_more_sites_share)} of positions; "
            f"95th percentile there {amount(shared.p95_m, 'm')}",
        ),
        (
            "Coverage",
            f"{percent(summary.coverage_95)} in the 95% ellipse, "
            f"{percent(summary.coverage_50)} in the 50% ellipse",
        ),
        (
            "Protection",
            f"median radius {amount(protection.p50, 'm')}, "
            f"exceeded {percent(protection.exceeded)} of the time",
        ),
    ]


def summary_text(summary: Summary) -> str:
    """The summary for a terminal."""
    facts = [*accuracy(summary), ("Latency", latency(summary)), ("Messages", messages(summary))]
    lines = [
        f"{summary.name}: {extent(summary)}",
        *(f"  {label:<17}{text}".replace(". ", ".\n" + " " * 19) for label, text in facts),
        "",
        *table_text(hearing_table(summary)).splitlines(),
        "",
        *(f"Note: {note}" for note in summary.notes),
    ]
    return terminal_text(lines)


def terminal_text(lines: Iterable[str]) -> str:
    """Join the lines. Names come from users' files, and a terminal obeys control characters."""
    text = "\n".join(lines).rstrip()
    return "".join(each if each.isprintable() or each == "\n" else " " for each in text)
