"""Gaussians as a user's fusion rule meets them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Gaussian:
    """Over (east, north, up, the vehicle's clock), in metres and in information form.

    A likelihood may say next to nothing about some directions; a prior says something of all.
    """

    information: Floats  # [axis, axis], the inverse of the covariance
    vector: Floats  # [axis], information @ mean
    site: int | None = None  # a likelihood's sender

    @classmethod
    def of(cls, mean: Floats, covariance: Floats) -> Gaussian:
        """From the moments."""
        information = np.asarray(np.linalg.inv(covariance), np.float64)
        return cls(information, information @ mean)

    @property
    def mean(self) -> Floats:
        return self.covariance @ self.vector

    @property
    def covariance(self) -> Floats:
        return np.asarray(np.linalg.inv(self.information), np.float64)


class Rule(Protocol):
    """What `fusion.rule = "module:object"` names."""

    def __call__(self, prior: Gaussian, likelihoods: Sequence[Gaussian]) -> Gaussian:
        """The posterior. There is at least one likelihood, and they come in station order."""
