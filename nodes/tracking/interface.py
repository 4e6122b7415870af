"""What the protocol needs of a station's student and tracker.

Likelihoods and tracks travel as flat rows of float64, which the protocol does not look into.
"""

from collections.abc import Callable
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.float64]

# [vehicle, beam, tap] -> [vehicle, likelihood]. A row of zeros says nothing.
Sense = Callable[[NDArray[np.float32]], Rows]


class Tracking(Protocol):
    """Prediction and update (Algorithm 2, lines 1 and 8) for a batch of vehicles."""

    likelihood_size: int
    track_size: int

    def step(
        self, tracks: Rows, likelihoods: Rows, sites: NDArray[np.int64], time_s: float
    ) -> Rows:
        """Predict each track to `time_s`, fuse its likelihoods, and return the new tracks.

        `tracks` is [vehicle, track]. A row of zeros is no track, on the way in (start afresh) and
        out (nothing usable was heard, or it expired); a real track's first number is never zero.
        `likelihoods` is [vehicle, sender, likelihood] with the senders in station order, and
        `sites` is [sender]. A sender that did not hear a vehicle, or whose message was lost, has a
        row of zeros, which gives the same bits as leaving it out. With no sender, a track coasts.
        """


class Equipment(Protocol):
    """A picklable recipe for one station, opened in the process that runs the station."""

    def open(self) -> tuple[Sense, Tracking]:
        """Load the student and the tracker."""
