"""Loss and delay between stations, in simulated time.

The receiver draws each message's fate from the seed, so it never waits for one that is doomed,
and a result does not depend on the machine's load.
"""

import hashlib
import math
import struct
from typing import Literal, NamedTuple


def moment_key(seed: int, time_s: float, vehicle: int) -> bytes:
    """What a round's draws depend on: the seed, the time and its first vehicle."""
    text = f"{seed}/backhaul/{round(time_s * 1000)}/{vehicle}"
    return hashlib.blake2b(text.encode(), digest_size=8).digest()


class Backhaul(NamedTuple):
    """A message is lost, or takes `delay_ms` plus an exponential time of mean `jitter_ms`."""

    delay_ms: float = 0.0
    jitter_ms: float = 0.0
    loss: float = 0.0
    deadline_ms: float = math.inf

    def fate(self, moment: bytes, sender: int, receiver: int) -> Literal["lost", "late"] | None:
        """Why this message is not fused, or None if it is."""
        delay_ms = self.delay_ms
        if self.loss or self.jitter_ms:
            digest = hashlib.blake2b(b"%b/%d/%d" % (moment, sender, receiver), digest_size=8)
            luck, haste = ((bits + 0.5) / 2**32 for bits in struct.unpack("<II", digest.digest()))
            if luck < self.loss:
                return "lost"
            delay_ms -= self.jitter_ms * math.log(haste)
        return "late" if delay_ms > self.deadline_ms else None
