"""Joining somebody's cluster, and the check of its hosts before any work."""

import contextlib
import socket
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

import ray
from ray.exceptions import AuthenticationError, RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from nodes.transport.probe import Probe
from nodes.transport.wiring import Curve
from scenarios.errors import InputError
from sim.cluster import private_ray
from sim.files.cluster_settings import ClusterSettings

# A station's bits depend on these. Ray compares its own version and Python's.
_COMPARED = ("bbk-sim", "llvmlite", "msgpack", "numpy", "onnxruntime", "pyzmq")


def live_hosts() -> dict[str, str]:
    """The address of each live node by its id, this process's node first."""
    here = ray.get_runtime_context().get_node_id()
    nodes = [(node["NodeManagerAddress"], node["NodeID"]) for node in ray.nodes() if node["Alive"]]
    return {node: host for host, node in sorted(nodes, key=lambda pair: (pair[1] != here, pair))}


def join(address: str, settings: ClusterSettings) -> None:
    """Join the cluster at `HOST:PORT` or `auto`, and refuse one that cannot do the work."""
    try:
        if address != "auto":
            _knock(address)
        private_ray.connect(address, private_ray.WORKER_ENVIRONMENT)
    except (OSError, ValueError, RuntimeError, AuthenticationError) as error:
        raise InputError(f"--address {address}: cannot join a Ray cluster: {error}") from error
    if problems := wrong_versions(settings.timeout_s) or blocked_routes(settings):
        raise InputError(f"--address {address}: " + "; ".join(problems) + ".")


def _knock(address: str) -> None:
    """Fail at once where Ray would retry for minutes."""
    parts = urlsplit(f"//{address}")
    if "/" in address or not parts.hostname or parts.port is None:
        raise ValueError("give the head's HOST:PORT, or auto, on a host of the cluster")
    socket.create_connection((parts.hostname, parts.port), timeout=5).close()


def _on(node: str, remote: Any) -> Any:
    return remote.options(scheduling_strategy=NodeAffinitySchedulingStrategy(node, soft=False))


def _version_reader() -> Callable[[], dict[str, str]]:
    """A nested function travels by value, and so runs on a host without bbk-sim."""

    def versions() -> dict[str, str]:
        from importlib.metadata import distributions

        found = {name: next(iter(distributions(name=name)), None) for name in _COMPARED}
        return {name: package.version if package else "none" for name, package in found.items()}

    return versions


def wrong_versions(timeout_s: float) -> list[str]:
    """Name each host that does not answer, or has other versions than the driver."""
    versions = _version_reader()
    probe = ray.remote(num_cpus=0, max_retries=0)(versions)
    hosts = live_hosts()
    answers = [_on(node, probe).remote() for node in hosts]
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


def blocked_routes(settings: ClusterSettings) -> list[str]:
    """Have every host call every other as its stations will, which a firewall may not let it."""
    wiring, hosts = Curve(settings.interface, settings.ports), live_hosts()
    with contextlib.ExitStack() as stack:
        probes = [_on(node, ray.remote(num_cpus=0)(Probe)).remote() for node in hosts]
        for probe in probes:
            stack.callback(ray.kill, probe)
        try:
            endpoints = ray.get([probe.listen.remote(wiring) for probe in probes])
            patience_s = min(settings.timeout_s, 10.0)
            blocked = ray.get([probe.call.remote(endpoints, patience_s) for probe in probes])
        except RayTaskError as error:
            return [str(error.cause)]
    return [
        f"host {host} cannot reach {', '.join(missed)} (see cluster.interface and cluster.ports)"
        for host, missed in zip(hosts.values(), blocked, strict=True)
        if missed
    ]
