"""What a model learns from, and what makes a model."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from bnn.runtime.grid import Grid
from bnn.settings import ModelSettings, TrainingSettings


@dataclass(frozen=True)
class Batch:
    """Snapshots in which one station detected a survey vehicle."""

    adcpm: NDArray[np.float32]  # [snapshot, beam, tap]
    position_m: NDArray[np.float64]  # [snapshot, east north up]
    drive: NDArray[np.int64]  # [snapshot]; hold out whole drives, as neighbours are near copies


@dataclass(frozen=True)
class Survey:
    """One station's training data. It is streamed: all its snapshots would fill gigabytes."""

    grid: Grid
    batches: Callable[[], Iterator[Batch]]  # every call yields the same snapshots
    clock_sigma_m: float = 0.0  # the vehicles' clock error in service; the survey itself has none
    seed: int = 0  # keyed by `training.seed` and the station


class Model(Protocol):
    """What `model.kind` names."""

    def __call__(
        self, survey: Survey, model: ModelSettings, training: TrainingSettings
    ) -> bytes | None:
        """Train a student and return it as ONNX, or None when the survey is too small."""
