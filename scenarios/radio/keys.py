"""Random numbers that depend on what they are for, never on the order of execution.

A key is 64 bits, and SplitMix64 turns a key and a counter into a draw. numpy's generators cannot
do this for millions of keys at once, nor inside a compiled loop.
"""

import hashlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

Keys = NDArray[np.uint64]


def mix(key: Any, counter: Any) -> Any:
    """A new key from a key and a counter, as uint64 scalars or arrays. numba compiles it too."""
    bits = key + (counter + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


def name_key(*purpose: object) -> Keys:
    """The key, of shape [1], for a seed, a name, or several of them."""
    digest = hashlib.blake2b("/".join(map(str, purpose)).encode(), digest_size=8).digest()
    return np.frombuffer(digest, "<u8")


def moment_keys(seed: int, vehicle: NDArray[np.str_], time_s: NDArray[np.float64]) -> Keys:
    """One key for each vehicle and time."""
    names, index = np.unique(vehicle, return_inverse=True)
    by_name = np.array([name_key(seed, name)[0] for name in names], np.uint64)
    keys: Keys = mix(by_name[index], np.round(time_s * 1000).astype(np.int64).view(np.uint64))
    return keys


def derive(keys: Keys, *purpose: object) -> Keys:
    """Keys for one purpose, unrelated to those for any other."""
    derived: Keys = mix(keys, name_key(*purpose))
    return derived


def uniform(keys: Keys, *purpose: object) -> NDArray[np.float64]:
    """One draw strictly between 0 and 1 for each key."""
    return np.asarray(((derive(keys, *purpose) >> np.uint64(12)) + 0.5) / 2.0**52, np.float64)


def normal(keys: Keys, *purpose: object) -> NDArray[np.float64]:
    """One standard normal draw for each key."""
    from scipy.special import ndtri  # slow to import, and a cached build draws nothing

    return np.asarray(ndtri(uniform(keys, *purpose)))
