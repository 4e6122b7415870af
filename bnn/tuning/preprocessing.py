"""The five scalers and the principal components, fitted on training rows alone."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

Doubles = NDArray[np.float64]
Floats = NDArray[np.float32]

TINY = 1e-30  # below any norm but that of a row of zeros
# Of the largest variance. Whitening would blow the rounding noise of a smaller one up to a signal.
NEGLIGIBLE_VARIANCE = 1e-9


@dataclass(frozen=True)
class Scaler:
    """(row / its norm - offset) * gain. `norm` is 1, 2, or None to leave a row's length alone."""

    norm: int | None
    offset: Doubles  # [column]
    gain: Doubles  # [column]
    mean: Doubles  # [column], of the training rows over their norms

    def __call__(self, features: Doubles) -> Floats:
        with np.errstate(over="ignore"):
            return ((_normalised(features, self.norm) - self.offset) * self.gain).astype(np.float32)

    def centred(self) -> Scaler:
        """The same, but the training rows end with a mean of zero."""
        return replace(self, offset=self.mean)


def fit_scaler(name: str, features: Doubles) -> Scaler:
    """`l1` and `l2` divide each row by its norm; `standard` and `minmax` scale each column.

    A column that is constant in training is silenced: its weights would stay as they were drawn.
    """
    norm = {"l1": 1, "l2": 2}.get(name)
    rows = _normalised(features, norm)
    mean, low = rows.mean(0), rows.min(0)
    span = rows.max(0) - low
    offset, scale = np.zeros_like(mean), np.ones_like(mean)
    if name == "standard":
        offset, scale = mean, rows.std(0)
    elif name == "minmax":
        offset, scale = low, span
    gain = np.divide(1, scale, out=np.zeros_like(scale), where=(span > 0) & (scale > 0))
    return Scaler(norm, offset, gain, mean)


@dataclass(frozen=True)
class Components:
    """Principal axes, the largest variance first."""

    axes: Doubles  # [column, component]
    variances: Doubles  # [component]

    def rotation(self, count: int) -> Floats:
        """[column, count]: onto the first axes."""
        return self.axes[:, :count].astype(np.float32)

    def whitening(self, count: int) -> Floats:
        """[column, count]: onto the first axes, each with a variance of one."""
        real = self.variances > NEGLIGIBLE_VARIANCE * self.variances[0]
        sigma = np.sqrt(np.where(real, self.variances, np.inf))
        return (self.axes / sigma)[:, :count].astype(np.float32)


def fit_components(centred: Floats) -> Components:
    """Of rows [row, column] whose mean is zero."""
    rows = centred.astype(np.float64)
    variances, axes = np.linalg.eigh(rows.T @ rows / len(rows))
    return Components(axes[:, ::-1], variances[::-1])


def _normalised(features: Doubles, norm: int | None) -> Doubles:
    if norm is None:
        return features
    return np.asarray(features / np.linalg.norm(features, norm, 1, keepdims=True).clip(TINY))
