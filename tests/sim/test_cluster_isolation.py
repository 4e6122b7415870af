"""A local run, watched by strace in a network namespace that has nothing but loopback."""

import ipaddress
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
RUN = """
from sim.cluster.pool import open_pool
from sim.files.cluster_settings import ClusterSettings
from tests.network_toys import marked, toy_network

with open_pool(ClusterSettings(workers=2)) as pool:
    assert sorted(pool.map(pow, [(2, 3), (3, 3)])) == [(0, 8), (1, 27)]
    with toy_network(4, {"faults.kill": ["0@0"], "faults.down_s": 0}, pool) as network:
        assert network.play(marked(0, [0], [(0, 3)])).tracks.any()
"""


def addresses_used(program, folder):
    """Every (address, port) that the program or its children bind, connect or send to."""
    log = folder / "calls.txt"
    watch = ["strace", "-f", "--seccomp-bpf", "-qq", "-o", log, "-e", "signal=none"]
    watch += ["-e", "trace=bind,connect,sendto,sendmsg,sendmmsg"]
    alone = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    subprocess.run([*alone, *watch, sys.executable, "-c", program], check=True, cwd=ROOT)
    calls = re.findall(r'sin6?_port=htons\((\d+)\)[^"]*"([^"]+)"', log.read_text(errors="replace"))
    return {(ipaddress.ip_address(host.removeprefix("::ffff:")), int(port)) for port, host in calls}


def test_the_watcher_sees_a_listener_off_loopback(tmp_path):
    used = addresses_used("import socket; socket.socket().bind(('', 0))", tmp_path)
    assert [str(host) for host, _ in used if not host.is_loopback] == ["0.0.0.0"]


def test_a_local_run_uses_loopback_only_and_asks_no_name_server(tmp_path):
    used = addresses_used(RUN, tmp_path)
    assert len(used) > 5
    assert [(host, port) for host, port in used if not host.is_loopback or port == 53] == []
