"""The figures of one run. The classes have the shape and names of `summary.json`."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from pydantic import JsonValue

from scenarios.world import World
from sim.files.scenario import Scenario
from sim.results.machine import Hardware, hardware, versions
from sim.results.record import Record
from sim.results.scores import (
    MOVING_MPS,
    ErrorM,
    Figure,
    Scores,
    by_hearing_sites,
    mean,
    misses,
    quantile,
)

FORMAT_VERSION = 1
PAPER_BUDGET_MS = 5.0


@dataclass(frozen=True)
class Error:
    """Horizontal, over all positions."""

    p50: ErrorM
    p95: ErrorM
    p99: ErrorM
    mean: ErrorM


@dataclass(frozen=True)
class Latency:
    """Of the round that served a position."""

    p50: Figure
    p99: Figure


@dataclass(frozen=True)
class Protection:
    """The radius that an error should exceed at most 1% of the time."""

    p50: Figure
    exceeded: Figure  # share of the estimates


@dataclass(frozen=True)
class Summary:
    """One run. A figure that is infinite, or has no position to go by, is null in JSON."""

    format_version: int
    name: str
    split: str
    backend: str
    stations: int
    silent_stations: tuple[int, ...]
    vehicles: int
    positions: int
    rounds: int
    error_m: Error
    under_1m: Figure
    availability: Figure
    coverage_50: Figure
    coverage_95: Figure
    log_likelihood: Figure
    protection_m: Protection
    moving: Scores
    two_or_more_sites: Scores
    two_or_more_sites_share: Figure
    by_hearing_sites: dict[str, Scores]
    latency_ms: Latency
    backhaul_delay_ms: float
    latency_with_backhaul_ms: Latency
    messages: int
    bytes: int
    dropped: dict[str, int]
    notes: tuple[str, ...]
    seed: int
    settings: dict[str, JsonValue]  # not a Scenario: a later release may have other keys
    versions: dict[str, str]
    hardware: Hardware


def summarise(record: Record, world: World, scenario: Scenario) -> Summary:
    """Score a replay."""
    tracks = record.tracks
    missed = misses(tracks)
    scores, error_m = missed.scores(), missed.error_m
    estimated = np.isfinite(error_m)
    protection_m = tracks["protection_m"].to_numpy(float)[estimated]
    shared = tracks["sites"].to_numpy() >= 2
    latency_ms = tracks["latency_ms"].dropna()
    latency = Latency(quantile(latency_ms, 0.5), quantile(latency_ms, 0.99))
    # Priors and likelihoods cross the backhaul side by side, once, and none outwaits the deadline.
    hop_ms = scenario.backhaul.delay_ms + scenario.backhaul.jitter_ms
    backhaul_ms = min(hop_ms, scenario.fusion.deadline_ms)
    return Summary(
        format_version=FORMAT_VERSION,
        name=scenario.name,
        split=scenario.replay.split,
        backend=scenario.cluster.backend,
        stations=record.stations,
        silent_stations=tuple(map(int, record.silent_stations)),
        vehicles=tracks["vehicle"].nunique(),
        positions=len(tracks),
        rounds=record.rounds,
        error_m=Error(scores.p50_m, scores.p95_m, quantile(error_m, 0.99), mean(error_m)),
        under_1m=scores.under_1m,
        availability=scores.availability,
        coverage_50=scores.coverage_50,
        coverage_95=scores.coverage_95,
        log_likelihood=scores.log_likelihood,
        protection_m=Protection(
            quantile(protection_m, 0.5), mean(error_m[estimated] > protection_m)
        ),
        moving=missed.take(tracks["speed_mps"].to_numpy() >= MOVING_MPS).scores(),
        two_or_more_sites=missed.take(shared).scores(),
        two_or_more_sites_share=mean(shared),
        by_hearing_sites={name: part.scores() for name, part in by_hearing_sites(tracks).items()},
        latency_ms=latency,
        backhaul_delay_ms=backhaul_ms,
        latency_with_backhaul_ms=Latency(latency.p50 + backhaul_ms, latency.p99 + backhaul_ms),
        messages=record.messages,
        bytes=record.bytes,
        dropped=record.dropped,
        notes=tuple(_notes(record, world, scenario)),
        seed=scenario.seed,
        settings=scenario.model_dump(mode="json"),
        versions=versions(),
        hardware=hardware(),
    )


def _notes(record: Record, world: World, scenario: Scenario) -> Iterator[str]:
    """What a reader should know about the world and the stations."""
    yield from world.notes
    if scenario.replay.split == "calibration" and scenario.fusion.calibrate:
        yield "The error bars were fitted on these same vehicles, which flatters their coverage."
    if scenario.replay.batch > 1:
        yield f"A round, and so its latency, serves up to {scenario.replay.batch:,} vehicles."
    if world.held_out_streets:
        yield f"Streets left out of the survey: {', '.join(world.held_out_streets)}."
    if record.silent_stations:
        sites = world.sites
        silent = ", ".join(
            f"{each} ({sites.names[sites.station_site[each]]}, {sites.bearing_deg[each]:.0f}°)"
            for each in record.silent_stations
        )
        yield f"Stations that stayed silent, with too little survey to train on: {silent}."
