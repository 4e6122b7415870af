"""A student from a measured survey: ADCPMs and positions, with no simulation."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bnn.runtime.estimate import Estimate
from bnn.runtime.grid import Grid
from bnn.runtime.student import Student, StudentError
from bnn.survey import Batch, Survey
from scenarios.errors import InputError
from sim.build.training import Training
from sim.files.cache import write_atomically
from sim.files.scenario import Scenario

BATCH = 64
STRETCHES = 30  # without drives, the survey is cut into this many, in its order
FARTHEST_M = 1e8


@dataclass(frozen=True)
class MeasuredStudent:
    """Takes ADCPMs in any linear unit of power, and gives an `Estimate`."""

    onnx: bytes

    def __call__(self, adcpm: ArrayLike) -> Estimate:
        grid = self._student.grid
        return self._student(_over_noise(_as_snapshots(adcpm, grid.rows, grid.columns)))

    def save(self, path: Path | str) -> None:
        """Write the ONNX file, which `load_student` and `model.kind` take."""
        write_atomically(Path(path).expanduser(), self.onnx)

    @cached_property
    def _student(self) -> Student:
        return Student(self.onnx)


def load_student(path: Path | str) -> MeasuredStudent:
    """A student that was saved."""
    student = MeasuredStudent(Path(path).expanduser().read_bytes())
    try:
        Student(student.onnx)
    except StudentError as error:
        raise InputError(f"{path} is no student: {error}") from error
    return student


def train_student(
    adcpm: ArrayLike,
    positions_m: ArrayLike,
    *,
    rows: int,
    columns: int,
    bandwidth_mhz: float,
    drives: ArrayLike | None = None,
    settings: Scenario | None = None,
) -> MeasuredStudent:
    """Train one station's student.

    `adcpm` is [snapshot, beam, tap] in any linear unit of power, with beam = column * rows + row
    and the first tap at a delay of zero; a memory map is read piece by piece. `positions_m` is
    [snapshot, east north] or [snapshot, east north up]. `drives` names each snapshot's drive, so
    that whole drives are held out; without it, snapshots must be in the order of their taking.
    Of `settings`, the `model` and `training` sections count.
    """
    settings = settings or Scenario()
    snapshots, places_m = _as_snapshots(adcpm, rows, columns), _as_places(positions_m)
    order = np.arange(len(places_m))
    drive = np.asarray(order * STRETCHES // max(len(order), 1) if drives is None else drives)
    if not len(snapshots) == len(places_m) == drive.size:
        raise InputError(
            f"There are {len(snapshots)} snapshots, {len(places_m)} positions and {drive.size} "
            "drive names: give one of each for every snapshot."
        )
    if not 0 < bandwidth_mhz <= 10_000:
        raise InputError(f"bandwidth_mhz is {bandwidth_mhz}: give megahertz, up to 10,000.")
    number = np.unique(drive.ravel(), return_inverse=True)[1]

    def batches() -> Iterator[Batch]:
        for first in range(0, len(snapshots), BATCH):
            part = slice(first, first + BATCH)
            yield Batch(_over_noise(snapshots[part], first), places_m[part], number[part])

    grid = Grid(rows, columns, snapshots.shape[2], bandwidth_mhz * 1e6)
    survey = Survey(grid, batches, seed=settings.training.seed)
    (trained,) = Training.of(settings.model, settings.training).run([survey])
    if trained.onnx is None:
        raise InputError(
            "The survey is too small to learn from: it needs some hundreds of snapshots with a "
            "peak above the noise, and several passes along each street."
        )
    return MeasuredStudent(trained.onnx)


def _as_snapshots(adcpm: ArrayLike, rows: int, columns: int) -> NDArray[np.floating]:
    snapshots = np.asarray(adcpm)
    if snapshots.ndim != 3 or snapshots.shape[1] != rows * columns or min(rows, columns) < 2:
        raise InputError(
            f"adcpm has the shape {snapshots.shape}, not [snapshot, {rows} x {columns} beams, tap] "
            "with at least 2 x 2 beams."
        )
    if snapshots.dtype.kind not in "fiu":
        raise InputError(f"adcpm holds {snapshots.dtype}: give the power, abs(channel) ** 2.")
    return snapshots


def _as_places(positions_m: ArrayLike) -> NDArray[np.float64]:
    places_m = np.asarray(positions_m, np.float64)
    if places_m.ndim != 2 or places_m.shape[1] not in (2, 3):
        raise InputError(f"positions_m has the shape {places_m.shape}, not [snapshot, 2 or 3].")
    if len(bad := np.flatnonzero(~(np.abs(places_m) < FARTHEST_M).all(axis=1))):
        raise InputError(f"positions_m: row {bad[0]} is {places_m[bad[0]]}, which is no position.")
    if len(places_m) and np.ptp(places_m[:, :2], axis=0).max() < 1:
        raise InputError("positions_m span less than a metre. Give metres, not degrees.")
    return np.pad(places_m, [(0, 0), (0, 3 - places_m.shape[1])])


def _over_noise(power: NDArray[np.floating], first: int = 0) -> NDArray[np.float32]:
    """Most bins hold noise alone, whose median is ln 2 of its mean."""
    if len(bad := np.flatnonzero(~(np.isfinite(power) & (power >= 0)).all(axis=(1, 2)))):
        raise InputError(
            f"adcpm: snapshot {first + bad[0]} has a negative or missing value. Give linear power, "
            "not decibels."
        )
    noise = np.median(power, axis=(1, 2), keepdims=True) / np.log(2)
    # Where a receiver has zeroed its noise, the floor is put 60 dB under the top.
    noise = np.where(noise > 0, noise, 1e-6 * power.max(axis=(1, 2), keepdims=True))
    return np.asarray(power / np.where(noise > 0, noise, 1), np.float32)
