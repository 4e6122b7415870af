"""The benchmark's figures as a page and as text."""

from dataclasses import asdict

import pandas as pd
import plotly.graph_objects as go

from sim.experiments.benches.figures import Figures
from sim.results.page import Headline, Section, figure, render_page, table_text

NAMES = {
    "mesh_ms": "Mesh",
    "serving_ms": "Serving station",
    "ray_calls_ms": "Plain Ray calls",
    "floor_ms": "Floor of the mesh",
}
LOG = {"type": "log", "tickformat": "~g", "dtick": "D2"}
PAPER = (
    "The tracking paper calculates 1.6 ms for its network from a GPU's peak rate, and gives 2 ms "
    "for a round and a budget of 5 ms. Each of its stations has its own processor. A round here "
    "includes no backhaul delay, and the roster and the snapshots are delivered before it starts."
)


def text(figures: Figures) -> str:
    """For the terminal."""
    lines = [_setting(figures), "", table_text(_designs(figures)), ""]
    lines += [f"{each.label}: {each.value} ({each.note})" for each in _headlines(figures)]
    fleet = min(figures.by_vehicles, key=lambda each: (-each.vehicles, each.second_ms))
    size, rounds_s = figures.by_sites[0], fleet.round_ms * fleet.vehicles / fleet.batch / 1000
    lines += [
        f"One second of {fleet.vehicles:,} vehicles: {fleet.second_ms / 1000:.2f} s "
        f"({fleet.topology}), of which the rounds take {rounds_s:.2f} s; the rest delivers the "
        "snapshots, which were made beforehand",
        f"{size.stations} actors: up in {size.up_s:.1f} s, {size.memory_gib:.1f} GiB",
    ]
    return "\n".join(lines)


def page(figures: Figures) -> bytes:
    """One HTML file."""
    inference, own = figures.inference, figures.rounds
    agreement = "the same tracks, to the bit" if own.same_tracks else "DIFFERENT tracks"
    sections = [
        Section("", [*_headlines(figures), PAPER]),
        Section(
            "A round",
            [
                f"All designs ran in turn in the same processes, and gave {agreement}. With plain "
                "Ray, the driver calls each detecting actor and fuses. A floor is our own "
                "messages over the same sockets, with no work. Messages are between stations.",
                _designs(figures),
                _parts(figures),
                _detecting(figures),
                "The parts are differences between medians, with each kind of work left out in "
                f"turn. A student's pass takes {inference.student_ms:.3g} ms in a loop, and "
                f"{inference.student_in_round_ms:.3g} ms in a station that has just woken.",
            ],
        ),
        Section(
            "More vehicles and more workers",
            [
                "The snapshots are made beforehand, and no interference between vehicles is "
                "modelled. A worker is a host of the cluster or, on one machine, a core.",
                _vehicles(figures),
                _workers(figures),
                _fleets(figures),
            ],
        ),
        Section(
            "More sites",
            [
                "Larger networks repeat the scenario's stations, and share its vehicles out. "
                "Memory is of the actors and of a Ray started here, with shared pages once.",
                _sites(figures),
            ],
        ),
    ]
    return render_page(f"{figures.scenario}: benchmark", _setting(figures), sections)


def _setting(figures: Figures) -> str:
    return (
        f"{figures.by_sites[0].stations} stations over {figures.transport}; {figures.hardware}. "
        f"{figures.rounds.rounds:,} rounds, in which a median of "
        f"{figures.rounds.median_detecting:g} stations detect the vehicle."
    )


def _headlines(figures: Figures) -> list[Headline]:
    ratios, inference = figures.ratios, figures.inference
    return [
        Headline(
            "Plain Ray / ours",
            f"{ratios.vs_ray_calls:.1f}",
            f"the faster topology; {ratios.mesh_vs_ray_calls:.1f} for the mesh",
        ),
        Headline("Mesh / floor", f"{ratios.vs_floor:.2f}", "the same messages with no work"),
        Headline(
            "Paper's network / student",
            f"{ratios.vs_paper_network:,.0f}",
            f"{inference.paper_network_ms:.3g} ms and {inference.student_ms:.3g} ms",
        ),
    ]


def _designs(figures: Figures) -> pd.DataFrame:
    own = figures.rounds
    rows = [
        ("Mesh", own.mesh.latency_ms, own.mesh.messages, own.mesh.bytes),
        ("Serving station", own.serving.latency_ms, own.serving.messages, own.serving.bytes),
        ("Plain Ray calls", own.ray_calls_ms, None, None),
        ("Floor of the mesh", own.mesh.floor_ms, own.mesh.messages, own.mesh.bytes),
        ("Floor of serving", own.serving.floor_ms, own.serving.messages, own.serving.bytes),
    ]
    return pd.DataFrame(
        [(name, latency.p50, latency.p99, *traffic) for name, latency, *traffic in rows],
        columns=["Design", "Median (ms)", "99th pct. (ms)", "Messages", "Bytes"],
    )


def _parts(figures: Figures) -> go.Figure:
    plot = figure("Where a round's time goes", "Median (ms)", barmode="relative")
    mesh, serving = asdict(figures.rounds.mesh.parts_ms), asdict(figures.rounds.serving.parts_ms)
    for part in mesh:
        plot.add_bar(
            y=["Serving", "Mesh"], x=[serving[part], mesh[part]], name=part.title(), orientation="h"
        )
    return plot.update_layout(legend_traceorder="normal")


def _detecting(figures: Figures) -> go.Figure:
    plot = figure("Latency against detecting stations", "Detecting stations", "Median (ms)")
    table = pd.DataFrame(figures.by_detecting)
    for column, name in NAMES.items():
        plot.add_scatter(x=table["stations"], y=table[column], name=name, mode="lines+markers")
    return plot.update_layout(xaxis=LOG, yaxis=LOG)


def _vehicles(figures: Figures) -> go.Figure:
    plot = figure("Time to track one second", "Vehicles at 1 Hz", "Real time (ms)")
    table = pd.DataFrame(figures.by_vehicles)
    for topology, rows in table.groupby("topology"):
        name = NAMES[f"{topology}_ms"]
        plot.add_scatter(x=rows["vehicles"], y=rows["second_ms"], name=name, mode="lines+markers")
    ends = [1, table["vehicles"].max()]
    plot.add_scatter(x=ends, y=[1000, 1000], name="Real time", mode="lines", line_dash="dot")
    return plot.update_layout(xaxis=LOG | {"dtick": 1}, yaxis=LOG | {"dtick": 1})


def _workers(figures: Figures) -> go.Figure:
    plot = figure(
        "Throughput against workers", "Workers", "Positions a second", xaxis_type="category"
    )
    table = pd.DataFrame(figures.by_workers)
    return plot.add_bar(x=table["workers"], y=table["positions_per_s"])


def _fleets(figures: Figures) -> pd.DataFrame:
    names = ["Vehicles", "Batch", "Topology", "Round (ms)", "One second, with delivery (ms)"]
    return pd.DataFrame(figures.by_vehicles).set_axis(names, axis="columns")


def _sites(figures: Figures) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "Sites": size.sites,
            "Stations": size.stations,
            "Up in (s)": size.up_s,
            "Memory (GiB)": size.memory_gib,
            "Median (ms)": size.latency_ms.p50,
            "99th pct. (ms)": size.latency_ms.p99,
            "Messages": size.messages,
            "Bytes": size.bytes,
        }
        for size in figures.by_sites
    )
