"""What a student says of a snapshot, and how the default one's outputs become that."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bnn.runtime import evidence as e

Floats = NDArray[np.float64]

# Of the default student's network.
INPUTS, OUTPUTS = ["lines", "match"], ["weighing", "verdict"]

UNKNOWN_M2 = 1e12  # the variance of an axis about which nothing is said
# Doubt widens a Gaussian by this much at even odds, and in proportion to the odds.
DOUBT_M, WIDEST_M = 8.0, 100.0
# The odds of an unknown street in service, over those in training.
UNKNOWN_ODDS = 0.3


class Estimate(NamedTuple):
    """A Gaussian likelihood over (east, north, up, clock) for each vehicle, in metres.

    Its covariance is `aleatoric + epistemic`. That includes the doubt whether the student has
    recognised the place at all: `trust` is the chance that it has, and `core` the covariance if so.
    A student with nothing to say gives a trust of zero.
    """

    mean: Floats  # [vehicle, axis]
    aleatoric: Floats  # [vehicle, axis, axis]
    epistemic: Floats  # [vehicle, axis, axis]
    core: Floats  # [vehicle, axis, axis]
    trust: Floats  # [vehicle]

    @classmethod
    def empty(cls, size: int) -> Estimate:
        """Estimates that say nothing."""
        aleatoric, epistemic, core = np.zeros((3, size, 4, 4))
        return cls(np.zeros((size, 4)), aleatoric, epistemic, core, np.zeros(size))

    @classmethod
    def of(cls, mean: Floats, aleatoric: Floats, epistemic: Floats) -> Estimate:
        """From Gaussians over position alone, taken at their word unless they are not finite."""
        out = cls.empty(len(mean))
        out.mean[:, :3], out.aleatoric[:, :3, :3], out.epistemic[:, :3, :3] = (
            mean,
            aleatoric,
            epistemic,
        )
        out.aleatoric[:, 3, 3] = UNKNOWN_M2
        np.add(out.aleatoric, out.epistemic, out=out.core)
        out.trust[:] = np.isfinite(out.mean.sum(1) + out.core.sum((1, 2)))
        return out


def conclude(
    weighing: NDArray[np.float32],
    verdict: NDArray[np.float32],
    terms: NDArray[np.float32],
    origin: Floats,
    mean: Floats,
    aleatoric: Floats,
    epistemic: Floats,
    core: Floats,
    trust: Floats,
) -> None:
    """A kernel that fills an empty `Estimate` from the terms, as the network weighs them."""
    axes, covariance, term = (0, 1, 3), np.empty((3, 3)), np.empty(e.TERM_SIZE)
    for n in range(len(origin)):
        _add_up(weighing[n], verdict[n], terms[n], term)
        if origin[n, e.HEIGHT_SIGMA] == 0 or not _invert(term, covariance):
            continue
        for row in range(3):
            mean[n, axes[row]] = origin[n, row]
            for column in range(3):
                mean[n, axes[row]] += covariance[row, column] * term[e.VECTOR + column]
                spread = 0.0
                for inner in range(9):
                    through = covariance[row, inner // 3] * covariance[inner % 3, column]
                    # A little more on the diagonal, or rounding can leave the scatter indefinite.
                    spread += through * term[e.SCATTER + inner] * (1 + 1e-6 * (inner % 4 == 0))
                aleatoric[n, axes[row], axes[column]] = covariance[row, column]
                epistemic[n, axes[row], axes[column]] = spread
                core[n, axes[row], axes[column]] = covariance[row, column] + spread
        mean[n, 2] = origin[n, e.HEIGHT]
        aleatoric[n, 2, 2] = core[n, 2, 2] = origin[n, e.HEIGHT_SIGMA] ** 2
        wrong = math.exp(-min(max(verdict[n, 2], -20.0), 20.0))
        unknown = UNKNOWN_ODDS * math.exp(min(verdict[n, 3], 20.0))
        trust[n] = 1 / (1 + wrong)
        for axis in range(2):
            aleatoric[n, axis, axis] += min(DOUBT_M * max(wrong - unknown, 0.0), WIDEST_M) ** 2
            epistemic[n, axis, axis] += min(DOUBT_M * unknown, WIDEST_M) ** 2


def _add_up(
    weighing: NDArray[np.float32],
    verdict: NDArray[np.float32],
    terms: NDArray[np.float32],
    out: Floats,
) -> None:
    street = math.exp(verdict[1])
    for column in range(e.TERM_SIZE):
        out[column] = street * terms[e.TERMS - 1, column]
    for line in range(e.LINES):
        weight = math.exp(float(weighing[line, 0]) + verdict[0])
        shift, scatter = weight * weighing[line, 1], weight**2 * math.exp(weighing[line, 2])
        for column in range(e.TERM_SIZE):
            out[column] += weight * terms[line, column] + shift * terms[e.LINES + line, column]
            out[column] += scatter * terms[2 * e.LINES + line, column]


def _invert(term: Floats, covariance: Floats) -> bool:
    """Invert the term's information, and say whether it was positive definite."""
    ee, en, ec = term[0], term[1], term[2]
    nn, nc, cc = term[4], term[5], term[8] + 1 / UNKNOWN_M2
    first, second, third = nn * cc - nc * nc, ec * nc - en * cc, en * nc - ec * nn
    determinant = ee * first + en * second + ec * third
    covariance[0, 0], covariance[1, 1] = first / determinant, (ee * cc - ec * ec) / determinant
    covariance[0, 1] = covariance[1, 0] = second / determinant
    covariance[0, 2] = covariance[2, 0] = third / determinant
    covariance[1, 2] = covariance[2, 1] = (en * ec - ee * nc) / determinant
    covariance[2, 2] = (ee * nn - en * en) / determinant
    return bool(ee > 0 and ee * nn > en * en and 0 < determinant < math.inf)
