"""What a replay leaves behind, and what the report needs to show it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import pandas as pd


@dataclass(frozen=True)
class Record:
    """One replay.

    `tracks` has a row for every position, with the columns of `tracks.csv` up to `latency_ms`,
    then `protection_m`, `epistemic_m` (the median epistemic sigma among the stations that heard),
    `speed_mps` and `street`. Without a track, the estimate's columns are NaN, and without a round
    so is `latency_ms`.
    """

    tracks: pd.DataFrame
    stations: int
    rounds: int
    messages: int = 0
    bytes: int = 0
    dropped: dict[str, int] = field(default_factory=dict)  # messages, by reason
    silent_stations: tuple[int, ...] = ()  # too little survey to train on
    likelihoods: pd.DataFrame | None = None
    # Where more survey would help most, best first: x_m, y_m, street, epistemic_m.
    survey_advice: pd.DataFrame | None = None
    # The stations that heard each row of `tracks`.
    rosters: Sequence[Sequence[int]] | None = None
