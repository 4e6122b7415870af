"""The full training of a study's best trial."""

import math
from collections.abc import Callable, Iterable, Iterator
from itertools import takewhile

import numpy as np
from threadpoolctl import threadpool_limits

from bnn.tuning.regression import Network, Regression
from bnn.tuning.study import Trial

PAPER_EPOCHS = 200
BUDGET_SHARE = 0.5

Watch = Callable[[Iterable[Network], int], Iterator[Network]]


def final_epochs(objective: Regression, trial: Trial, budget_s: float) -> float:
    """The paper's 200, or what fits in about half the budget, but never fewer than a trial's."""
    whole = objective.rungs[-1]
    whole_s = objective.cost({name: np.array([value]) for name, value in trial.config.items()})[0]
    return max(whole, math.floor(min(PAPER_EPOCHS, whole * BUDGET_SHARE * budget_s / whole_s)))


def train_winner(
    objective: Regression, trial: Trial, epochs: float, watch: Watch = lambda each, _: iter(each)
) -> Network:
    """The state with the lowest validation error. `watch` sees the states pass, and their number.

    A longer schedule keeps the rate high for longer. Where that does harm, the trial is repeated.
    """
    with threadpool_limits(1):
        states = objective.fit(trial.config, trial.seed, epochs)
        best = min(watch(states, len(objective.stops(epochs))), key=_error)
        if _error(best) > trial.error:
            reached = objective.rungs[trial.errors.index(trial.error)]
            states = objective.fit(trial.config, trial.seed, objective.rungs[-1])
            best = min(
                [best, *takewhile(lambda state: state.epochs <= reached, states)], key=_error
            )
    return best


def _error(network: Network) -> float:
    return network.error if math.isfinite(network.error) else math.inf
