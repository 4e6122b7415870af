"""Paired intervals for several methods' figures, from resampling whole vehicles.

A vehicle's errors follow one another closely, so resampling positions would make the intervals far
too narrow. Each resample serves all methods, so what is hard for all of them cancels in a
difference.
"""

from collections.abc import Iterator, Mapping
from operator import attrgetter

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sim.results.scores import Floats, misses

FIGURES = ("p50_m", "p95_m", "under_1m", "coverage_95", "log_likelihood")
RESAMPLES = 1000
LEVEL = 0.95


def paired_intervals(tracks: Mapping[str, pd.DataFrame], seed: int) -> pd.DataFrame:
    """A row for each method and figure: its value, and how it differs from the first method's.

    The tables hold the same positions in the same order. The columns are `method`, `figure`,
    `versus`, and `value`, `difference` and (for errors) `ratio`, each with `_low` and `_high`.
    """
    first = next(iter(tracks))
    missed = [misses(table) for table in tracks.values()]
    draws = _resamples(tracks[first]["vehicle"], seed)
    pick = attrgetter(*FIGURES)
    # [draw, method, figure]; the first draw is the data as they are.
    values = np.array([[pick(each.take(rows).scores()) for each in missed] for rows in draws])
    lengths = np.array([name.endswith("_m") for name in FIGURES])
    with np.errstate(invalid="ignore", divide="ignore"):
        measures = {
            "value": values,
            "difference": values - values[:, :1],
            "ratio": np.where(lengths, values / values[:, :1], np.nan),
        }
    rows = pd.MultiIndex.from_product([list(tracks), FIGURES], names=["method", "figure"])
    table = rows.to_frame(index=False).assign(versus=first)
    for name, drawn in measures.items():
        table[name] = drawn[0].ravel()
        table[f"{name}_low"], table[f"{name}_high"] = _ends(drawn[1:].reshape(-1, len(rows)))
    return table


def _resamples(vehicle: pd.Series, seed: int) -> Iterator[NDArray[np.int64]]:
    """All rows, then those of vehicles drawn with replacement. One vehicle has no resamples."""
    yield np.arange(len(vehicle))
    drives = list(vehicle.groupby(vehicle.to_numpy()).indices.values())
    random = np.random.default_rng(seed)
    for _ in range(RESAMPLES if len(drives) > 1 else 0):
        yield np.concatenate([drives[n] for n in random.integers(len(drives), size=len(drives))])


def _ends(drawn: Floats) -> Floats:
    """[low high, column] of [draw, column]. An unknown draw, as inf - inf is, widens both."""
    if not len(drawn):
        return np.full((2, drawn.shape[1]), np.nan)
    unknown, tail = np.isnan(drawn), (1 - LEVEL) / 2
    low = np.quantile(np.where(unknown, -np.inf, drawn), tail, axis=0, method="lower")
    high = np.quantile(np.where(unknown, np.inf, drawn), 1 - tail, axis=0, method="higher")
    return np.where(unknown.all(axis=0), np.nan, np.stack([low, high]))
