"""The methods that are networks: the scenario's students, the paper's autoencoder, and the TCN."""

import time
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import islice

import numpy as np
import onnx

from bnn.models.autoencoder_settings import TcnSettings
from bnn.runtime.student import Student
from bnn.survey import Survey
from scenarios.radio.air import Air
from sim.build.builder import Builder, Split
from sim.build.training import Trained
from sim.experiments.baselines.fixes import Heard, join_heard
from sim.experiments.baselines.trial import Trial, Variants, splits_of, tune_and_track
from sim.files.cache import fingerprint
from sim.files.progress import note, progress
from sim.replay.calibrate import fit_calibration
from sim.replay.offline import track
from sim.replay.sensed import sense

STAGE_VERSION = 1
TIMED_STATIONS, TIMED_SNAPSHOTS = 12, 16


def students(builder: Builder) -> Trial:
    """Whatever `model.kind` names, under the scenario's tracker."""
    fusion, files = builder.scenario.fusion, builder.students()
    calibration = (
        fit_calibration(sense(builder, "calibration"), fusion) if fusion.calibrate else None
    )
    tracks = track(sense(builder, builder.replayed), fusion, calibration)
    return Trial(tracks, _inference_ms(builder, files), builder.training_s, _label(files))


def autoencoder(builder: Builder) -> Trial:
    """The paper's network, at the size and budget of `model.autoencoder`."""
    scenario = builder.scenario.changed({"model.kind": "autoencoder"})
    return students(Builder(scenario, builder.pool, builder.cache))


def tcn(builder: Builder) -> Trial:
    """The paper's baseline, which listens at one station."""
    trained = _train_tcn(builder)
    files = [each.onnx for each in trained]
    heard = {split: _hear_all(builder, split, files) for split in splits_of(builder)}
    return _tcn_trial(builder, trained, one_station(builder, heard))


def one_station(builder: Builder, heard: Mapping[Split, Heard]) -> Variants:
    """Two readings of "the nearest station" that need no true position."""
    station_site = builder.world.sites.station_site
    return {
        "the nearest station": lambda split: heard[split].nearest(station_site),
        "the strongest station": lambda split: heard[split].strongest(),
    }


def tcn_fused(builder: Builder) -> Trial:
    """The same network at every station that detects, fused as the students are."""
    trained = _train_tcn(builder)
    hear = partial(_hear_all, builder, files=[each.onnx for each in trained])
    return _tcn_trial(builder, trained, {"all stations": lambda split: hear(split).fixes})


def hear(file: bytes, air: Air, station: int) -> list[Heard]:
    """Run one station's file on all that it detects."""
    student, parts = Student(file), []
    for rows, adcpm in air.detections(air.audible()):
        said = student(adcpm)
        covariance = (said.aleatoric + said.epistemic)[:, :3, :3]
        parts.append(Heard.of(station, rows, adcpm, said.mean[:, :3], covariance))
    return parts


def train_tcn(surveys: Sequence[Survey], settings: TcnSettings) -> list[Trained]:
    """The job that trains it."""
    from bnn.models.tcn import train_shared

    began_s = time.process_time()
    files = train_shared(surveys, settings)
    return [Trained(file, (time.process_time() - began_s) / len(files)) for file in files]


def _tcn_trial(builder: Builder, trained: Sequence[Trained], variants: Variants) -> Trial:
    files = [each.onnx for each in trained]
    tracks, chosen = tune_and_track(builder, variants)
    training_s = sum(each.training_s for each in trained)
    return Trial(tracks, _inference_ms(builder, files), training_s, f"{_label(files)}; {chosen}")


def _train_tcn(builder: Builder) -> list[Trained]:
    settings, stations = builder.scenario.model.tcn, range(len(builder.sectors))
    model = fingerprint(STAGE_VERSION, settings, [builder.survey_key(n) for n in stations])
    keys = [fingerprint(model, station) for station in stations]
    if not all(builder.cache.find("tcn", key) for key in keys):
        job = [builder.survey(station) for station in stations], settings
        note(f"Training the TCN: {settings.steps:,} steps (model.tcn.steps)")
        for _, trained in builder.pool.map(train_tcn, [job], gpus=1):
            for key, each in zip(keys, trained, strict=True):
                builder.cache.store("tcn", key, each.arrays())
    return [Trained.of(builder.cache.require("tcn", key)) for key in keys]


def _hear_all(builder: Builder, split: Split, files: Sequence[bytes | None]) -> Heard:
    airs = builder.air(split)
    jobs = [(file, airs[station], station) for station, file in enumerate(files) if file]
    done = dict(progress(builder.pool.map(hear, jobs), f"Running the TCN on {split}", len(jobs)))
    return join_heard([part for index in sorted(done) for part in done[index]])


def _inference_ms(builder: Builder, files: Sequence[bytes | None]) -> float:
    """The median over a sample of the replayed snapshots, one at a time."""
    airs = builder.air(builder.replayed)
    speaking = [(file, air) for file, air in zip(files, airs, strict=True) if file]
    times_ms = []
    for file, air in speaking[:: len(speaking) // TIMED_STATIONS + 1]:
        student = Student(file)
        for _, adcpm in islice(air.detections(air.audible()), 1):
            for snapshot in adcpm[:TIMED_SNAPSHOTS]:
                began_s = time.thread_time()
                student(snapshot[None])
                times_ms.append(1000 * (time.thread_time() - began_s))
    return float(np.median(times_ms)) if times_ms else np.nan


def _label(files: Sequence[bytes | None]) -> str:
    """What the first file says of its size and budget."""
    facts = onnx.load_from_string(next(filter(None, files), b"")).metadata_props
    return next((fact.value for fact in facts if fact.key == "label"), "")
