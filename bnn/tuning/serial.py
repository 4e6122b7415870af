"""A study's trials one after another, in this process."""

from threadpoolctl import threadpool_limits

from bnn.tuning.objective import Objective
from bnn.tuning.study import Study, steps


def search(study: Study, objective: Objective) -> None:
    """Run trials until the study has had enough."""
    with threadpool_limits(1):  # the matrices are too small to share out
        objective.warm_up()
        while study.open:
            trial = study.ask()
            for step in steps(objective, trial.config, trial.seed):
                study.tell(trial, step)
                if trial.state != "running":
                    break
