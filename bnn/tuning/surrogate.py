"""A Gaussian process over hyperparameters and fidelity (equations 1 to 5 of the tuning paper)."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import ndtr
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, Matern, WhiteKernel

from bnn.tuning.space import Points, Space
from bnn.tuning.study import Trial

Doubles = NDArray[np.float64]
Rungs = NDArray[np.int64]

# The process costs the cube of its observations, so it sees the best trials and the latest.
BEST_TRIALS, LATEST_TRIALS = 70, 70
LENGTH_SCALE, NOISE = 1.0, 0.03  # the medians of their log-normal priors
PRIOR_SIGMA = 0.8
FIT_STEPS = 12  # of L-BFGS, which starts where the last fit ended
NEAR = 0.15  # errors within about this share of the best are told apart most finely


def expected_improvement(mean: Doubles, sigma: Doubles, incumbent: float) -> Doubles:
    """E[max(incumbent - f, 0)] = sigma * pdf(z) + gain * cdf(z), with z = gain / sigma.

    The paper's equation 5 has a minus between the terms, and maximises.
    """
    gain = incumbent - mean
    z = gain / sigma
    return np.asarray(sigma * np.exp(-z * z / 2) / np.sqrt(2 * np.pi) + gain * ndtr(z))


class Surrogate:
    """Predicts a score that rises with the error, for a point of the space at a rung."""

    def __init__(self, space: Space, rungs: int) -> None:
        self._space, self._top = space, max(1, rungs - 1)
        width = space.features(np.zeros((1, len(space.dimensions)))).shape[1]
        # The second term is the learning curve that all trials share.
        self._kernel = (
            ConstantKernel(1.0, (0.05, 20)) * Matern([LENGTH_SCALE] * (width + 1), (0.05, 5), 2.5)
            + RBF([1e6] * width + [1.0], "fixed")
            + WhiteKernel(NOISE, (1e-3, 1))
        )
        self._prior = self._kernel.theta
        self._process = GaussianProcessRegressor(self._kernel, optimizer=None)
        self._scores: Doubles = np.zeros(0)
        # What has been observed, or is expected.
        self.points: Points = np.zeros((0, len(space.dimensions)))
        self.rungs: Rungs = np.zeros(0, np.int64)

    def observe(self, trials: Sequence[Trial]) -> None:
        """Take each trial's first and last error. One at least must have an error.

        With the last alone, as in the paper, the epochs would explain everything: only good trials
        get many.
        """
        heard = [trial for trial in trials if trial.errors or trial.failed]
        best = sorted(heard, key=lambda trial: trial.error)[:BEST_TRIALS]
        kept = list({trial.number: trial for trial in best + heard[-LATEST_TRIALS:]}.values())
        worst = max(error for trial in kept for error in trial.errors)
        curves = [trial.errors + [worst] * trial.failed for trial in kept]
        seen = [(i, rung) for i, curve in enumerate(curves) for rung in {0, len(curve) - 1}]
        index, self.rungs = np.array(seen).T
        logs = np.log(np.maximum([curves[i][rung] for i, rung in seen], 1e-30))
        scores = np.log(np.minimum(logs - logs.min(), 5) + NEAR)

        self.points = self._space.points([trial.config for trial in kept])[index]
        self._scores = (scores - scores.mean()) / (scores.std() or 1)
        self._condition()

    def learn(self) -> None:
        """Fit the kernel by the marginal likelihood (equation 3), under a weak prior."""
        process = GaussianProcessRegressor(self._kernel, optimizer=self._maximise)
        with warnings.catch_warnings():
            # A length scale at its bound only says that a hyperparameter does not matter.
            warnings.simplefilter("ignore", ConvergenceWarning)
            self._process = process.fit(self._at(self.points, self.rungs), self._scores)
        self._kernel = process.kernel_

    def expect(self, points: Points, rungs: Rungs) -> None:
        """Believe the prediction at trials that still run, so that none is chosen twice."""
        self._scores = np.concatenate([self._scores, self.mean(points, rungs)])
        self.rungs = np.concatenate([self.rungs, rungs])
        self.points = np.vstack([self.points, points])
        self._condition()

    def mean(self, points: Points, rungs: Rungs) -> Doubles:
        return np.asarray(self._process.predict(self._at(points, rungs)))

    def improvement(self, points: Points, rungs: Rungs, incumbent: float) -> Doubles:
        mean, sigma = self._process.predict(self._at(points, rungs), return_std=True)
        variance = sigma**2 - self._kernel.k2.noise_level  # a lucky draw is no improvement
        return expected_improvement(mean, np.sqrt(variance.clip(1e-9)), incumbent)

    def _at(self, points: Points, rungs: Rungs) -> Doubles:
        return np.column_stack([self._space.features(points), rungs / self._top])

    def _condition(self) -> None:
        self._process = GaussianProcessRegressor(self._kernel, optimizer=None)
        self._process.fit(self._at(self.points, self.rungs), self._scores)

    def _maximise(
        self, loss: Callable[[Doubles], tuple[float, Doubles]], theta: Doubles, bounds: Any
    ) -> tuple[Doubles, float]:
        def penalised(theta: Doubles) -> tuple[float, Doubles]:
            value, gradient = loss(theta)
            apart = (theta - self._prior) / PRIOR_SIGMA
            return value + apart @ apart / 2, gradient + apart / PRIOR_SIGMA

        found = minimize(penalised, theta, jac=True, bounds=bounds, options={"maxfun": FIT_STEPS})
        return found.x, found.fun


def importance(space: Space, rungs: int, trials: Sequence[Trial]) -> dict[str, float]:
    """Each hyperparameter's share of the surrogate's variance: Sobol's total indices, scaled."""
    surrogate = Surrogate(space, rungs)
    surrogate.observe(trials)
    surrogate.learn()
    base, other = np.random.default_rng(0).random((2, 512, len(space.dimensions)))
    highest = np.full(len(base), surrogate.rungs.max())
    mean = surrogate.mean(base, highest)
    effects = {}
    for axis, name in enumerate(space.dimensions):
        if name in space.varying:
            mixed = np.where(np.arange(base.shape[1]) == axis, other, base)
            effects[name] = float(np.mean((surrogate.mean(mixed, highest) - mean) ** 2))
    total = sum(effects.values()) or 1
    return {name: effects[name] / total for name in sorted(effects, key=lambda n: -effects[n])}
