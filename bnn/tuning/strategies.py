"""How the next trial is chosen: by Bayesian optimisation, or at random."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.stats import qmc

from bnn.tuning.objective import Objective
from bnn.tuning.space import Choice, Config, Points, Space
from bnn.tuning.stopping import below_median
from bnn.tuning.study import Strategy, Trial
from bnn.tuning.surrogate import Doubles, Rungs, Surrogate

START_TRIALS = 4 / 3  # for each hyperparameter that varies
RELEARN_GROWTH = 1.2  # the kernel is fitted anew when the trials have grown by this factor
COOLING_TRIALS = 40  # after so many, a trial's cost counts by its square root
MAX_SHARE = 1 / 8  # of all the work so far, for one trial
GRACE = 1 / 8  # of a whole trial, and of what one may cost
PARENTS, CANDIDATES = 5, 200
PROBE_DISTANCE = 0.2
STRIDES = (0.3, 0.2, 0.1)


class RandomSearch:
    """The paper's benchmark: independent draws, each trained to the end."""

    def __init__(self, space: Space, objective: Objective, seed: int) -> None:
        self._space, self._seed = space, seed

    def propose(self, trials: Sequence[Trial]) -> Config:
        random = np.random.default_rng([self._seed, len(trials)])
        return self._space.config(random.random(len(self._space.dimensions)))

    def stops(self, trial: Trial, trials: Sequence[Trial]) -> bool:
        return False


class BayesianOptimisation:
    """A Latin hypercube, then the highest expected improvement for its cost; median stopping."""

    def __init__(self, space: Space, objective: Objective, seed: int) -> None:
        self._space, self._objective, self._seed = space, objective, seed
        self._surrogate = Surrogate(space, len(objective.rungs))
        self._learned_at = 0
        self._shares = np.array(objective.rungs) / objective.rungs[-1]
        size = round(START_TRIALS * len(space.varying)) + 1
        self._start = qmc.LatinHypercube(len(space.dimensions), rng=seed).random(size)

    def propose(self, trials: Sequence[Trial]) -> Config:
        random = np.random.default_rng([self._seed, len(trials)])
        if len(trials) < len(self._start):
            return self._space.config(self._start[len(trials)])
        if not any(trial.errors for trial in trials):
            return self._space.config(random.random(len(self._space.dimensions)))
        surrogate = self._surrogate
        surrogate.observe(trials)
        if len(trials) >= RELEARN_GROWTH * self._learned_at:
            surrogate.learn()
            self._learned_at = len(trials)
        running = [trial.config for trial in trials if trial.state == "running"]
        if running:
            points = self._space.points(running)
            surrogate.expect(points, self._reach(points, self._allowance(trials))[0])
        return self._space.config(self._climb(trials, random))

    def stops(self, trial: Trial, trials: Sequence[Trial]) -> bool:
        allowance, rung = self._allowance(trials), len(trial.errors) - 1
        (last,), (cost,) = self._reach(self._space.points([trial.config]), allowance)
        if rung >= last:
            return True
        # Dropout costs at first and pays later, so a study that can afford to wait does.
        share = self._shares[rung]
        waits = share < GRACE and cost * share / self._shares[last] < GRACE * allowance
        return not waits and below_median(trial, trials)

    def _allowance(self, trials: Sequence[Trial]) -> float:
        """What a trial may cost. A study learns from short trials first, and affords more later."""
        costs = self._objective.cost(self._space.table([trial.config for trial in trials]))
        done = np.append(0, self._shares)[[len(trial.errors) for trial in trials]]
        return MAX_SHARE * float(costs @ done)

    def _reach(self, points: Points, allowance: float) -> tuple[Rungs, Doubles]:
        """The highest rung that each point can afford, and what it costs to get there."""
        whole = self._objective.cost(self._space.columns(points))
        rungs = (whole[:, None] * self._shares[1:] <= allowance).sum(1)
        return rungs, whole * self._shares[rungs]

    def _probed(self, number: int) -> str | None:
        """Every second trial must move one hyperparameter, each in turn, well away from the best.

        Trials gather round the best one, and the process grows too sure of what none has tried.
        """
        names = self._space.varying
        return names[number // 2 % len(names)] if number % 2 and names else None

    def _climb(self, trials: Sequence[Trial], random: np.random.Generator) -> Points:
        """Maximise improvement / cost ** thrift, from the best trials and from random points."""
        surrogate = self._surrogate
        allowance, probed = self._allowance(trials), self._probed(len(trials))
        thrift = COOLING_TRIALS / (COOLING_TRIALS + len(trials))
        means = surrogate.mean(surrogate.points, surrogate.rungs)
        parents = surrogate.points[np.argsort(means)[:PARENTS]]
        best = parents[0]
        kept = random.random((CANDIDATES // 4, len(best)))
        for stride in STRIDES:
            points = np.vstack([kept, self._mutate(parents, stride, random)])
            if probed is not None:
                points = self._away(points, best, probed, random)
            rungs, costs = self._reach(points, allowance)
            worth = surrogate.improvement(points, rungs, means.min()) / costs**thrift
            kept = parents = points[np.argsort(-worth)[:PARENTS]]
        return np.asarray(kept[0])

    def _away(self, points: Points, best: Points, name: str, random: np.random.Generator) -> Points:
        """The points, with `name` drawn anew in those that have it near the best trial's."""
        axis, dimension = list(self._space.dimensions).index(name), self._space.dimensions[name]

        def far(unit: Points) -> NDArray[np.bool_]:
            apart = np.abs(dimension.unit(dimension.values(unit)) - best[axis])
            return np.asarray(apart > (1e-9 if isinstance(dimension, Choice) else PROBE_DISTANCE))

        grid = np.linspace(0, 1, 21)
        moved = points.copy()
        drawn = random.choice(grid[far(grid)], len(points))
        moved[:, axis] = np.where(far(points[:, axis]), points[:, axis], drawn)
        return moved

    def _mutate(self, parents: Points, stride: float, random: np.random.Generator) -> Points:
        """Children that differ from a parent in about three hyperparameters."""
        children = parents[random.integers(len(parents), size=CANDIDATES)]
        unordered = [isinstance(each, Choice) for each in self._space.dimensions.values()]
        moved = np.where(
            unordered,
            random.random(children.shape),
            random.normal(children, stride).clip(0, 1),
        )
        chosen = random.random(children.shape) * len(self._space.varying) < 3
        return np.where(chosen, moved, children)


STRATEGIES: dict[str, Callable[[Space, Objective, int], Strategy]] = {
    "bo": BayesianOptimisation,
    "random": RandomSearch,
}
