"""The median stopping rule, by Ray Tune's scheduler."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from ray.tune.schedulers import MedianStoppingRule, TrialScheduler

from bnn.tuning.study import Trial

RIVALS = 9


class _Entry(NamedTuple):
    """All that Tune's scheduler reads of a trial."""

    trial_id: int


def below_median(trial: Trial, trials: Sequence[Trial]) -> bool:
    """Whether its best error is worse than the median of the others' running means.

    The scheduler hears the last two rungs of the latest trials alone. Over whole curves and all
    trials, the first epochs and the first guesses hold the median so high that it stops few.
    """
    reached = len(trial.errors)
    rivals = [other for other in trials if other is not trial and len(other.errors) >= reached]
    rivals = rivals[-RIVALS:]
    if not rivals:
        return False
    never: Any = math.inf  # a trial that never yields its worker needs no controller
    scheduler: Any = MedianStoppingRule(
        "rung", "error", "min", 0, min_samples_required=len(rivals), min_time_slice=never
    )
    for other in rivals:
        for rung, error in list(enumerate(other.errors[:reached]))[-2:]:
            scheduler.on_trial_result(None, _Entry(other.number), {"rung": rung, "error": error})
    result = {"rung": reached - 1, "error": trial.error}
    verdict = scheduler.on_trial_result(None, _Entry(trial.number), result)
    return bool(verdict == TrialScheduler.STOP)
