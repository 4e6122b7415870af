"""What `bench.json` holds. Every time is in milliseconds unless its name says otherwise."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from sim.results.machine import Hardware


@dataclass(frozen=True)
class Latency:
    """From the driver's signal until the last posterior is back."""

    p50: float
    p99: float

    @classmethod
    def of(cls, latency_ms: ArrayLike) -> Self:
        """The percentiles of some rounds."""
        return cls(*np.percentile(np.asarray(latency_ms), [50, 99]).tolist())


@dataclass(frozen=True)
class Parts:
    """What each kind of work adds to the median round, found by leaving the others out."""

    exchange: float  # the floor
    protocol: float
    inference: float
    fusion: float


@dataclass(frozen=True)
class Design:
    """One topology of ours. Messages and bytes are between stations, in a mean round."""

    latency_ms: Latency
    floor_ms: Latency
    parts_ms: Parts
    messages: float
    bytes: float


@dataclass(frozen=True)
class Rounds:
    """The scenario's own rounds, one vehicle each."""

    rounds: int
    median_detecting: float
    mesh: Design
    serving: Design
    ray_calls_ms: Latency
    same_tracks: bool  # to the bit, from all three


@dataclass(frozen=True)
class Inference:
    """From one ADCPM to its likelihood, as medians."""

    student_ms: float  # in a loop
    paper_network_ms: float  # in the same loop, on the same core
    student_in_round_ms: float  # processor time, in a station that has just woken


@dataclass(frozen=True)
class Detecting:
    """Median rounds of one vehicle that so many stations detect."""

    stations: int
    mesh_ms: float
    serving_ms: float
    ray_calls_ms: float
    floor_ms: float


@dataclass(frozen=True)
class Fleet:
    """One simulated second of so many vehicles at 1 Hz, in batches."""

    vehicles: int
    batch: int
    topology: str
    round_ms: float  # of one batch
    second_ms: float  # of all batches, with the delivery of their snapshots


@dataclass(frozen=True)
class Workers:
    """Positions tracked in a second of real time, in the scenario's topology."""

    workers: int
    positions_per_s: float


@dataclass(frozen=True)
class Size:
    """A network of so many sites, from Ray's start, and the same rounds on it."""

    sites: int
    stations: int
    up_s: float
    memory_gib: float
    latency_ms: Latency
    messages: float
    bytes: float


@dataclass(frozen=True)
class Ratios:
    """Each is of two medians."""

    vs_ray_calls: float  # plain Ray over our faster topology
    mesh_vs_ray_calls: float
    vs_floor: float  # our mesh over its floor
    vs_paper_network: float


@dataclass(frozen=True)
class Figures:
    """One run of the benchmark."""

    format_version: int
    scenario: str
    quick: bool
    transport: str
    hardware: Hardware
    versions: dict[str, str]
    ratios: Ratios
    rounds: Rounds
    inference: Inference
    by_detecting: list[Detecting]
    by_vehicles: list[Fleet]
    by_workers: list[Workers]
    by_sites: list[Size]  # the scenario's own size first
