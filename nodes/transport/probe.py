"""A stand-in for a host's stations, to try the network before any work."""

import contextlib
from collections import Counter

import ray

from nodes.protocol.messages import Peer
from nodes.transport.mailbox import open_mailbox
from nodes.transport.wiring import Wiring


class Probe:
    """An actor that listens and calls as a station does."""

    def listen(self, wiring: Wiring) -> str:
        """Listen for as long as the actor lives, and return the endpoint."""
        self._stack = contextlib.ExitStack()
        mailbox = open_mailbox(wiring, ray.util.get_node_ip_address(), Counter())
        self._mailbox = self._stack.enter_context(mailbox)
        return self._mailbox.endpoint

    def call(self, endpoints: list[str], patience_s: float) -> list[str]:
        """The endpoints that do not answer."""
        peers = [Peer(index, 0, endpoint) for index, endpoint in enumerate(endpoints)]
        return [peer.endpoint for peer in self._mailbox.connect(peers, patience_s)]
