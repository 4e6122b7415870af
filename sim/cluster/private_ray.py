"""A Ray cluster on this machine that listens on loopback only and contacts nothing.

Ray has no public way to do this, so every use of its private names is in this module, its version
is bounded in pyproject.toml, and a test watches the system calls of a run.
"""

import contextlib
import logging
import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

import psutil
import ray
from ray._private import ray_constants, services
from ray._private.authentication_test_utils import reset_auth_token_state
from ray._private.node import Node
from ray._private.parameter import RayParams
from ray._private.utils import get_num_cpus

from sim.cluster import forks

LOOPBACK = "127.0.0.1"

WORKER_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "ORT_DISABLE_TELEMETRY": "1",
    "RAY_worker_niceness": "0",
}

_NODE_ENVIRONMENT = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # what keeps Ray on loopback, on Linux too
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_AUTH_MODE": "token",
    "JE_ARROW_MALLOC_CONF": "background_thread:false",  # or pyarrow starts a thread before forks
    # Nobody reads these, and 57 workers would wake up to send them.
    "RAY_enable_metrics_collection": "0",
    "RAY_enable_timeline": "0",
    "RAY_event_stats": "0",
    "RAY_report_worker_backlog_interval_ms": "5000",
    "RAY_task_events_report_interval_ms": "0",
}


class QuietNode(Node):
    """A Ray node that contacts nothing outside its cluster."""

    def start_api_server(self, **_: object) -> None:
        """Start none: it asks the cloud's metadata address what machine this is."""


@contextlib.contextmanager
def private_cluster(workers: int) -> Iterator[tuple[str, str]]:
    """Start `workers` nodes that share this machine's cores.

    Yield the head's address, and a folder that ends with the cluster.
    """
    with contextlib.ExitStack() as stack:
        # Not TMPDIR: Ray's socket paths must fit in 107 bytes.
        folder = stack.enter_context(
            tempfile.TemporaryDirectory(
                prefix="bbk-", dir=os.environ.get("RAY_TMPDIR", "/tmp"), ignore_cleanup_errors=True
            )
        )
        environment = {
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
            "PYTHONPATH": _import_path(),
            forks.SOCKET_VARIABLE: f"{folder}/forks",
        }
        stack.callback(reset_auth_token_state)
        stack.enter_context(
            patch.dict(os.environ, WORKER_ENVIRONMENT | _NODE_ENVIRONMENT | environment)
        )
        stack.enter_context(patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False))
        reset_auth_token_state()
        server = stack.enter_context(_fork_server(folder))
        stack.callback(_end_processes, folder)

        address = None
        cores = int(get_num_cpus())
        for index in range(workers):
            share = max(1, len(range(index, cores, workers)))
            node = _start_node(folder, address, share)
            address = node.gcs_address
            _entrust_agents(node, server)
        yield str(address), folder


def _fork_server(folder: str) -> subprocess.Popen[bytes]:
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(os.environ[forks.SOCKET_VARIABLE])
        listener.listen(1024)
        # -P keeps the working folder, which may hold a sim.py, off the import path.
        command = [sys.executable, "-P", forks.__file__, "serve", str(listener.fileno()), folder]
        return subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            pass_fds=[listener.fileno()],
            start_new_session=True,
        )


def _start_node(folder: str, head_address: str | None, cores: int) -> Node:
    parameters = RayParams(
        gcs_address=head_address,
        node_ip_address=LOOPBACK,
        temp_dir=folder,
        worker_path=forks.__file__,
        num_cpus=cores,
        num_gpus=None if head_address is None else 0,
        include_dashboard=False,
        include_log_monitor=False,  # type: ignore[arg-type]
        no_monitor=True,
        node_manager_port=0,
        min_worker_port=0,
        max_worker_port=0,
        dashboard_agent_listen_port=0,
    )
    node = QuietNode(parameters, head=head_address is None, shutdown_at_exit=False)
    services.wait_for_node(node.gcs_address, node.plasma_store_socket_name, timeout=120)
    return node


def _entrust_agents(node: Node, server: subprocess.Popen[bytes]) -> None:
    (raylet,) = node.all_processes[ray_constants.PROCESS_TYPE_RAYLET]
    agents = psutil.Process(raylet.process.pid).children()
    assert server.stdin is not None
    os.write(server.stdin.fileno(), b"".join(b"%d " % agent.pid for agent in agents))


def _import_path() -> str:
    """The driver's import path, so that a worker finds the same `sim` as the driver did."""
    ours = str(Path(__file__).parents[2])
    paths = [str(Path(path).absolute()) for path in sys.path]
    return os.pathsep.join(paths if ours in paths else [ours, *paths])


def _end_processes(folder: str) -> None:
    """Kill our children that name the cluster's folder, and all that they started.

    Ray's own shutdown returns while workers and agents still live, and misses a node whose start
    was interrupted.
    """
    doomed = []
    for child in psutil.Process().children():
        with contextlib.suppress(psutil.NoSuchProcess):
            if any(folder in argument for argument in child.cmdline()):
                child.suspend()  # or it may start a worker that is not on the list
                doomed += [*child.children(recursive=True), child]
    for process in doomed:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
    deadline = time.monotonic() + 2
    for process in doomed:  # not `wait_procs`: an orphan stays a zombie until init gets to it
        with contextlib.suppress(psutil.NoSuchProcess):
            while process.status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
                time.sleep(0.01)
    psutil.wait_procs(doomed, timeout=0)


def connect(address: str, environment: dict[str, str]) -> None:
    """Join a cluster, quietly, and without putting this folder on the workers' import path."""
    with (
        tempfile.TemporaryDirectory() as empty,
        contextlib.chdir(empty),
        # It prints a warning for every few actors, and a page for each death, which we tell of.
        patch("ray._private.worker.listen_error_messages", lambda *_: None),
    ):
        ray.init(
            address,
            runtime_env={"env_vars": environment} if environment else None,
            log_to_driver=False,
            logging_level=logging.ERROR,
        )
