"""A study's trials in parallel and asynchronously, on Ray Tune. Ray must be running."""

import contextlib
import logging
import os
import tempfile
from collections.abc import Iterator
from typing import Any
from unittest.mock import patch

import ray
from ray import tune
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher

from bnn.tuning.objective import Objective
from bnn.tuning.study import Step, Study, Trial, steps

# Beyond this, trials are chosen in ignorance of too many others, and faster than the driver can.
MAX_DEFAULT_WORKERS = 16

_SETTINGS = {
    # The study keeps its own record, and Tune's would cost more than a short trial.
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "RAY_AIR_NEW_OUTPUT": "0",
}


class _Worker(tune.Trainable):
    """Takes one trial after another, and keeps what the objective has prepared."""

    def setup(self, config: dict[str, Any], objective: Any = None) -> None:
        self._objective: Objective = objective
        self._objective.warm_up()
        self.reset_config(config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self._steps = steps(self._objective, new_config["config"], new_config["seed"])
        return True

    def step(self) -> dict[str, Step]:
        return {"step": next(self._steps)}


class _Searcher(Searcher):
    def __init__(self, study: Study, running: dict[str, Trial]) -> None:
        super().__init__()
        self._study, self._running = study, running

    def suggest(self, trial_id: str) -> Any:
        if not self._study.open:
            return Searcher.FINISHED
        trial = self._running[trial_id] = self._study.ask()
        return {"config": trial.config, "seed": trial.seed}

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        trial = self._running.pop(trial_id)
        if error:
            self._study.tell(trial, Step(None, 0.0, "Its process died."))

    def __getstate__(self) -> dict[str, Any]:
        return {}  # Tune stores its searcher, but a study resumes from its own record


class _Scheduler(FIFOScheduler):
    def __init__(self, study: Study, running: dict[str, Trial]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._study, self._running = study, running

    def on_trial_result(self, tune_controller: Any, trial: Any, result: dict[str, Any]) -> str:
        ours = self._running[trial.trial_id]
        self._study.tell(ours, result["step"])
        return self.CONTINUE if ours.state == "running" else self.STOP


def search(study: Study, objective: Objective, workers: int | None = None) -> None:
    """Run trials, one to a core unless `workers` says how many, until the study has had enough."""
    if not study.open:
        return
    cores = max(1, int(ray.cluster_resources().get("CPU", 1)))
    running: dict[str, Trial] = {}
    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, _SETTINGS), _quiet():
        tune.run(
            tune.with_parameters(_Worker, objective=objective),
            search_alg=_Searcher(study, running),
            scheduler=_Scheduler(study, running),
            num_samples=-1,
            max_concurrent_trials=min(workers or MAX_DEFAULT_WORKERS, cores),
            reuse_actors=True,
            raise_on_failed_trial=False,
            storage_path=folder,
            trial_dirname_creator=lambda trial: trial.trial_id,
            verbose=0,
        )


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """A crash is in the table of trials. Tune would add its traceback, and miss its own files."""
    logger = logging.getLogger("ray.tune")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        logger.setLevel(level)
