"""What a station is given. Every actor imports this module, so it imports little."""

import contextlib
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bnn.runtime.estimate import Estimate
from bnn.runtime.native import bound, compiled
from bnn.runtime.student import Student
from nodes.tracking.interface import Rows, Sense, Tracking
from nodes.tracking.likelihood import as_likelihoods
from nodes.tracking.rows import LIKELIHOOD_SIZE
from nodes.tracking.tracker import PlugInTracker, Tracker
from sim.files.references import load_plug_in


@dataclass(frozen=True)
class Fusing:
    """How to make a tracker."""

    options: tuple[float, ...]
    lanes: NDArray[np.float64]
    plug_in: tuple[str, str] | None = None  # a rule's source and name

    def open(self) -> Tracker:
        """The tracker, with its kernel loaded."""
        if self.plug_in is None:
            tracker = Tracker(self.options, self.lanes, compiled)
        else:
            tracker = PlugInTracker(self.options, self.lanes, compiled, load_plug_in(*self.plug_in))
        nothing = np.zeros((1, tracker.track_size)), np.zeros((1, 0, LIKELIHOOD_SIZE))
        tracker.step(*nothing, np.zeros(0, np.int64), 0.0)
        return tracker


@dataclass(frozen=True)
class StationEquipment:
    """One station's student and tracker, as `nodes.tracking.interface.Equipment`."""

    student: bytes | None  # None stays up and silent
    fusing: Fusing
    site_clock_m: float = 0.0  # sigma of its site's clock offset
    wrong_by_m: tuple[float, float] = (0.0, 0.0)  # a fault: what it adds to every position

    def open(self) -> tuple[Sense, Tracking]:
        """Load both, and their kernels, so that no round waits for that."""
        student = None if self.student is None else Student(self.student)
        known = self.known()

        def sense(adcpm: NDArray[np.float32]) -> Rows:
            return likelihood_rows(estimates(student, adcpm), known)

        likelihood_rows(Estimate.empty(1), known)
        if student is None or student.atlas is None:
            return sense, self.fusing.open()
        (run, estimate), row = student.in_place(), np.empty((1, LIKELIHOOD_SIZE))
        fill_row = bound(as_likelihoods, *estimate, known, row)

        def sense_quickly(adcpm: NDArray[np.float32]) -> Rows:
            if len(adcpm) != 1:
                return sense(adcpm)
            run(adcpm)
            fill_row()
            return row.copy()

        return sense_quickly, self.fusing.open()

    def known(self) -> NDArray[np.float64]:
        """What the station adds to its student's word; see `as_likelihoods`."""
        return np.array([*self.wrong_by_m, self.site_clock_m**2])


def estimates(student: Student | None, adcpm: NDArray[np.float32]) -> Estimate:
    """A station without a student detects a vehicle, and has nothing to say of it."""
    return Estimate.empty(len(adcpm)) if student is None else student(adcpm)


def likelihood_rows(estimate: Estimate, known: NDArray[np.float64]) -> Rows:
    """The rows that a station sends."""
    rows = np.empty((len(estimate.trust), LIKELIHOOD_SIZE))
    compiled(as_likelihoods)(*estimate, known, rows)
    return rows


@contextlib.contextmanager
def compiling(equipment: Sequence[StationEquipment]) -> Iterator[None]:
    """Load the stations' kernels during the block, and wait for them at its end.

    A machine's first run compiles them, each in a child process, so they are best side by side.
    """
    student = next((each.student for each in equipment if each.student), None)
    with ThreadPoolExecutor() as threads:
        loads: list[Future[Any]] = [
            threads.submit(lambda: student and Student(student)),
            threads.submit(equipment[0].fusing.open),
            threads.submit(likelihood_rows, Estimate.empty(1), equipment[0].known()),
        ]
        yield
    for load in loads:
        load.result()
