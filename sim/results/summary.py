"""The figures of one run. The classes have the shape and names of `summary.json`."""

from dataclasses import dataclass

import numpy as np

from sim.files.scenario import Scenario
from sim.results.machine import Hardware, hardware, versions
from sim.results.record import Record
from sim.results.scores import MOVING_MPS, Scores, by_hearing_sites, mean, misses, quantile

PAPER_BUDGET_MS = 5.0


@dataclass(frozen=True)
class Error:
    """Horizontal, over all positions."""

    p50: float
    p95: float
    p99: float
    mean: float


@dataclass(frozen=True)
class Latency:
    """Of the round that served a position."""

    p50: float
    p99: float


@dataclass(frozen=True)
class Protection:
    """The radius that an error should exceed at most 1% of the time."""

    p50: float
    exceeded: float  # share of the estimates


@dataclass(frozen=True)
class Summary:
    """One run. A figure that is infinite, or has no position to go by, is null in JSON."""

    format_version: int
    name: str
    stations: int
    silent_stations: tuple[int, ...]
    vehicles: int
    positions: int
    rounds: int
    error_m: Error
    under_1m: float
    availability: float
    coverage_50: float
    coverage_95: float
    log_likelihood: float
    protection_m: Protection
    moving: Scores
    two_or_more_sites: Scores
    two_or_more_sites_share: float
    by_hearing_sites: dict[str, Scores]
    latency_ms: Latency
    backhaul_delay_ms: float
    latency_with_backhaul_ms: Latency
    messages: int
    bytes: int
    dropped: dict[str, int]
    seed: int
    settings: Scenario
    versions: dict[str, str]
    hardware: Hardware


def summarise(record: Record, scenario: Scenario) -> Summary:
    """Score a replay."""
    tracks = record.tracks
    missed = misses(tracks)
    scores, error_m = missed.scores(), missed.error_m
    estimated = np.isfinite(error_m)
    protection_m = tracks["protection_m"].to_numpy(float)[estimated]
    shared = tracks["sites"].to_numpy() >= 2
    latency_ms = tracks["latency_ms"].dropna()
    latency = Latency(quantile(latency_ms, 0.5), quantile(latency_ms, 0.99))
    # Priors and likelihoods cross the backhaul side by side, once, and nobody outwaits the deadline.
    hop_ms = scenario.backhaul.delay_ms + scenario.backhaul.jitter_ms
    backhaul_ms = min(hop_ms, scenario.fusion.deadline_ms)
    return Summary(
        format_version=1,
        name=scenario.name,
        stations=record.stations,
        silent_stations=record.silent_stations,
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
        seed=scenario.seed,
        settings=scenario,
        versions=versions(),
        hardware=hardware(),
    )
