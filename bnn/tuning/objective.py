"""What a search minimises."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from bnn.tuning.space import Columns, Config


class Objective(Protocol):
    """A training that can be scored on its way. It is pickled once for each worker."""

    @property
    def rungs(self) -> tuple[float, ...]:
        """The rising fidelities, such as epochs, at which a trial is scored."""

    def cost(self, columns: Columns) -> NDArray[np.float64]:
        """A guess at the time of each of many trials, in any unit."""

    def warm_up(self) -> None:
        """Load what a first trial would wait for, before the study's time starts."""

    def __call__(self, config: Config, seed: int) -> Iterator[float | None]:
        """Yield a positive error at each rung, and None wherever the trial may be cut between."""
