"""A fork server for the private cluster's workers.

Importing Ray and a station's libraries costs each process over half a second and 50 MB. Here one
process imports them, and every worker is a fork of it. Ray starts this file in place of its own
worker script, and all that it then does is to pass its arguments to the server.
"""

import json
import os
import socket
import sys

SOCKET_VARIABLE = "BBK_SIM_FORKS"

# None of these may start a thread on import: a fork would lose it, and keep its locks.
_PRELOADED = (
    "ray._private.workers.default_worker",
    "ray._common.pydantic_compat",  # Ray imports these with a worker's first argument
    "ray._common.usage.usage_lib",
    "ray._private.arrow_serialization",
    "pyarrow.json",
    "pydantic.v1",
    "nodes.transport.actor",
    "sim.replay.equipment",
)


def request_worker() -> None:
    """Ask for a worker with this process's arguments and environment."""
    _request({"arguments": sys.argv[1:], "environment": dict(os.environ)})


def share_kernels(kernels: list[str]) -> None:
    """Have later workers start with these, which `bnn.runtime.native.loaded` names."""
    _request({"kernels": kernels})


def _request(request: object) -> None:
    with socket.socket(socket.AF_UNIX) as server:
        server.connect(os.environ[SOCKET_VARIABLE])
        server.sendall(json.dumps(request).encode())


def serve(listener: socket.socket, folder: str) -> None:
    """Fork a worker for each request, until standard input closes.

    That happens only when the driver was killed, and then the server cleans up for it: the
    cluster's folder, and the processes whose ids it was told, which would linger for a minute.
    """
    import contextlib
    import gc
    import importlib
    import select
    import shutil
    import signal

    import psutil

    from bnn.runtime.native import load

    script, *_ = [importlib.import_module(name).__file__ for name in _PRELOADED]
    gc.freeze()  # a collection writes to every object, and would unshare its page
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # leaves no zombies
    wards = []
    while True:
        if listener in select.select([listener, sys.stdin], [], [])[0]:
            connection, _ = listener.accept()
            with connection, connection.makefile("rb") as stream:
                request = json.load(stream)
            if "kernels" in request:
                for kernel in request["kernels"]:
                    load(kernel)
                gc.freeze()
            elif os.fork() == 0:
                listener.close()
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                _become_worker(str(script), **request)
                return
        elif told := os.read(sys.stdin.fileno(), 4096):
            for pid in told.split():
                with contextlib.suppress(psutil.NoSuchProcess):
                    wards.append(psutil.Process(int(pid)))
        else:
            break
    for process in (*wards, *psutil.Process().children(recursive=True)):
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
    shutil.rmtree(folder, ignore_errors=True)


def _become_worker(script: str, arguments: list[str], environment: dict[str, str]) -> None:
    import runpy

    os.setpgid(0, 0)  # Ray ends a worker's whole process group with it
    os.dup2(os.open(os.devnull, os.O_RDONLY), sys.stdin.fileno())
    os.environ.update(environment)
    sys.argv[1:] = arguments
    runpy.run_path(script, run_name="__main__")


if __name__ == "__main__":
    if sys.argv[1] == "serve":
        serve(socket.socket(fileno=int(sys.argv[2])), sys.argv[3])
    else:
        request_worker()
