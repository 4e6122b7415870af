"""Several networks whose answers are averaged: what a long budget buys once one stops improving.

Networks that differ only in their seed make nearly the same errors. Those that see their inputs
scaled or projected differently do not.
"""

from collections.abc import Sequence

import numpy as np

from bnn.tuning.preprocessing import Doubles
from bnn.tuning.regression import mean_distance
from bnn.tuning.study import Trial

BUDGET_EACH_S, MOST_MEMBERS = 300, 6


def default_members(budget_s: float) -> int:
    """One network for each five minutes of the search."""
    return min(max(1, int(budget_s // BUDGET_EACH_S)), MOST_MEMBERS)


def candidates(trials: Sequence[Trial], count: int) -> list[Trial]:
    """The best trial of each preprocessing, for up to `count` of them. The winner comes first."""
    best: dict[object, Trial] = {}
    for trial in sorted((each for each in trials if each.errors), key=lambda each: each.error):
        best.setdefault((trial.config["scaler"], trial.config["projection"]), trial)
    return list(best.values())[:count]


def elect(answers: Sequence[Doubles], targets: Doubles) -> list[int]:
    """The first of `answers` [row, target], and each later one that lowers the mean's error."""

    def error(members: list[int]) -> float:
        return mean_distance(np.mean([answers[each] for each in members], axis=0), targets)

    members = [0]
    for candidate in range(1, len(answers)):
        if error([*members, candidate]) < error(members):
            members.append(candidate)
    return members
