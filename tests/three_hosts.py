"""A Ray cluster of three hosts on this machine, joined by a switch that delays and loses frames.

Each host has its own network, processes, temporary folder and stage cache. Nothing has a route
out, and no privilege is needed. `run_on_head` is the way in: it runs a script on the first host,
which may call `order` to cut a host off, mend it, or take it away.
"""

import collections
import fcntl
import json
import os
import random
import secrets
import select
import signal
import socket
import struct
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).parents[1]
HOSTS = ["10.77.0.1", "10.77.0.2", "10.77.0.3"]
ADDRESS = f"{HOSTS[0]}:6379"
TUNSETIFF, TAP_WITHOUT_HEADER = 0x400454CA, 0x1002
SELF = [sys.executable, "-m", "tests.three_hosts"]


def run_on_head(arguments, delay_ms, loss, timeout_s):
    """Run Python with these arguments on the first host, and return what it printed."""
    alone = ["unshare", "-rnpf", "--kill-child", "--mount-proc"]
    command = [*alone, *SELF, "switch", str(delay_ms), str(loss), *map(str, arguments)]
    return subprocess.run(
        command, cwd=ROOT, check=True, timeout=timeout_s, stdout=subprocess.PIPE, text=True
    ).stdout


def order(verb, subject):
    """On the head: "cut", "mend" or "end" a host by its number, or "count" a text's frames."""
    with socket.socket(fileno=os.dup(int(os.environ["SWITCH"]))) as line:
        line.send(json.dumps([verb, subject]).encode())
        return json.loads(line.recv(100))


def switch(delay_s, loss, arguments):
    orders, head_line = socket.socketpair(type=socket.SOCK_DGRAM)
    environment = os.environ | {
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "RAY_USAGE_STATS_ENABLED": "0",
        "PYTHONPATH": str(ROOT),
        "SWITCH": str(head_line.fileno()),
    }
    taps, hosts = [], []
    for number in range(len(HOSTS)):
        apart = ["unshare", "-nmpf", "--kill-child", "--mount-proc"]
        host = subprocess.Popen(
            [*apart, *SELF, "host", str(number), *arguments],
            env=environment,
            stdin=subprocess.PIPE,
            pass_fds=[head_line.fileno()],
        )
        while Path(f"/proc/{host.pid}/ns/net").readlink() == Path("/proc/self/ns/net").readlink():
            time.sleep(0.01)
        taps.append(os.open("/dev/net/tun", os.O_RDWR))
        fcntl.ioctl(taps[-1], TUNSETIFF, struct.pack("16sH", b"eth0", TAP_WITHOUT_HEADER))
        subprocess.run(["ip", "link", "set", "eth0", "netns", str(host.pid)], check=True)
        host.stdin.close()
        hosts.append(host)

    luck, flying, cut = random.Random(0), collections.deque(), set()
    recent = collections.deque(maxlen=20_000)
    while hosts[0].poll() is None:
        wait_s = max(0, flying[0][0] - time.monotonic()) if flying else 0.1
        for source in select.select([orders, *(set(taps) - cut)], [], [], wait_s)[0]:
            if source is orders:
                verb, subject = json.loads(orders.recv(1000))
                answer = sum(subject.encode() in each for each in recent) if verb == "count" else 0
                if verb in ("cut", "end"):
                    cut.add(taps[subject])
                if verb == "mend":
                    cut.remove(taps[subject])
                    while select.select([taps[subject]], [], [], 0)[0]:
                        os.read(taps[subject], 70_000)
                if verb == "end":
                    hosts[subject].kill()
                orders.send(json.dumps(answer).encode())
            elif source not in cut and (frame := os.read(source, 70_000)) and luck.random() >= loss:
                flying.append((time.monotonic() + delay_s, source, frame))
        while flying and flying[0][0] <= time.monotonic():
            _, source, frame = flying.popleft()
            recent.append(frame)
            for target in set(taps if frame[0] & 1 else [taps[frame[5]]]) - cut - {source}:
                try:
                    os.write(target, frame)
                except OSError:  # the host's interface is not up yet
                    continue
    sys.exit(hosts[0].returncode)


def host(number, arguments):
    sys.stdin.read()  # until the switch has plugged it in
    private = "/dev/shm"  # not /tmp, where the checkout may lie
    for command in (
        f"mount -t tmpfs none {private}",
        "ip link set lo up",
        f"ip link set eth0 address 02:00:00:00:00:0{number} mtu 9000 up",
        f"ip address add {HOSTS[number]}/24 dev eth0",
    ):
        subprocess.run(command.split(), check=True)
    os.environ |= {"RAY_TMPDIR": private, "TMPDIR": private}
    if number:
        os.environ["BBK_SIM_CACHE"] = f"{private}/cache"
    users = dict(os.environ)
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # or the node looks for a route out
    start_node(number, f"{private}/ray")
    if number:
        signal.pause()
    sys.exit(subprocess.run([sys.executable, *arguments], env=users, close_fds=False).returncode)


def start_node(number, folder):
    """As `ray start` would, but without its calls to the outside."""
    from ray._private.parameter import RayParams
    from ray._raylet import GcsClient

    from sim.cluster.private_ray import QuietNode

    while number and socket.socket().connect_ex((HOSTS[0], 6379)):
        time.sleep(0.2)
    quick = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 1000}
    parameters = RayParams(
        gcs_address=ADDRESS if number else None,
        gcs_server_port=None if number else 6379,
        node_ip_address=HOSTS[number],
        temp_dir=folder,
        num_cpus=1,
        object_store_memory=100_000_000,
        include_dashboard=False,
        include_log_monitor=False,
        no_monitor=True,
        _system_config=None if number else quick | {"health_check_timeout_ms": 3000},
    )
    QuietNode(parameters, head=not number, shutdown_at_exit=False, spawn_reaper=False)
    while not number and len(GcsClient(ADDRESS).get_all_node_info()) < len(HOSTS):
        time.sleep(0.2)


if __name__ == "__main__":
    if sys.argv[1] == "switch":
        switch(float(sys.argv[2]) / 1000, float(sys.argv[3]), sys.argv[4:])
    else:
        host(int(sys.argv[2]), sys.argv[3:])
