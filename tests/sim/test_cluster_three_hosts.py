"""`--address` on three hosts in network namespaces, with real delay, loss and a partition.

The hosts take long to start, so this file also runs on their head, once, and the tests read what
happened there.
"""

import json
import socket
import subprocess
import time

import numpy as np
import pytest

from scenarios.errors import InputError
from sim.cluster import hosts
from sim.cluster.network import open_network
from sim.cluster.pool import open_pool
from sim.files.scenario import Scenario
from tests.network_toys import AGE, MARKS, Toy, expected_tracks, marked, random_rounds
from tests.three_hosts import ADDRESS, HOSTS, order, run_on_head

DELAY_MS, LOSS = 2, 0.005
SITES = [0, 0, 1, 2]
ALL = (0, 1, 2, 3)
PORTS = (31000, 31009)
FIREWALL = "table ip wall { chain out { type filter hook output priority 0; %s drop; }; }"


def rounds():
    return random_rounds(0, len(SITES), 12)


def refusal(check, *arguments):
    return "; ".join(check(*arguments))


def on_head():
    changes = {"cluster.interface": "10.77.0.0/24", "cluster.ports": PORTS, "faults.down_s": 2}
    scenario = Scenario().changed(changes)
    hasty = scenario.changed({"cluster.timeout_s": 3})
    seen = {}
    with open_pool(scenario.cluster, ADDRESS) as pool:
        seen["jobs"] = sorted(pool.map(pow, [(2, 3), (3, 3)]))

        wall = FIREWALL % f"ip daddr {HOSTS[2]} tcp dport {PORTS[0]}-{PORTS[1]}"
        subprocess.run(["nft", wall], check=True)
        seen["firewall"] = refusal(hosts.blocked_routes, hasty.cluster)
        subprocess.run(["nft", "flush ruleset"], check=True)

        with open_network(pool, [Toy()] * len(SITES), SITES, scenario) as network:
            members = network._members
            seen["endpoints"] = [members.live[station].endpoint for station in ALL]
            outcomes = [network.play(step) for step in rounds()]
            seen["tracks"] = [outcome.tracks[0].tolist() for outcome in outcomes]
            seen["handshakes"] = order("count", "\x08INITIATE"), order("count", "Socket-Type")
            clock = iter(range(100, 10_000))

            def play():
                outcome = network.play(marked(next(clock), [9], [ALL]))
                return [*outcome.tracks[0, [AGE, MARKS]], outcome.latency_ms]

            def until_whole(log):
                deadline = time.monotonic() + 90
                while log[-1][1] != 15 and time.monotonic() < deadline:
                    time.sleep(0.2)
                    log.append(play())
                return log

            seen["healthy"] = [play() for _ in range(5)]
            members._timeout_s = 3
            order("cut", 1)
            log = [play(), play()]
            order("mend", 1)
            seen["partition"] = until_whole(log)
            order("end", 2)
            seen["unreachable"] = refusal(hosts.wrong_versions, 3)
            seen["lost host"] = until_whole([play()])
            seen["moved"] = members.live[3].endpoint
    print(json.dumps(seen))


@pytest.fixture(scope="module")
def seen():
    return json.loads(run_on_head([__file__], DELAY_MS, LOSS, timeout_s=400).splitlines()[-1])


def test_jobs_and_tracks_are_the_same_as_on_one_machine(seen):
    assert seen["jobs"] == [[0, 8], [1, 27]]
    np.testing.assert_array_equal(seen["tracks"], expected_tracks(rounds(), SITES))


def test_stations_listen_by_site_on_the_given_interface_and_ports(seen):
    places = [endpoint.removeprefix("tcp://").split(":") for endpoint in seen["endpoints"]]
    assert [host for host, _ in places] == [HOSTS[site] for site in SITES]
    assert all(PORTS[0] <= int(port) <= PORTS[1] for _, port in places)


def test_latency_holds_the_three_crossings_of_a_round(seen):
    assert all(latency_ms > 3 * DELAY_MS for _, _, latency_ms in seen["healthy"])


def test_the_wire_carries_curve_and_no_plain_handshake(seen):
    curve, plain = seen["handshakes"]
    assert curve > 0
    assert plain == 0


def test_the_check_names_a_firewalled_and_an_unreachable_host(seen):
    assert seen["firewall"].startswith(f"host {HOSTS[0]} cannot reach tcp://{HOSTS[2]}:310")
    assert seen["firewall"].count("cannot reach") == 1
    assert f"host {HOSTS[2]} is unreachable" in seen["unreachable"]


def test_the_track_lives_through_a_partition_and_a_lost_host(seen):
    ages, _, _ = zip(*seen["healthy"], *seen["partition"], *seen["lost host"], strict=True)
    assert list(ages) == list(range(1, len(ages) + 1))
    for event, without in (("partition", 15 - 4), ("lost host", 15 - 8)):
        assert (seen[event][0][1], seen[event][-1][1]) == (without, 15)
    assert HOSTS[2] not in seen["moved"]


@pytest.mark.parametrize("address", ["127.0.0.1:{port}", "127.0.0.1", "ray://127.0.0.1:{port}"])
def test_an_address_without_a_cluster_is_refused_at_once(address):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = address.format(port=closed.getsockname()[1])
        refused = pytest.raises(InputError, match=f"--address {address}: cannot join")
        with refused, open_pool(Scenario().cluster, address) as pool:
            pool.start()


if __name__ == "__main__":
    on_head()
