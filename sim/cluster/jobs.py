"""Jobs as Ray tasks."""

import itertools
import os
import pickle
from collections.abc import Callable, Iterator
from typing import Any

import ray
from ray import cloudpickle
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from sim.cluster.shipping import ship


@ray.remote(num_cpus=1, max_retries=2, max_calls=0)
def _work(job: bytes) -> tuple[str, int, bytes]:
    # Bytes in and out: Ray's own transport would hand over arrays that cannot be written to.
    function, arguments = pickle.loads(job)
    result = cloudpickle.dumps(function(*arguments))
    return ray.get_runtime_context().get_node_id(), os.getpid(), result


@ray.remote(num_cpus=0, max_calls=1)
def _retire() -> None:
    """End the worker that takes this, which is the one that fell idle last."""


class Jobs:
    """Runs jobs on workers that are kept between jobs, with what they have imported."""

    def __init__(self) -> None:
        self._workers: set[tuple[str, int]] = set()  # node, process

    def run[T](
        self, function: Callable[..., T], jobs: Iterator[tuple[Any, ...]], gpus: float
    ) -> Iterator[tuple[int, T]]:
        """Yield `(index, result)` as jobs finish, with one waiting for each that runs."""
        resources = ray.cluster_resources()
        work = _work.options(num_gpus=gpus if resources.get("GPU") else 0)
        limit = 2 * max(1, int(resources.get("CPU", 0)))
        numbered = enumerate(jobs)
        running: dict[Any, int] = {}
        try:
            while True:
                for index, job in itertools.islice(numbered, limit - len(running)):
                    running[work.remote(ship((function, job)))] = index
                if not running:
                    return
                (done,), _ = ray.wait(list(running))
                yield running.pop(done), self._result(done)
        finally:
            if ray.is_initialized():
                for task in running:
                    ray.cancel(task, force=True)

    def release_workers(self) -> None:
        """End the idle workers, so that no station inherits a tracer's or a trainer's memory."""
        while self._workers:
            node, _ = self._workers.pop()
            there = NodeAffinitySchedulingStrategy(node, soft=True)
            ray.wait([_retire.options(scheduling_strategy=there).remote()])

    def _result(self, task: Any) -> Any:
        try:
            node, process, result = ray.get(task)
        except RayTaskError as error:
            raise error.cause from error
        except RayError as error:
            raise ChildProcessError(f"A job's process died three times: {error}") from error
        self._workers.add((node, process))
        return pickle.loads(result)
