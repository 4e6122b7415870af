"""Where jobs and stations run: on Ray, which starts on first need, or in this process."""

import contextlib
import itertools
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

from scenarios.errors import InputError
from sim.files.cluster_settings import ClusterSettings

if TYPE_CHECKING:
    from sim.cluster.jobs import Jobs


class Pool:
    """Runs jobs, one to a core. Make one with `open_pool`."""

    def __init__(
        self, settings: ClusterSettings, address: str | None, stack: contextlib.ExitStack
    ) -> None:
        self.settings = settings
        self.address = address
        self._stack = stack
        self._jobs: Jobs | None = None
        self.folder: str | None = None  # of the private cluster, once that has started

    def map[T](
        self, function: Callable[..., T], jobs: Iterable[tuple[Any, ...]], gpus: float = 0
    ) -> Iterator[tuple[int, T]]:
        """Yield `(index, function(*job))` as jobs finish. Only a few are drawn ahead.

        Each job gets `gpus` GPUs if the cluster has any. A job's exception is raised as itself.
        """
        if self.settings.backend == "local":
            return ((index, function(*job)) for index, job in enumerate(jobs))
        return self._map_on_ray(function, iter(jobs), gpus)

    def start(self) -> Jobs:
        """Start or join Ray, whatever the backend, unless this process is on Ray already."""
        if self._jobs is None:
            import ray

            from sim.cluster.jobs import Jobs

            if not ray.is_initialized():
                self._connect()
            self._jobs = Jobs()
        return self._jobs

    def _map_on_ray[T](
        self, function: Callable[..., T], jobs: Iterator[tuple[Any, ...]], gpus: float
    ) -> Iterator[tuple[int, T]]:
        first = next(jobs, None)
        if first is not None:
            yield from self.start().run(function, itertools.chain([first], jobs), gpus)

    def _connect(self) -> None:
        import ray

        from sim.cluster import hosts, private_ray

        on_terminate = signal.getsignal(signal.SIGTERM)
        if self.address is None:
            cluster = private_ray.private_cluster(self.settings.workers)
            address, self.folder = self._stack.enter_context(cluster)
            self._stack.callback(ray.shutdown)
            private_ray.connect(address, {})
        else:
            self._stack.callback(ray.shutdown)
            hosts.join(self.address, self.settings)
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, on_terminate)  # Ray has put its own there


@contextlib.contextmanager
def open_pool(settings: ClusterSettings, address: str | None = None) -> Iterator[Pool]:
    """A pool on the cluster at `address`, or on a private one that ends with the block."""
    if address is not None and settings.backend == "local":
        raise InputError('--address: cluster.backend is "local", which uses no cluster.')
    with contextlib.ExitStack() as stack:
        yield Pool(settings, address, stack)
