"""Joining somebody's cluster, and the check of its hosts before any work."""

import socket
from collections.abc import Callable
from urllib.parse import urlsplit

import ray
from ray.exceptions import AuthenticationError, RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from scenarios.errors import InputError
from sim.cluster import private_ray

# A station's bits depend on these. Ray compares its own version and Python's.
_COMPARED = ("bbk-sim", "llvmlite", "msgpack", "numpy", "onnxruntime", "pyzmq")


def live_hosts() -> dict[str, str]:
    """The address of each live node by its id, this process's node first."""
    here = ray.get_runtime_context().get_node_id()
    nodes = [(node["NodeManagerAddress"], node["NodeID"]) for node in ray.nodes() if node["Alive"]]
    return {node: host for host, node in sorted(nodes, key=lambda pair: (pair[1] != here, pair))}


def join(address: str, timeout_s: float) -> None:
    """Join the cluster at `HOST:PORT` or `auto`, and refuse one that cannot do the work."""
    try:
        if address != "auto":
            _knock(address)
        private_ray.connect(address, private_ray.WORKER_ENVIRONMENT)
    except (OSError, ValueError, RuntimeError, AuthenticationError) as error:
        raise InputError(f"--address {address}: cannot join a Ray cluster: {error}") from error
    if problems := _problems(timeout_s):
        raise InputError(f"--address {address}: " + "; ".join(problems) + ".")


def _knock(address: str) -> None:
    """Fail at once where Ray would retry for minutes."""
    parts = urlsplit(f"//{address}")
    if "/" in address or not parts.hostname or parts.port is None:
        raise ValueError("give the head's HOST:PORT, or auto, on a host of the cluster")
    socket.create_connection((parts.hostname, parts.port), timeout=5).close()


def _version_reader() -> Callable[[], dict[str, str]]:
    """A nested function travels by value, and so runs on a host without bbk-sim."""

    def versions() -> dict[str, str]:
        from importlib.metadata import distributions

        found = {name: next(iter(distributions(name=name)), None) for name in _COMPARED}
        return {name: package.version if package else "none" for name, package in found.items()}

    return versions


def _problems(timeout_s: float) -> list[str]:
    versions = _version_reader()
    probe = ray.remote(num_cpus=0, max_retries=0)(versions)
    hosts = live_hosts()
    answers = [
        probe.options(scheduling_strategy=NodeAffinitySchedulingStrategy(node, soft=False)).remote()
        for node in hosts
    ]
    ray.wait(answers, num_returns=len(answers), timeout=timeout_s)
    ours, problems = versions(), []
    for host, answer in zip(hosts.values(), answers, strict=True):
        try:
            theirs = ray.get(answer, timeout=0)
        except RayError:
            problems.append(f"host {host} is unreachable (no answer in {timeout_s:g} s)")
        else:
            problems += [
                f"host {host} has {name} {theirs[name]}, and the driver {version}"
                for name, version in ours.items()
                if theirs[name] != version
            ]
    return problems
