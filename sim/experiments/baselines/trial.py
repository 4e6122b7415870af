"""How a baseline's fixes become tracks: tuned, calibrated and tracked as the default's are."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from nodes.tracking.settings import FusionSettings
from sim.build.builder import Builder, Split
from sim.experiments.baselines.fixes import Fixes
from sim.replay.calibrate import fit_calibration
from sim.replay.offline import track
from sim.replay.sensed import Sensed
from sim.replay.stage import played_rows, survey_lanes
from sim.results.scores import score


@dataclass(frozen=True)
class Trial:
    """One method on the replayed vehicles."""

    tracks: pd.DataFrame  # a row for every position, with the columns of `tracks.csv`
    inference_ms: float  # of one core, for one station and one snapshot
    training_s: float  # of one core, for all stations
    note: str  # its size, its budget, and what tuning chose


# A variant of a method: its name, and its fixes for any split.
Variants = Mapping[str, Callable[[Split], Fixes]]


def splits_of(builder: Builder) -> list[Split]:
    """The vehicles that a method needs fixes for."""
    return ["calibration"] if builder.replayed == "calibration" else ["calibration", "test"]


def tune_and_track(
    builder: Builder, variants: Variants, rules: Sequence[str] = ()
) -> tuple[pd.DataFrame, str]:
    """Track the replayed vehicles with the variant that does best on the calibration ones.

    The motion model is always the scenario's. Its fusion rule competes with any other `rules`.
    """
    fusion = builder.scenario.fusion
    fusions = [fusion.model_copy(update={"rule": rule}) for rule in {fusion.rule, *rules}]
    held_out = {
        name: as_sensed(builder, "calibration", make("calibration"))
        for name, make in variants.items()
    }

    def median_m(choice: tuple[str, FusionSettings]) -> tuple[float, str]:
        return score(track(held_out[choice[0]], choice[1])).p50_m, choice[1].rule

    choices = list(product(variants, fusions))
    name, fusion = min(choices, key=median_m) if len(choices) > 1 else choices[0]
    calibration = fit_calibration(held_out[name], fusion) if fusion.calibrate else None
    sensed = as_sensed(builder, builder.replayed, variants[name](builder.replayed))
    return track(sensed, fusion, calibration), f"{name}, {fusion.rule} rule"


def as_sensed(builder: Builder, split: Split, fixes: Fixes) -> Sensed:
    """The fixes of the positions that the scenario plays."""
    drives = builder.drives(split)
    played = played_rows(drives, builder) if split == builder.replayed else np.arange(len(drives))
    fixes = fixes.take(np.isin(fixes.position, played))
    return Sensed.from_gaussians(
        drives.take(played),
        builder.world.sites.station_site,
        played.searchsorted(fixes.position),
        fixes.station,
        fixes.mean_m,
        fixes.covariance,
        survey_lanes(builder),
    )
