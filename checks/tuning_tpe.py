"""Optuna's TPE with its median pruner, both as they come, on our space, trainer and rungs."""

import optuna
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import TrialState

from bnn.tuning.space import Choice


def distribution(dimension):
    if isinstance(dimension, Choice):
        return CategoricalDistribution(dimension.options)
    kind = IntDistribution if dimension.whole else FloatDistribution
    return kind(dimension.low, dimension.high, log=dimension.log)


class Tpe:
    """A strategy for `bnn.tuning.study.Study`."""

    def __init__(self, space, objective, seed):
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self.distributions = {name: distribution(d) for name, d in space.dimensions.items()}
        self.study = optuna.create_study(
            sampler=optuna.samplers.TPESampler(seed=seed), pruner=optuna.pruners.MedianPruner()
        )
        self.open = {}  # our number -> Optuna's trial

    def propose(self, trials):
        for trial in trials:
            if trial.state != "running" and trial.number in self.open:
                self._tell(trial, self.open.pop(trial.number))
        asked = self.open[len(trials)] = self.study.ask(self.distributions)
        return dict(asked.params)

    def stops(self, trial, trials):
        theirs = self.open[trial.number]
        theirs.report(trial.errors[-1], len(trial.errors) - 1)
        return theirs.should_prune()

    def _tell(self, trial, theirs):
        if trial.state == "complete":
            theirs.report(trial.errors[-1], len(trial.errors) - 1)
            self.study.tell(theirs, trial.error)
        else:  # TPE learns from pruned trials, and would ignore failed ones
            self.study.tell(theirs, state=TrialState.PRUNED)
