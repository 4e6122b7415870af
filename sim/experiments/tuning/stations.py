"""The objective for a scenario: how well some stations' students place the calibration vehicles."""

import importlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np
from numpy.typing import NDArray

from bnn.runtime.estimate import Estimate
from bnn.runtime.student import Student
from bnn.settings import ModelSettings
from bnn.survey import Survey
from bnn.tuning.space import Columns, Config
from scenarios.radio.air import Air
from sim.build.surveying import Surveyor
from sim.build.training import Training
from sim.files.scenario import Scenario

Doubles = NDArray[np.float64]

MAX_SNAPSHOTS = 2000  # to score a station by
FREEDOM = 4  # of the Student-t that stands for a student's Gaussian, so that no one miss decides
# A student that says nothing, or is quite wrong, is taken to say "somewhere in this much ground".
CELL_M2, BLUNDERS = 1e5, 1e-3


@dataclass(frozen=True)
class Hearing:
    """One station's links to the vehicles of a split, and where those really are."""

    air: Air
    position_m: Doubles  # [position, 3]

    def score(self, student: bytes | None) -> Score:
        """Of the snapshots in which the station detects a vehicle."""
        audible = self.air.audible()
        run = None if student is None else Student(student)
        surprise, distance_m = [np.zeros(0)], [np.zeros(0)]
        for rows, adcpm in self.air.detections(audible[:: len(audible) // MAX_SNAPSHOTS + 1]):
            said = Estimate.empty(len(rows)) if run is None else run(adcpm)
            miss_m = (self.position_m[rows] - said.mean[:, :3])[:, :2]
            surprise.append(-np.log(density(said, miss_m)))
            distance_m.append(np.linalg.norm(miss_m[said.trust > 0], axis=1))
        return Score(np.concatenate(surprise), np.concatenate(distance_m))


@dataclass(frozen=True)
class Score:
    """One student on one split."""

    surprise: Doubles  # [snapshot]: minus the logarithm of the true position's density
    distance_m: Doubles  # [snapshot of which the student says something]


def density(said: Estimate, miss_m: Doubles) -> Doubles:
    """Per square metre, at the true positions, which lie `miss_m` [row, 2] from the means."""
    spoken = said.trust > 0
    core, miss = said.core[spoken, :2, :2], miss_m[spoken]
    squared = np.einsum("ri,rij,rj->r", miss, np.linalg.pinv(core), miss)
    area = 2 * np.pi * np.sqrt(np.linalg.det(core).clip(1e-12))
    near = np.zeros(len(miss_m))
    near[spoken] = said.trust[spoken] * (1 + squared / FREEDOM) ** (-FREEDOM / 2 - 1) / area
    return np.asarray(near + (1 - said.trust + BLUNDERS) / CELL_M2)


def radius_m(scores: Sequence[Score]) -> float:
    """The radius of a disc that gives the truth as much density as the students do on average.

    It falls with accuracy and rises with false confidence. The mean distance would ignore the
    teacher, which changes the covariance alone.
    """
    return float(np.sqrt(np.exp(np.concatenate([s.surprise for s in scores]).mean()) / np.pi))


@dataclass(frozen=True)
class Station:
    """What it takes to train one student with any settings, and to score it."""

    survey: Survey
    training: Training
    calibration: Hearing
    own_survey: Hearing

    def student(self, config: Config) -> bytes | None:
        # Without the kind, whose file a worker may not have.
        own = ModelSettings(autoencoder=self.training.model.autoencoder)
        changed = Scenario(model=own, training=self.training.settings).changed(config)
        model = self.training.model.model_copy(update={"autoencoder": changed.model.autoencoder})
        surveyor = replace(cast(Surveyor, self.survey.batches), training=changed.training)
        training = replace(self.training, model=model, settings=changed.training)
        return training.run([replace(self.survey, batches=surveyor)])[0].onnx

    def scores(self, config: Config) -> tuple[Score, Score]:
        """On the survey's vehicles, and on the calibration ones."""
        student = self.student(config)
        return self.own_survey.score(student), self.calibration.score(student)


@dataclass(frozen=True)
class Stations:
    """A trial trains one station after another, and its fidelity is their number.

    Stations differ far more than settings do. A trial's error is therefore the radius under the
    scenario's own settings, times the ratio of its radius to theirs on the stations so far.
    """

    stations: Sequence[Station]
    own: Sequence[Score]  # on the calibration vehicles

    @property
    def rungs(self) -> tuple[float, ...]:
        count = len(self.stations)
        return tuple(sorted({min(2**k, count) for k in range(count.bit_length() + 1)}))

    def cost(self, columns: Columns) -> Doubles:
        """Trials cost about alike, and a cheap one is no better for it."""
        return np.ones(len(next(iter(columns.values()))))

    def warm_up(self) -> None:
        importlib.import_module("torch")

    def __call__(self, config: Config, seed: int) -> Iterator[float | None]:
        """Every trial keeps the scenario's seed, so that luck differs less between them."""
        scores = []
        for count, station in enumerate(self.stations, 1):
            scores.append(station.calibration.score(station.student(config)))
            ratio = radius_m(scores) / radius_m(self.own[:count])
            yield radius_m(self.own) * ratio if count in self.rungs else None
