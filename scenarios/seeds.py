"""Generators that depend on what they are for, never on the order of execution."""

import numpy as np

from scenarios.radio.keys import name_key


def keyed(*purpose: object) -> np.random.Generator:
    """The generator for a seed, a purpose and any names."""
    return np.random.default_rng(int(name_key(*purpose)[0]))
