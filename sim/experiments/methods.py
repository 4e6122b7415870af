"""The methods that `bbk-sim compare` knows, on the same survey, snapshots and motion model."""

from collections.abc import Callable

from sim.build.builder import Builder
from sim.experiments.baselines import geometric, neighbours, networks
from sim.experiments.baselines.trial import Trial

__all__ = ["DEFAULT_METHODS", "METHODS", "Trial"]

METHODS: dict[str, Callable[[Builder], Trial]] = {
    "bbk": networks.students,
    "autoencoder": networks.autoencoder,
    "ekf": geometric.ekf,
    "ekf_range": geometric.ekf_range,
    "tcn": networks.tcn,
    "tcn_fused": networks.tcn_fused,
    "knn": neighbours.knn,
    "gnss": geometric.gnss,
}
DEFAULT_METHODS = ("bbk", "autoencoder", "ekf", "ekf_range", "tcn", "knn", "gnss")
