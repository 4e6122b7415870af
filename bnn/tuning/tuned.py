"""A tuned model's file, opened for use. It needs no torch."""

import json
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtri

from bnn.runtime.session import open_session

Doubles = NDArray[np.float64]

NEWEST_FORMAT = 1
INPUT = "features"
OUTPUTS = ("mean", "aleatoric", "epistemic")
CHUNK_ROWS = 4096


@dataclass(frozen=True)
class Estimates:
    """A model's answers. Only a BBK student has the two covariances."""

    mean: Doubles  # [row, target]
    aleatoric: Doubles | None = None  # [row, target, target]
    epistemic: Doubles | None = None

    def coverage_95(self, targets: Doubles) -> float | None:
        """The share of the true values that lie inside their 95% region."""
        if self.aleatoric is None or self.epistemic is None:
            return None
        miss = (targets - self.mean)[..., None]
        distances = miss.mT @ np.linalg.solve(self.aleatoric + self.epistemic, miss)
        return float(np.mean(distances <= chdtri(targets.shape[1], 0.05)))


class TunedModel:
    """Maps [row, feature] to `Estimates`. Bytes that are no such model raise `ValueError`."""

    def __init__(self, data: bytes) -> None:
        try:
            self._session = open_session(data)
            stored = self._session.get_modelmeta().custom_metadata_map
            version = int(stored["format_version"])
            self.features = tuple(map(str, json.loads(stored["features"])))
            self.targets = tuple(map(str, json.loads(stored["targets"])))
        except Exception as error:  # onnxruntime's errors share no narrower class
            raise ValueError("not a model.onnx that `bbk-sim tune` wrote, or damaged") from error
        if version > NEWEST_FORMAT:
            raise ValueError("written by a newer bbk-sim, which is needed to open it")

    def __call__(self, features: Doubles) -> Estimates:
        parts = [
            self._session.run(None, {INPUT: features[start : start + CHUNK_ROWS]})
            for start in range(0, len(features), CHUNK_ROWS)
        ]
        return Estimates(*map(np.concatenate, zip(*parts, strict=True)))
