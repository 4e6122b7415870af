"""How sockets listen and connect: in a private folder on one machine, or over TCP with CURVE."""

import contextlib
import errno
import ipaddress
import secrets
import socket
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Protocol

import psutil
import zmq

Socket = zmq.Socket[bytes]


class Wiring(Protocol):
    """The same for the driver and every station of a run."""

    def listen(
        self, inbox: Socket, host: str, dropped: Counter[str]
    ) -> contextlib.AbstractContextManager[str]:
        """Bind, on the machine whose address in the cluster is `host`, and give the endpoint."""

    def connect(self, outbox: Socket, endpoint: str) -> None:
        """Begin to connect."""


@dataclass(frozen=True)
class Folder:
    """Unix sockets in a folder that only this user can enter. No port is opened."""

    path: str

    @contextlib.contextmanager
    def listen(self, inbox: Socket, host: str, dropped: Counter[str]) -> Iterator[str]:
        """Bind a name that no earlier process had."""
        endpoint = f"ipc://{self.path}/{secrets.token_hex(6)}"
        inbox.bind(endpoint)
        yield endpoint

    def connect(self, outbox: Socket, endpoint: str) -> None:
        """Begin to connect."""
        outbox.connect(endpoint)


@dataclass(frozen=True)
class Curve:
    """Encrypted TCP. Each run makes its own key pair, and admits no other."""

    interface: str | None = None  # a name or a subnet; else the host's address in the cluster
    ports: tuple[int, int] | None = None  # the first and the last; else any
    keys: tuple[bytes, bytes] = field(default_factory=zmq.curve_keypair, repr=False)

    @contextlib.contextmanager
    def listen(self, inbox: Socket, host: str, dropped: Counter[str]) -> Iterator[str]:
        """Bind one address, and count the callers whose key is refused."""
        from zmq.auth.thread import ThreadAuthenticator

        guard = ThreadAuthenticator(inbox.context)
        guard.configure_curve_callback("*", _OneKey(self.keys[0], dropped))
        guard.start()
        try:
            inbox.curve_server = True
            inbox.curve_secretkey = self.keys[1]
            yield self._bind(inbox, self._address(host))
        finally:
            inbox.close()  # first, for ZeroMQ admits any key once the guard is gone
            guard.stop()

    def connect(self, outbox: Socket, endpoint: str) -> None:
        """Begin to connect."""
        outbox.curve_serverkey = outbox.curve_publickey = self.keys[0]
        outbox.curve_secretkey = self.keys[1]
        # After a long partition TCP retries only every two minutes. A new connection is quicker.
        outbox.tcp_maxrt = 10_000
        outbox.connect_timeout = 5_000
        outbox.connect(endpoint)

    def _address(self, host: str) -> str:
        if self.interface is None:
            return host
        addresses = [
            (name, entry.address)
            for name, entries in psutil.net_if_addrs().items()
            for entry in entries
            if entry.family == socket.AF_INET
        ]
        for name, address in addresses:
            if name == self.interface or _within(address, self.interface):
                return address
        choices = ", ".join(f"{name} ({address})" for name, address in addresses)
        raise OSError(f"cluster.interface: host {host} has no {self.interface}, only {choices}")

    def _bind(self, inbox: Socket, address: str) -> str:
        first, last = self.ports or (0, 0)
        for port in range(first, last + 1):
            try:
                inbox.bind(f"tcp://{address}:{port}")
            except zmq.ZMQError as error:
                if error.errno != errno.EADDRINUSE:
                    raise OSError(f"cannot listen on {address}: {error}") from error
            else:
                return inbox.getsockopt_string(zmq.LAST_ENDPOINT)
        raise OSError(f"cluster.ports: host {address} has no free port from {first} to {last}")


def _within(address: str, subnet: str) -> bool:
    try:
        return ipaddress.ip_address(address) in ipaddress.ip_network(subnet, strict=False)
    except ValueError:  # an interface's name
        return False


@dataclass(frozen=True)
class _OneKey:
    key: bytes
    dropped: Counter[str]

    def callback(self, domain: str, key: bytes) -> bool:
        if key != self.key:
            self.dropped["refused"] += 1
        return key == self.key
