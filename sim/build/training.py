"""The student stage: what `model.kind` names, as a job for a worker or as a user's own files."""

import pkgutil
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import numpy as np

from bnn.settings import ModelSettings, TrainingSettings
from bnn.survey import Model, Survey
from scenarios.errors import InputError
from sim.files.cache import Arrays, fingerprint
from sim.files.references import MODELS, load_plug_in, plug_in_source

STAGE_VERSION = 2


@dataclass(frozen=True)
class Trained:
    """One station's student, or None where it stays silent."""

    onnx: bytes | None
    training_s: float = 0.0

    def arrays(self) -> Arrays:
        """For the cache."""
        onnx = np.frombuffer(self.onnx or b"", np.uint8)
        return {"onnx": onnx, "training_s": np.array(self.training_s)}

    @classmethod
    def of(cls, arrays: Arrays) -> Trained:
        """What `arrays` stored."""
        return cls(arrays["onnx"].tobytes() or None, float(arrays["training_s"]))


@dataclass(frozen=True)
class Training:
    """A model and its settings, whole, so that a worker needs none of the user's files."""

    model: ModelSettings
    settings: TrainingSettings
    plug_in: tuple[str, str] | None  # source and name

    @classmethod
    def of(cls, model: ModelSettings, settings: TrainingSettings) -> Training:
        """Read the plug-in, if `model.kind` names one."""
        return cls(model, settings, None if model.kind in MODELS else plug_in_source(model.kind))

    @property
    def shared(self) -> bool:
        """Whether one job trains all stations."""
        return self.model.kind == "autoencoder" and self.model.autoencoder.shared

    def key(self, survey_key: str) -> str:
        """What a student of that survey is cached under."""
        own = None if self.model.kind == "bbk" else self.model.autoencoder
        kind = (self.plug_in, self.model.tcn) if self.plug_in else self.model.kind
        return fingerprint(STAGE_VERSION, kind, own, self.settings, survey_key)

    def run(self, surveys: Sequence[Survey]) -> list[Trained]:
        """Train a student for each survey."""
        if self.shared:
            from bnn.models.autoencoder import train_shared

            began = time.process_time()
            students = train_shared(surveys, self.model, self.settings)
        else:
            train, began = self._trainer(), time.process_time()
            students = [train(survey, self.model, self.settings) for survey in surveys]
        each_s = (time.process_time() - began) / len(surveys)
        return [Trained(student, each_s) for student in students]

    def _trainer(self) -> Model:
        if self.plug_in is not None:
            return cast(Model, load_plug_in(*self.plug_in))
        return cast(Model, pkgutil.resolve_name(MODELS[self.model.kind]))


def own_students(path: Path, stations: int) -> list[Trained]:
    """One file for every station, or a folder of `0.onnx`, `1.onnx`...; one without is silent."""
    if path.is_file():
        return [Trained(path.read_bytes())] * stations
    files = [file for file in path.iterdir() if file.suffix.lower() == ".onnx"]
    numbered = {int(file.stem): file for file in files if file.stem.isdecimal()}
    if not files or len(numbered) < len(files) or max(numbered) >= stations:
        raise InputError(
            f"model.kind: {path} must hold one ONNX file for each station that speaks, named "
            f"0.onnx to {stations - 1}.onnx, and no other."
        )
    return [Trained(numbered[n].read_bytes() if n in numbered else None) for n in range(stations)]
